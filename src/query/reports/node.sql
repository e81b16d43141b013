-- What is known of one node.
-- usage: node NODE:node
SELECT name, type, guid, description,
       CASE WHEN NOT present THEN 'missing' WHEN drained THEN 'drained' ELSE 'up' END AS state,
       drained, drain_reason, lid, n_ports AS ports, system_guid, printf('0x%06x', vendor_id) AS vendor,
       device_id, built_into,
       (SELECT group_concat(state || ', priority ' || priority, '; ') FROM sms WHERE node_guid = n.guid)
           AS sm
FROM known_nodes n WHERE guid = :node;
