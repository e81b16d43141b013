SELECT node_guid, nullif(port, 0), type,
       (SELECT n_ports FROM known_nodes WHERE guid = node_guid), name
FROM known_ports
WHERE :lid > 0 AND lid BETWEEN :lid - 127 AND :lid AND :lid < lid + (1 << lmc);
