-- A node's P_Key tables, and the indices that are remembered for keys that it has lost.
-- usage: pkeys NODE:node
WITH own AS MATERIALIZED (
    SELECT port, port_guid FROM known_ports
    WHERE node_guid = :node AND port = ifnull(:node_port, port) AND port_guid IS NOT NULL
), installed AS MATERIALIZED (
    SELECT port, idx, pkey FROM pkey_slots WHERE node_guid = :node AND port = ifnull(:node_port, port)
), slots (port, idx, pkey, membership, state) AS (
    SELECT port, idx, pkey, iif(pkey & 0x8000, 'full', 'limited'), 'installed' FROM installed
    UNION ALL
    SELECT own.port, c.idx, c.pkey, membership,
           CASE WHEN membership = 'none' THEN 'remembered'
                WHEN c.idx IS NULL THEN 'table full'
                ELSE 'not installed' END
    FROM own CROSS JOIN pkey_claims c USING (port_guid)
    WHERE NOT EXISTS (SELECT 1 FROM installed i WHERE i.port = own.port AND i.pkey & 0x7fff = c.pkey)
    UNION ALL
    -- The second slot of `both`, or the one that indx0 moved a key from.
    SELECT own.port, both_idx, c.pkey, iif(membership = 'both', 'limited', 'none'),
           iif(membership = 'both', 'not installed', 'remembered')
    FROM own CROSS JOIN pkey_claims c USING (port_guid)
    WHERE both_idx IS NOT NULL
        AND NOT EXISTS (SELECT 1 FROM installed i WHERE i.port = own.port AND i.idx = both_idx)
)
SELECT port, idx, printf('0x%04x', pkey) AS pkey,
       (SELECT name FROM partitions WHERE pkey = s.pkey & 0x7fff) AS "partition", membership, state
FROM slots s
ORDER BY port, idx NULLS LAST;
