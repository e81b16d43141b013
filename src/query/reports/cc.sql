-- Congestion control: each end port's state, or one node's settings.
-- usage: cc [NODE:node]
SELECT p.name, p.port, port_guid,
       CASE WHEN unavailable AND flagged_at IS NOT NULL THEN 'unavailable: timed out'
            WHEN unavailable THEN 'unavailable: not supported'
            WHEN EXISTS (SELECT 1 FROM cc_settings s WHERE s.port_guid = p.port_guid)
                THEN 'configured'
            ELSE 'not configured' END AS state,
       timeouts, flagged_at,
       iif(:node IS NULL, NULL,
           (SELECT group_concat(setting || '=' || value, ' ') FROM cc_settings s
            WHERE s.port_guid = p.port_guid AND setting NOT LIKE 'table entry%' AND value <> 0))
           AS settings
FROM ports p CROSS JOIN cc_ports USING (port_guid)
WHERE :node IS NULL OR node_guid = :node AND (p.type = 'switch' OR p.port = ifnull(:node_port, p.port))
ORDER BY unavailable DESC, timeouts DESC, p.name, p.port;
