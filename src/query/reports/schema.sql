-- Every view and column, explained.
-- usage: schema [VIEW:view]
SELECT view, name AS "column", meaning
FROM (SELECT * FROM schema_help UNION ALL SELECT * FROM own_tables)
WHERE :view IS NULL OR view = lower(:view)
ORDER BY view, position;
