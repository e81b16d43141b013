-- The partitions in force, with their members and IPoIB broadcast groups.
WITH counted AS (
    SELECT pkey, sum(membership <> 'limited') AS n_full, sum(membership = 'limited') AS n_limited
    FROM partition_members GROUP BY pkey
),
edited AS (
    SELECT pkey, max(change) AS edit_change
    FROM (SELECT pkey, change FROM partition_edits UNION ALL SELECT pkey, change FROM member_edits)
    GROUP BY pkey
)
SELECT name, printf('0x%04x', pkey) AS pkey, ifnull(n_full, 0) AS "full",
       ifnull(n_limited, 0) AS limited, sl,
       coalesce((SELECT printf('%g Gb/s, MTU %d, %d joined', mbps / 1000.0, mtu, members)
                 FROM mcast_groups g
                 WHERE g.pkey & 0x7fff = p.pkey AND mgid GLOB 'ff1?:401b:????::ffff:ffff'),
                iif(ipoib, 'no broadcast group', NULL)) AS ipoib,
       edit_change
FROM partitions p LEFT JOIN counted USING (pkey) LEFT JOIN edited USING (pkey)
ORDER BY p.pkey;
