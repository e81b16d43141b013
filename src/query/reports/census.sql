-- How many hosts' adapters, switches and cables are up, and how many are missing.
--
-- An adapter that is built into a switch is left out.
SELECT 'adapters' AS item, count(*) FILTER (WHERE present) AS up,
       count(*) FILTER (WHERE NOT present) AS missing
FROM known_nodes WHERE type = 'ca' AND built_into IS NULL
UNION ALL
SELECT 'switches', count(*) FILTER (WHERE present), count(*) FILTER (WHERE NOT present)
FROM known_nodes WHERE type = 'switch'
UNION ALL
SELECT 'cables', count(*) FILTER (WHERE live), count(*) FILTER (WHERE NOT live)
-- Without the limit, --at would copy out every port before it counted.
FROM (SELECT live FROM cables LIMIT -1);
