-- The ports that are in a partition now, those that a command has added ahead of time too.
-- usage: partition PARTITION:partition
SELECT * FROM (
    SELECT coalesce(n.name, n.description) AS name, n.guid AS node_guid, p.port, p.guid AS port_guid,
           c.membership, nullif(c.idx, -1) AS idx, iif(p.present, p.state, 'missing') AS state
    FROM pkey_claim c CROSS JOIN port p USING (node, port) CROSS JOIN node n USING (node)
    WHERE c.pkey = :partition AND c.raw_membership AND p.guid IS NOT NULL
    UNION ALL
    SELECT NULL, NULL, NULL, port_guid, membership, NULL, 'never seen' FROM member_edits
    WHERE pkey = :partition AND NOT EXISTS (SELECT 1 FROM port WHERE guid = port_guid))
ORDER BY port IS 0, rtrim(name, '0123456789'), length(name), name, port;
