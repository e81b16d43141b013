-- The partitions, as UFM's REST API gives them.
-- usage: ufm_pkeys [PKEY:integer]
-- With no limit given and no broadcast group, UFM says 2 KB and 2.5 Gb/s.
SELECT printf('0x%x', p.pkey) AS pkey,
       iif(p.pkey = 0x7fff, 'management', p.name) AS partition,
       p.ipoib AS ip_over_ib,
       max(coalesce(g.mtu, 128 << e.mtu, 2048) / 1024, 1) AS mtu_limit,
       p.sl AS service_level,
       coalesce(g.mbps, rate_mbps(e.rate), 2500) / 1000.0 AS rate_limit,
       iif(p.pkey = 0x7fff, iif(EXISTS (
           SELECT 1 FROM filed_members
           WHERE pkey = 0x7fff AND port_guid IS NULL AND membership <> 'limited'), 'full', 'limited'),
           NULL) AS membership
FROM partitions p LEFT JOIN partition_edits e USING (pkey)
LEFT JOIN (SELECT pkey & 0x7fff AS pkey, mtu, mbps FROM mcast_groups
           WHERE mgid GLOB 'ff1?:401b:????::ffff:ffff' GROUP BY 1) g USING (pkey)
WHERE :pkey IS NULL OR p.pkey = :pkey
ORDER BY p.pkey;
