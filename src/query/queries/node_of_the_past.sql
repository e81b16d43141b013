-- A node that has been retired, or a name that has been given up: its latest bearer counts, with the
-- latest bearers of the names of that host's other adapters.
WITH
found AS MATERIALIZED (
    SELECT node_guid, NULL AS port, until,
        iif(type <> 'switch' AND name_match(:name, name) >= 2, name, NULL) AS of_host
    FROM name_history WHERE node_guid = :guid OR name_match(:name, name) IS NOT NULL
    UNION ALL
    SELECT node_guid, nullif(port, 0), 0, NULL FROM membership_history WHERE port_guid = :guid
),
latest AS MATERIALIZED (SELECT * FROM found ORDER BY until DESC LIMIT 1),
bearers AS (
    SELECT * FROM latest WHERE of_host IS NULL
    UNION ALL
    SELECT node_guid, port, max(until), of_host FROM found
    WHERE same_host(of_host, (SELECT of_host FROM latest)) GROUP BY lower(of_host)
)
SELECT node_guid, port, type, n_ports, name, of_host FROM (
    SELECT node_guid, port, type, n_ports, name, of_host, max(ifnull(h.until, 1 << 62))
    FROM bearers JOIN name_history h USING (node_guid) GROUP BY node_guid)
ORDER BY name;
