-- The node_ queries all give: GUID, port, type, number of ports, and a line for a list.
-- Some adapters use one GUID for the node and its first port; it then means the node.
SELECT guid, NULL, type, n_ports, name FROM known_nodes WHERE guid = :guid;

SELECT node_guid, nullif(port, 0), type,
       (SELECT n_ports FROM known_nodes WHERE guid = node_guid), name
FROM known_ports
WHERE port_guid = :guid AND NOT EXISTS (SELECT 1 FROM known_nodes WHERE guid = :guid);
