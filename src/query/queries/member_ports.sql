-- The end ports of a node. Some adapters use one GUID for the node and its first port.
SELECT port_guid, port FROM known_ports WHERE node_guid = :guid AND port_guid IS NOT NULL ORDER BY port;
