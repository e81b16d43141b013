-- The partitions' members, in the fabric or not, as UFM's REST API gives them.
-- usage: ufm_guids [PKEY:integer]
-- Every port is in the default partition, so there only those that are named count.
SELECT printf('0x%x', pkey) AS pkey, substr(port_guid, 3) AS guid, max(index0) AS index0,
       iif(max(membership <> 'limited'), 'full', 'limited') AS membership
FROM (
    SELECT pkey, port_guid, membership, index0 FROM member_edits
    UNION ALL SELECT pkey, port_guid, membership, index0 FROM filed_members WHERE port_guid IS NOT NULL
    UNION ALL SELECT pkey, port_guid, membership, 0 FROM partition_members WHERE pkey <> 0x7fff
) m
WHERE :pkey IS NULL OR m.pkey = :pkey
GROUP BY m.pkey, port_guid
ORDER BY m.pkey, port_guid;
