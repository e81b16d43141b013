-- The way from one node to another, hop by hop, with each link's rate and MTU.
-- usage: path SOURCE:node TARGET:node
--
-- Each part is a table, as SQLite would compile a common table expression again at each mention.
CREATE TEMP TABLE source AS
SELECT port, type, port_guid, description FROM known_ports
WHERE node_guid = :source AND port_guid IS NOT NULL
    AND (type = 'switch' OR port = ifnull(:source_port, port))
ORDER BY present DESC, port LIMIT 1;

CREATE TEMP TABLE target AS
SELECT port, lid, type, port_guid, description FROM known_ports
WHERE node_guid = :target AND port_guid IS NOT NULL
    AND (type = 'switch' OR port = ifnull(:target_port, port))
ORDER BY present DESC, port LIMIT 1;

CREATE TEMP TABLE source_keys AS
SELECT pkey, membership FROM pkey_claims
WHERE port_guid = (SELECT port_guid FROM source) AND membership <> 'none' AND idx IS NOT NULL;

CREATE TEMP TABLE target_keys AS
SELECT pkey, membership FROM pkey_claims
WHERE port_guid = (SELECT port_guid FROM target) AND membership <> 'none' AND idx IS NOT NULL;

-- The keys that both ends hold. The SA takes the highest that serves, and gives no path without one.
CREATE TEMP TABLE shared AS
SELECT pkey, a.membership = 'limited' AND b.membership = 'limited' AS both_limited,
       path_level(pkey, (SELECT master_guid FROM subnet),
                  s.port_guid, s.type, s.description, s.port,
                  t.port_guid, t.type, t.description, t.port) AS level
FROM source s, target t, source_keys a JOIN target_keys b USING (pkey);

CREATE TEMP TABLE terms AS
SELECT coalesce(level ->> 'sl', (SELECT sl FROM partitions p WHERE p.pkey = shared.pkey), 0) AS sl,
       level ->> 'mbps' AS most_mbps, level ->> 'mtu' AS most_mtu
FROM shared WHERE NOT both_limited AND level ->> 'allows_key'
ORDER BY pkey DESC LIMIT 1;

-- Each step is at a node, and about to leave by a port; `far` is what is behind that port.
CREATE TEMP TABLE hops AS
WITH RECURSIVE walk (step, guid, port, far, seen) AS (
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
)
SELECT step + 1 AS hop, guid, nullif(port, -1) AS port, far ->> 0 AS to_guid,
       far ->> 1 AS to_port, far ->> 2 AS link, far ->> 3 AS mbps, far ->> 4 AS mtu,
       far ->> 5 AS state, seen, lag(far ->> 1, 1, 0) OVER (ORDER BY step) AS in_port
FROM walk
WHERE far IS NOT NULL
    AND NOT (:source = :target AND (SELECT port FROM source) = (SELECT port FROM target));

CREATE TEMP TABLE drops AS
SELECT hop, sl FROM hops, terms
WHERE (SELECT vl FROM sl2vl m WHERE m.node_guid = hops.guid AND m.in_port = hops.in_port
                                AND m.out_port = hops.port AND m.sl = terms.sl) = 15;

SELECT hop, (SELECT name FROM known_nodes WHERE guid = hops.guid) AS "from", port,
       (SELECT name FROM known_nodes WHERE guid = to_guid) AS "to", to_port,
       iif(to_guid IS NULL, NULL, link) AS link, iif(to_guid IS NULL, NULL, mbps / 1000.0) AS gbps,
       iif(to_guid IS NULL, NULL, mtu) AS mtu,
       CASE WHEN port IS NULL THEN 'BROKEN: no route to lid ' || ifnull((SELECT lid FROM target), 0)
            WHEN to_guid IS NULL THEN 'BROKEN: no live cable'
            WHEN state <> 'active' THEN 'BROKEN: the port is ' || state
            WHEN hop < (SELECT max(hop) FROM hops) THEN NULL
            WHEN to_guid <> :target OR (SELECT type <> 'switch' AND port <> to_port FROM target)
                THEN iif(instr(seen || guid, to_guid) AND to_guid <> :target,
                         'BROKEN: a forwarding loop', 'BROKEN: this is not the target')
            WHEN NOT EXISTS (SELECT 1 FROM shared) THEN 'BROKEN: the two share no partition'
            WHEN (SELECT min(both_limited) FROM shared)
                THEN 'BROKEN: both are limited members of each partition that they share'
            WHEN NOT EXISTS (SELECT 1 FROM terms)
                THEN 'BROKEN: the QoS policy allows no partition that they share'
            WHEN EXISTS (SELECT 1 FROM drops)
                THEN (SELECT printf('BROKEN: hop %d drops SL %d, which it maps to VL 15', min(hop), sl)
                      FROM drops)
            ELSE (SELECT printf('path: %g Gb/s, MTU %d',
                                min(min(mbps, ifnull(most_mbps, mbps))) / 1000.0,
                                min(min(mtu, ifnull(most_mtu, mtu))))
                  FROM hops, terms)
       END AS note
FROM hops
ORDER BY hop;
