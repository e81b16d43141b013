-- Every view and column, explained.
-- usage: schema [VIEW:view]
SELECT view, name AS "column", meaning
FROM schema_help
WHERE :view IS NULL OR view = lower(:view)
ORDER BY view, position;
