-- The multicast groups, and how many share each MLID.
SELECT mgid, printf('0x%04x', mlid) AS mlid,
       count(*) OVER (PARTITION BY g.mlid) - 1 AS shared_with,
       printf('0x%04x', pkey) AS pkey,
       (SELECT name FROM partitions WHERE pkey = g.pkey & 0x7fff) AS "partition",
       members, mbps / 1000.0 AS gbps, mtu, sl,
       iif(configured, 'policy', 'a join') AS made_by
FROM mcast_groups g
ORDER BY g.mlid, mgid;
