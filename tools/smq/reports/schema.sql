-- Every view and column, explained.
-- usage: schema [VIEW]
SELECT view, name AS "column", meaning
FROM schema_help
WHERE :view IS NULL OR view = lower(:view)
ORDER BY view, position;
