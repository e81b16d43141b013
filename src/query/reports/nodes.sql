-- The switches, adapters and routers in the fabric.
SELECT name, type, guid, lid, n_ports AS ports, printf('0x%06x', vendor_id) AS vendor, device_id,
       iif(drained, ifnull(drain_reason, 'yes'), NULL) AS drained,
       (SELECT name FROM known_nodes s WHERE s.guid = nodes.built_into) AS built_into
FROM nodes
ORDER BY type <> 'switch', name, guid;
