-- The hosts' ports, present or missing, as UFM's REST API lists them.
SELECT substr(p.port_guid, 3) AS guid,
       substr(p.port_guid, 3) || '_' || p.port AS name,
       substr(ifnull(n.system_guid, n.guid), 3) AS systemID,
       ifnull(p.lid, 0) AS lid,
       ltrim(substr(p.name, instr(p.name || ' ', ' ')) || '/' || p.port, ' /') AS dname,
       substr(p.name, 1, instr(p.name || ' ', ' ') - 1) AS system_name,
       iif(p.present AND p.state <> 'down', 'Link Up', 'Down') AS physical_state,
       CASE iif(p.present, p.state, 'down') WHEN 'active' THEN 'Active' WHEN 'armed' THEN 'Armed'
            WHEN 'init' THEN 'Initialize' ELSE 'Down' END AS logical_state
FROM known_ports p JOIN known_nodes n ON n.guid = p.node_guid
WHERE p.type = 'ca' AND p.role = 'host' AND p.port_guid IS NOT NULL
ORDER BY p.port_guid;
