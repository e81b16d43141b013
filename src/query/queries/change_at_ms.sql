SELECT CAST(round((julianday(at) - 2440587.5) * 86400000) AS INTEGER)
FROM main.change WHERE id = :change;
