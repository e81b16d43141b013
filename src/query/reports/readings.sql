-- A node's or a port's traffic and errors at each reading of the last day, or since a moment.
-- usage: readings NODE:node [--since MOMENT:time]
--
-- A node's ports are added up, but `wait_percent` is that of the worst. What was not read is NULL.
-- `errors` are the physical ones, excused or not; counters go by their numbers in schema/counters.sql.
WITH
own AS MATERIALIZED (
    SELECT id FROM counted_port WHERE node_guid = :node AND port = ifnull(:node_port, port)
),
sweeps AS MATERIALIZED (
    SELECT id, at, ms FROM sweep, judged_period WHERE at_ms > ifnull(:since, to_ms - 86400000) AND ms
),
flows AS MATERIALIZED (
    SELECT s.id, round(sum(32e-6 * xmit_words / f.ms), 6) AS xmit_gbps,
           round(sum(32e-6 * rcv_words / f.ms), 6) AS rcv_gbps,
           round(max(100.0 * waited_ms / f.ms), 2) AS wait_percent, max(at_least) AS at_least
    FROM sweeps s CROSS JOIN own CROSS JOIN flow f ON f.sweep = s.id AND f.port = own.id
    GROUP BY s.id
),
rises AS MATERIALIZED (
    SELECT s.id, sum(increase) FILTER (WHERE counter IN (0, 1, 3, 9, 10)) AS errors,
           sum(increase) FILTER (WHERE counter = 6) AS discards, max(at_least) AS at_least
    FROM sweeps s CROSS JOIN rise r ON r.sweep = s.id WHERE r.port IN own
    GROUP BY s.id
)
SELECT at, ms / 1000.0 AS seconds, xmit_gbps, rcv_gbps, wait_percent,
       ifnull(errors, iif(f.id IS NULL, NULL, 0)) AS errors,
       ifnull(discards, iif(f.id IS NULL, NULL, 0)) AS discards,
       ifnull(f.at_least, 0) OR ifnull(r.at_least, 0) AS at_least
FROM sweeps s LEFT JOIN flows f USING (id) LEFT JOIN rises r USING (id)
WHERE EXISTS (SELECT 1 FROM own)
ORDER BY s.id;
