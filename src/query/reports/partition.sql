-- The ports that are in a partition now.
-- usage: partition PARTITION:partition
SELECT coalesce(n.name, n.description) AS name, n.guid AS node_guid, p.port, p.guid AS port_guid,
       c.membership, nullif(c.idx, -1) AS idx, iif(p.present, p.state, 'missing') AS state
FROM pkey_claim c CROSS JOIN port p USING (node, port) CROSS JOIN node n USING (node)
WHERE c.pkey = :partition AND c.raw_membership AND p.guid IS NOT NULL
ORDER BY n.type = 'switch', name, p.port;
