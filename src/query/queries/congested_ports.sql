-- The ports that could not send what they had, in judged_period: each with its worst ten minutes.
CREATE TEMP VIEW congested_ports AS
WITH
sweeps AS MATERIALIZED (
    SELECT id, at_ms, (end_ms - at_ms) / 600000 AS nth,
           sum(ms) OVER (PARTITION BY (end_ms - at_ms) / 600000) AS covered_ms
    FROM counter_freshness JOIN sweep ON at_ms > ifnull(from_ms, end_ms - 600000) AND at_ms <= end_ms
),
-- What is on its way when a link falls is discarded too.
falls AS MATERIALIZED (
    SELECT r.sweep, r.port, r.peer FROM sweeps s CROSS JOIN rise r ON r.sweep = s.id
    WHERE counter IN (-1, 2)
),
-- Ten minutes can reach the threshold only if one of their sweeps does.
waiting AS MATERIALIZED (
    SELECT f.port, nth, max(at_ms) AS at_ms
    FROM sweeps s CROSS JOIN flow f ON f.sweep = s.id
    WHERE 100 * waited_ms >= (SELECT wait_percent FROM thresholds) * f.ms
    GROUP BY f.port, nth
),
spells (port, at_ms, wait_percent, discards) AS (
    SELECT w.port, w.at_ms, 100.0 * sum(waited_ms) / max(covered_ms, sum(f.ms)), 0
    FROM waiting w CROSS JOIN sweeps s USING (nth)
    CROSS JOIN flow f ON f.sweep = s.id AND f.port = w.port
    GROUP BY w.port, nth
    UNION ALL
    SELECT r.port, max(at_ms), 0, total(increase) * 600000 / max(sum(r.ms), 600000)
    FROM sweeps s CROSS JOIN rise r ON r.sweep = s.id
    WHERE counter = 6 AND NOT excuse AND (r.sweep << 32 | r.port) NOT IN (
        SELECT sweep << 32 | port FROM falls UNION ALL SELECT sweep << 32 | peer FROM falls)
    GROUP BY r.port, nth
)
SELECT p.node_guid, p.port, q.node_guid AS peer_guid, q.port AS peer_port,
       CAST(round(max(s.wait_percent)) AS INTEGER) AS wait_percent,
       CAST(round(max(s.discards)) AS INTEGER) AS discards,
       strftime('%Y-%m-%dT%H:%M:%SZ', max(at_ms) / 1000, 'unixepoch') AS last_at
FROM spells s CROSS JOIN thresholds t CROSS JOIN counted_port p ON p.id = s.port
LEFT JOIN counted_port q ON q.id = p.peer
WHERE s.wait_percent >= t.wait_percent OR s.discards >= t.discards
GROUP BY s.port;
