-- The way from one node to another, hop by hop, with each link's rate and MTU.
-- usage: path SOURCE:node TARGET:node
WITH RECURSIVE
source AS MATERIALIZED (
    SELECT port, type, present FROM known_ports
    WHERE node_guid = :source AND port_guid IS NOT NULL
        AND (type = 'switch' OR port = ifnull(:source_port, port))
    ORDER BY present DESC, port LIMIT 1
),
target AS MATERIALIZED (
    SELECT port, lid, type FROM known_ports
    WHERE node_guid = :target AND port_guid IS NOT NULL
        AND (type = 'switch' OR port = ifnull(:target_port, port))
    ORDER BY present DESC, port LIMIT 1
),
-- Each step is at a node, and about to leave by a port; `far` is what is behind that port.
walk (step, guid, port, far, seen) AS (
    SELECT 0, :source, iif(type = 'switch', NULL, port), NULL, '' FROM source
    UNION ALL
    -- At a switch: ask its table.
    SELECT step, guid,
           ifnull((SELECT port FROM routes
                   WHERE switch_guid = walk.guid AND lid = (SELECT lid FROM target)), -1),
           NULL, seen
    FROM walk WHERE port IS NULL
    UNION ALL
    -- At a port: look along its cable.
    SELECT step, guid, port,
           ifnull((SELECT json_array(peer_guid, peer_port, lanes || 'x ' || speed, mbps, mtu, state)
                   FROM ports WHERE node_guid = walk.guid AND port = walk.port), '[]'),
           seen
    FROM walk WHERE port IS NOT NULL AND far IS NULL
    UNION ALL
    -- Cross it, if a new switch is there.
    SELECT step + 1, far ->> 0, NULL, NULL, seen || guid
    FROM walk
    WHERE far ->> 0 <> :target AND NOT instr(seen || guid, far ->> 0)
        AND (SELECT type FROM known_nodes WHERE guid = far ->> 0) = 'switch'
),
hops AS MATERIALIZED (
    SELECT step + 1 AS hop, guid, nullif(port, -1) AS port, far ->> 0 AS to_guid,
           far ->> 1 AS to_port, far ->> 2 AS link, far ->> 3 AS mbps, far ->> 4 AS mtu,
           far ->> 5 AS state, seen
    FROM walk
    WHERE far IS NOT NULL
        AND NOT (:source = :target AND (SELECT port FROM source) = (SELECT port FROM target))
)
SELECT hop, (SELECT name FROM known_nodes WHERE guid = hops.guid) AS "from", port,
       (SELECT name FROM known_nodes WHERE guid = to_guid) AS "to", to_port,
       iif(to_guid IS NULL, NULL, link) AS link, iif(to_guid IS NULL, NULL, mbps / 1000.0) AS gbps,
       iif(to_guid IS NULL, NULL, mtu) AS mtu,
       CASE WHEN port IS NULL THEN 'BROKEN: no route to lid ' || ifnull((SELECT lid FROM target), 0)
            WHEN to_guid IS NULL THEN 'BROKEN: no live cable'
            WHEN state <> 'active' THEN 'BROKEN: the port is ' || state
            WHEN hop < (SELECT max(hop) FROM hops) THEN NULL
            WHEN to_guid = :target AND (SELECT type = 'switch' OR port = to_port FROM target)
                THEN (SELECT printf('path: %g Gb/s, MTU %d', min(mbps) / 1000.0, min(mtu)) FROM hops)
            WHEN instr(seen || guid, to_guid) THEN 'BROKEN: a forwarding loop'
            ELSE 'BROKEN: this is not the target'
       END AS note
FROM hops
ORDER BY hop;
