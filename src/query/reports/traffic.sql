-- How busy each switch's ports were at the last reading of the counters, busiest switch first.
--
-- `percents` is a JSON object: by port, the busier direction as a share of the link's rate. A port
-- that was not read is left out, and stale counters give no rows.
WITH last AS MATERIALIZED (
    SELECT (SELECT max(id) FROM sweep WHERE at_ms <= to_ms) AS id FROM counter_freshness
    WHERE trouble IS NULL
)
SELECT name, guid, max(percent) AS busiest_percent, json_group_object(port, percent) AS percents
FROM (SELECT n.node, coalesce(n.name, n.description) AS name, n.guid, c.port,
             CAST(round(3.2 * max(xmit_words, rcv_words) / f.ms / p.mbps) AS INTEGER) AS percent
      FROM last CROSS JOIN node n CROSS JOIN counted_port c ON c.node_guid = n.guid
      CROSS JOIN flow f ON f.sweep = last.id AND f.port = c.id
      CROSS JOIN port p ON p.node = n.node AND p.port = c.port
      WHERE n.type = 'switch' AND xmit_words NOTNULL AND rcv_words NOTNULL AND f.ms AND p.mbps)
GROUP BY node
ORDER BY busiest_percent DESC, name;
