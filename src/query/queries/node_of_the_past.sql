-- A node that has been retired, or a name that has been given up: its latest bearer counts.
WITH found AS (
    SELECT node_guid, NULL AS port, until FROM name_history
    WHERE node_guid = :guid OR name_match(:name, name) IS NOT NULL
    UNION ALL
    SELECT node_guid, nullif(port, 0), 0 FROM membership_history WHERE port_guid = :guid
)
SELECT node_guid, port, type, n_ports, name
FROM (SELECT node_guid, port FROM found ORDER BY until DESC LIMIT 1) JOIN name_history USING (node_guid)
ORDER BY until DESC LIMIT 1;
