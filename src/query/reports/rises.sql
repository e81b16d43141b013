-- The error counters of a node or a port that rose in the last day, or since a moment.
-- usage: rises NODE:node [--since MOMENT:time]
--
-- These are sums of the rows of port_errors, which is slow to filter by node.
WITH own AS MATERIALIZED (
    SELECT id, port FROM counted_port WHERE node_guid = :node AND port = ifnull(:node_port, port)
)
SELECT (SELECT port FROM own WHERE id = r.port) AS port,
       (SELECT name FROM counter WHERE id = r.counter) AS counter, sum(increase) AS increase,
       max(at_least) AS at_least, (SELECT text FROM excuse WHERE id = r.excuse) AS excuse,
       max(at) AS last_at
FROM judged_period CROSS JOIN sweep s CROSS JOIN rise r ON r.sweep = s.id
WHERE at_ms > ifnull(:since, to_ms - 86400000) AND r.port IN (SELECT id FROM own) AND r.counter >= 0
GROUP BY r.port, r.counter, r.excuse
ORDER BY r.excuse > 0, 3 DESC, 1, 2;
