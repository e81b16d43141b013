-- The error counters of a node or a port that rose in the last day, or since a moment.
-- usage: rises NODE:node [--since MOMENT:time]
SELECT port, counter, sum(increase) AS increase, max(at_least) AS at_least, excuse, max(at) AS last_at
FROM port_errors
WHERE node_guid = :node AND port = ifnull(:node_port, port)
    AND at > (SELECT strftime('%Y-%m-%dT%H:%M:%fZ', ifnull(:since, to_ms - 86400000) / 1000.0, 'unixepoch')
              FROM judged_period)
GROUP BY port, counter, excuse
ORDER BY excuse NOTNULL, increase DESC, port, counter;
