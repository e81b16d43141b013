-- The ports that have joined a multicast group.
-- usage: group MGID
SELECT coalesce(n.name, n.description) AS name, n.guid AS node_guid, m.port, m.guid AS port_guid,
       CASE WHEN join_state & 1 THEN 'full member' WHEN join_state & 2 THEN 'non-member'
            ELSE 'send only' END || iif(proxy, ', by proxy', '') AS joined_as
FROM mcast_member m CROSS JOIN node n USING (node)
WHERE mgid = lower(:mgid) AND join_state
ORDER BY rtrim(coalesce(n.name, n.description), '0123456789'), length(coalesce(n.name, n.description)),
         name, m.port;
