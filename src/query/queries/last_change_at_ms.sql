SELECT CAST(round((julianday(at) - 2440587.5) * 86400000) AS INTEGER)
FROM main.changes ORDER BY id DESC LIMIT 1;
