-- One adapter, and all that explains why it has no IPoIB.
-- usage: host HOST:host
WITH
own AS MATERIALIZED (
    SELECT * FROM known_ports
    WHERE node_guid = :host AND port = ifnull(:host_port, port) AND port_guid IS NOT NULL
),
plugged AS MATERIALIZED (SELECT * FROM cable_history WHERE node_guid = :host),
-- The switch port that each port is on, or was on last, and who else has been on it.
socket AS MATERIALIZED (
    SELECT port, peer_guid, peer_port, max(since),
           (SELECT name FROM known_nodes WHERE guid = peer_guid) || '/' || peer_port AS name
    FROM plugged GROUP BY port
),
others AS MATERIALIZED (
    SELECT socket.port, socket.name, h.peer_guid, h.until
    FROM socket CROSS JOIN cable_history h
        ON h.node_guid = socket.peer_guid AND h.port = socket.peer_port
    WHERE h.peer_guid <> :host AND h.live AND h.until IS NOT NULL
),
keys AS MATERIALIZED (
    SELECT port, own.mbps, own.mtu, own.present, own.port_guid, pkey, membership, idx,
           printf('%s 0x%04x', (SELECT name FROM partitions WHERE pkey = c.pkey), pkey) AS name,
           NOT own.present OR EXISTS (SELECT 1 FROM pkeys i WHERE i.port_guid = own.port_guid
                                          AND i.pkey & 0x7fff = c.pkey) AS installed
    FROM own CROSS JOIN pkey_claims c USING (port_guid)
),
full_members AS MATERIALIZED (
    SELECT pkey, count(*) AS n FROM partition_members WHERE membership <> 'limited' GROUP BY pkey
),
broadcast AS MATERIALIZED (
    SELECT * FROM mcast_groups WHERE mgid GLOB 'ff1?:401b:????::ffff:ffff'
),
joins AS MATERIALIZED (
    SELECT port, mgid, join_state FROM own CROSS JOIN mcast_members USING (port_guid)
),
-- An observer reads P_Key tables after the routes, and another SM's SA may hide groups and joins.
observed AS MATERIALIZED (SELECT 1 FROM subnet WHERE routing_engine = 'another SM'),
facts (port, rank, topic, ok, detail) AS (
    SELECT port, 1, 'port', 1, printf('%s, GUID %s, lid %s', name, port_guid, ifnull(lid, 'none'))
    FROM own
    UNION ALL
    SELECT port, 2, 'link', present AND state = 'active',
           iif(present,
               printf('%s, %dx %s, %g Gb/s, MTU %d', state, lanes, speed, mbps / 1000.0, mtu),
               'missing' || ifnull(' since ' || away_since, ''))
           || ifnull(iif(present, ', on ', ', last on ') || socket.name, '')
           || iif((SELECT disabled FROM known_ports p
                   WHERE p.node_guid = socket.peer_guid AND p.port = socket.peer_port),
                  ', which is disabled', '')
    FROM (SELECT port, present, state, lanes, speed, mbps, mtu, away_since FROM own)
    LEFT JOIN socket USING (port)
    UNION ALL
    SELECT port, 3, 'key', membership = 'none' OR idx IS NOT NULL AND installed,
           trim(name) || ': ' ||
           CASE WHEN membership = 'none' THEN 'no longer a member; index ' || idx || ' is remembered'
                WHEN idx IS NULL THEN 'not installed, as the P_Key table is full'
                ELSE membership || ' member at index ' || idx
                     || iif(installed, '', ', not installed yet')
                     || iif(membership = 'limited', '; it can reach only the full members: ' ||
                            ifnull((SELECT n FROM full_members f WHERE f.pkey = keys.pkey), 0), '')
                END
    FROM keys WHERE membership <> 'none' OR idx IS NOT NULL
    UNION ALL
    SELECT port, 3, 'key', 'unknown', 'no P_Key has been read from it'
    FROM own, observed WHERE present AND port NOT IN (SELECT port FROM keys)
    UNION ALL
    SELECT port, 4, 'broadcast group',
           iif(g.mgid IS NULL, ifnull((SELECT 'unknown' FROM observed), 0),
               g.mbps <= k.mbps AND g.mtu <= k.mtu),
           name || ': ' ||
           CASE WHEN g.mgid IS NULL AND EXISTS (SELECT 1 FROM observed)
                    THEN 'the SA has told of none'
                WHEN g.mgid IS NULL THEN 'none, so no IPoIB; the partition needs the ipoib flag'
                ELSE printf('%g Gb/s, MTU %d; ', g.mbps / 1000.0, g.mtu) ||
                CASE WHEN g.mbps > k.mbps
                         THEN printf('the port cannot join, as it runs at %g Gb/s', k.mbps / 1000.0)
                     WHEN g.mtu > k.mtu THEN 'the port cannot join, as its MTU is ' || k.mtu
                     WHEN (port, g.mgid) IN (SELECT port, mgid FROM joins) THEN 'joined'
                     WHEN EXISTS (SELECT 1 FROM notes WHERE kind = 'groups_unknown')
                         THEN 'the port fits; whether it has joined is not known'
                     ELSE 'the port fits, but has not joined' END
           END
    FROM keys k LEFT JOIN broadcast g ON g.pkey & 0x7fff = k.pkey
    WHERE membership <> 'none' AND present
    UNION ALL
    SELECT port, 5, 'join', 1,
           mgid || CASE WHEN join_state & 1 THEN ', full member'
                        WHEN join_state & 2 THEN ', non-member' ELSE ', send only' END
    FROM joins
    UNION ALL
    SELECT port, 6, iif(kind = 'join_refused', 'last refusal', replace(kind, '_', ' ')),
           kind = 'drift', at || ': ' || text
    FROM notes WHERE node_guid = :host AND port = ifnull(:host_port, port)
    UNION ALL
    -- A node that is set aside is noted on the switch port that faces it.
    SELECT own.port, 6, replace(kind, '_', ' '), 0,
           printf('%s: on %s/%d, %s', at, (SELECT name FROM known_nodes WHERE guid = n.node_guid),
                  n.port, text)
    FROM notes n CROSS JOIN own LEFT JOIN socket ON socket.port = own.port
    WHERE kind = 'twin_guid' AND instr(text, :host)
        OR kind = 'silent_node' AND NOT own.present
            AND n.node_guid = socket.peer_guid AND n.port = socket.peer_port
    UNION ALL
    SELECT port, 7, 'there before', 1,
           printf('%s (%s) was on %s until %s',
                  (SELECT name FROM name_history h
                   WHERE h.node_guid = peer_guid AND h.since < last ORDER BY h.since DESC),
                  peer_guid, name,
                  ifnull((SELECT at FROM changes WHERE id = last), 'change ' || last))
    FROM (SELECT *, max(until) AS last FROM others GROUP BY port)
    WHERE port IN (SELECT port FROM own)
)
SELECT port, topic, iif(ok = 'unknown', ok, iif(ok, 'ok', 'PROBLEM')) AS state, detail
FROM facts
ORDER BY port, rank, detail;
