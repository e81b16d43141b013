-- The way from one node to another, hop by hop, with each link's rate and MTU.
-- usage: path SOURCE:node TARGET:node
--
-- Each part is a table, as SQLite would compile a common table expression again at each mention.
CREATE TEMP TABLE source AS
SELECT port, lid, type, port_guid, description FROM known_ports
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

-- A connection needs the way back too, so the RDMA CM asks the SA for a reversible path.
CREATE TEMP TABLE ways AS
SELECT 0 AS back, :source AS guid, iif(s.type = 'switch', NULL, s.port) AS port, :target AS goal,
       iif(t.type = 'switch', NULL, t.port) AS goal_port, t.lid
FROM source s, target t WHERE s.port_guid <> t.port_guid
UNION ALL
SELECT 1, :target, iif(t.type = 'switch', NULL, t.port), :source,
       iif(s.type = 'switch', NULL, s.port), s.lid
FROM source s, target t WHERE s.port_guid <> t.port_guid;

-- Each step is at a node, and about to leave by a port; `far` is what is behind that port.
CREATE TEMP TABLE hops AS
WITH RECURSIVE walk (back, goal, lid, step, guid, port, far, seen) AS (
    SELECT back, goal, lid, 0, guid, port, NULL, '' FROM ways
    UNION ALL
    -- At a switch: ask its table.
    SELECT back, goal, lid, step, guid,
           ifnull((SELECT port FROM routes WHERE switch_guid = walk.guid AND lid = walk.lid), -1),
           NULL, seen
    FROM walk WHERE port IS NULL
    UNION ALL
    -- At a port: look along its cable.
    SELECT back, goal, lid, step, guid, port,
           ifnull((SELECT json_array(peer_guid, peer_port, lanes || 'x ' || speed, mbps, mtu, state)
                   FROM ports WHERE node_guid = walk.guid AND port = walk.port), '[]'),
           seen
    FROM walk WHERE port IS NOT NULL AND far IS NULL
    UNION ALL
    -- Cross it, if a new switch is there.
    SELECT back, goal, lid, step + 1, far ->> 0, NULL, NULL, seen || guid
    FROM walk
    WHERE far ->> 0 <> goal AND NOT instr(seen || guid, far ->> 0)
        AND (SELECT type FROM known_nodes WHERE guid = far ->> 0) = 'switch'
)
SELECT back, step + 1 AS hop, (SELECT name FROM known_nodes WHERE guid = walk.guid) AS name, guid,
       nullif(port, -1) AS port, far ->> 0 AS to_guid, far ->> 1 AS to_port, far ->> 2 AS link,
       far ->> 3 AS mbps, far ->> 4 AS mtu, lag(far ->> 1, 1, 0) OVER way AS in_port,
       lead(step) OVER way IS NULL AS is_last,
       CASE WHEN port = -1 THEN 'no route to lid ' || ifnull(lid, 0)
            WHEN far ->> 0 IS NULL THEN 'no live cable'
            WHEN far ->> 5 <> 'active' THEN 'the port is ' || (far ->> 5)
            WHEN lead(step) OVER way IS NOT NULL THEN NULL
            WHEN far ->> 0 <> goal AND instr(seen || guid, far ->> 0) THEN 'a forwarding loop'
            WHEN far ->> 0 <> goal
                OR far ->> 1 <> (SELECT goal_port FROM ways WHERE back = walk.back)
                THEN 'this is not the target'
       END AS fault
FROM walk
WHERE far IS NOT NULL
WINDOW way AS (PARTITION BY back ORDER BY step);

CREATE TEMP TABLE drops AS
SELECT back, hop, name, port, sl FROM hops, terms
WHERE (SELECT vl FROM sl2vl m WHERE m.node_guid = hops.guid AND m.in_port = hops.in_port
                                AND m.out_port = hops.port AND m.sl = terms.sl) = 15;

SELECT hop, name AS "from", port,
       (SELECT name FROM known_nodes WHERE guid = to_guid) AS "to", to_port,
       iif(to_guid IS NULL, NULL, link) AS link, iif(to_guid IS NULL, NULL, mbps / 1000.0) AS gbps,
       iif(to_guid IS NULL, NULL, mtu) AS mtu,
       CASE WHEN fault IS NOT NULL THEN 'BROKEN: ' || fault
            WHEN NOT is_last THEN NULL
            -- An observer reads P_Key tables after the routes.
            WHEN (SELECT routing_engine FROM subnet) = 'another SM'
                AND NOT (EXISTS (SELECT 1 FROM source_keys) AND EXISTS (SELECT 1 FROM target_keys))
                THEN 'it arrives, but an end''s P_Keys are not known'
            WHEN NOT EXISTS (SELECT 1 FROM shared) THEN 'BROKEN: the two share no partition'
            WHEN (SELECT min(both_limited) FROM shared)
                THEN 'BROKEN: both are limited members of each partition that they share'
            WHEN NOT EXISTS (SELECT 1 FROM terms)
                THEN 'BROKEN: the QoS policy allows no partition that they share'
            ELSE coalesce(
                (SELECT printf('BROKEN: hop %d drops SL %d, which it maps to VL 15', hop, sl)
                 FROM drops WHERE NOT back ORDER BY hop),
                (SELECT printf('BROKEN: on the way back, at %s: %s', name, fault)
                 FROM hops WHERE back AND fault IS NOT NULL ORDER BY hop),
                (SELECT printf('BROKEN: on the way back, %s/%d drops SL %d, which it maps to VL 15',
                               name, port, sl)
                 FROM drops ORDER BY hop),
                (SELECT printf('path: %g Gb/s, MTU %d',
                               min(min(mbps, ifnull(most_mbps, mbps))) FILTER (WHERE NOT back) / 1000.0,
                               min(min(mtu, ifnull(most_mtu, mtu))))
                 FROM hops, terms))
       END AS note
FROM hops
WHERE NOT back
ORDER BY hop;
