-- What is wrong with the fabric, worst first.
--
-- A `notice` may be as intended. `smq status` counts the rest, through the table `problems`, which
-- holds this query's rows.
WITH
kept_disabled AS MATERIALIZED (
    SELECT node_guid, port, text || ' (' || at || ')' AS text FROM notes WHERE kind = 'disabled_port'
),
missing AS MATERIALIZED (
    SELECT node, guid, type, coalesce(name, description) AS name, drained FROM node WHERE NOT present
),
-- In a statement of over 500 SELECTs, as this is with its views, SQLite copies out a union whole
-- before it joins it. cable_history is one, and so is each table under --at: hence the subqueries.
plugged AS MATERIALIZED (
    SELECT node, port, cable_peer_guid AS peer_guid, raw_peer_port AS peer_port, since FROM port
    WHERE node IN (SELECT node FROM missing WHERE type <> 'switch') AND cable_peer_guid NOTNULL
    UNION ALL
    SELECT node, port, cable_peer_guid, raw_peer_port, since FROM port_past
    WHERE node IN (SELECT node FROM missing WHERE type <> 'switch') AND cable_peer_guid NOTNULL
),
-- Each port of a missing adapter, and the port of another adapter that now has its place.
replaced AS MATERIALIZED (
    SELECT (SELECT coalesce(name, description) FROM node WHERE node = old.node) AS old_name,
        (SELECT guid FROM port WHERE node = old.node AND port = old.port) AS old_guid,
        (SELECT (SELECT guid FROM port WHERE node = s.raw_peer_node AND port = s.raw_peer_port AND present)
         FROM port s WHERE node = (SELECT node FROM node WHERE guid = old.peer_guid)
             AND port = old.peer_port AND present AND raw_live) AS new_guid
    FROM (SELECT *, max(since) FROM plugged GROUP BY node, port) old
),
-- A cable's peers are the others on its switch that lead to the same type of node. Ranking them is
-- costly, so that is done only where their rates differ.
switches AS MATERIALIZED (
    SELECT node, (SELECT mbps FROM port WHERE node = n.node AND raw_live AND mbps NOTNULL) AS mbps
    FROM node n WHERE type = 'switch' LIMIT (SELECT iif(min(mbps) < max(mbps), -1, 0) FROM link_rates)
),
mixed AS MATERIALIZED (
    SELECT node FROM switches s
    WHERE EXISTS (SELECT 1 FROM port WHERE node = s.node AND mbps <> s.mbps AND raw_live)
),
typed AS MATERIALIZED (
    SELECT node, port, mbps, cable_peer_guid AS peer_guid, raw_peer_port AS peer_port,
           mbps >= cable_best_mbps AND NOT cable_drained
               AND NOT (SELECT drained FROM node WHERE node = port.node) AS unexplained,
           (SELECT iif(built_into IS NULL, type, 'service') FROM known_nodes
            WHERE guid = cable_peer_guid) AS peer_type
    FROM port WHERE node IN mixed AND guid IS NULL AND present AND raw_live
),
rates AS (
    SELECT (SELECT coalesce(name, description) FROM node WHERE node = typed.node) AS name, port, mbps,
           peer_guid, peer_port, unexplained, count(*) OVER peers AS n_peers,
           rank() OVER (peers ORDER BY mbps DESC) - 1 AS n_faster, max(mbps) OVER peers AS best
    FROM typed
    WHERE (node, peer_type) IN (SELECT node, peer_type FROM typed GROUP BY 1, 2
                                HAVING min(mbps) < max(mbps))
    WINDOW peers AS (PARTITION BY node, peer_type)
),
-- By an index, which the view port_counters hides.
in_doubt AS MATERIALIZED (SELECT node_guid, port FROM counted_port WHERE outcome > 1 OR saturated),
found (level, kind, subject, detail) AS (
    SELECT iif(trunk AND NOT planned, 'warning', 'notice'),
           iif(trunk, 'missing_cable', iif(internal, 'missing_service', 'missing_host_cable')), ends,
           'down' || ifnull(' since ' || last_lost_at, '')
    FROM troubled_cables WHERE NOT live AND NOT disabled
    UNION ALL
    SELECT 'notice', 'drained_cable', ends, ifnull(nullif(drain_reason, ''), 'no reason was given')
    FROM troubled_cables WHERE drained AND NOT disabled
    UNION ALL
    SELECT iif(NOT ours AND trunk AND NOT planned, 'warning', 'notice'), 'disabled_port', ends,
           ifnull(ours_text, 'disabled, but not by sqlsm; `smctl enable` enables it')
    FROM (SELECT *, ours_text IS NOT NULL AS ours FROM (
        SELECT *, (SELECT text FROM kept_disabled WHERE (node_guid, port) IN (
                       VALUES (a_guid, a_port), (b_guid, b_port))) AS ours_text
        FROM troubled_cables WHERE disabled))
    UNION ALL
    SELECT iif(damped AND NOT planned, 'warning', 'notice'), 'flapping_cable', ends,
           printf('lost %d times, last at %s', losses, last_lost_at)
           || iif(damped, '; kept out of the routes until ' || damped_until, '')
    FROM troubled_cables WHERE damped OR trunk AND losses >= 3
    UNION ALL
    SELECT iif(planned, 'notice', 'warning'), 'slower_than_before', ends,
           printf('%g Gb/s; it has run at %g', mbps / 1000.0, best_mbps / 1000.0)
    FROM troubled_cables WHERE mbps < best_mbps
    UNION ALL
    -- A cable that is the exception on both its switches is not slow by design.
    SELECT DISTINCT iif(sum(unexplained) OVER cable = 2, 'warning', 'notice'), 'slower_than_peers',
           min(near, far) || ' - ' || max(near, far),
           printf('%g Gb/s; others like it on the switch run at %g', mbps / 1000.0, best / 1000.0)
    FROM (SELECT *, name || '/' || port AS near,
                 (SELECT name FROM known_nodes WHERE guid = peer_guid) || '/' || peer_port AS far
          FROM rates WHERE 2 * n_faster >= n_peers)
    WINDOW cable AS (PARTITION BY min(near, far), max(near, far))
    UNION ALL
    SELECT iif(drained, 'notice', 'warning'), 'missing_switch', name, guid || ' cannot be reached'
    FROM missing WHERE type = 'switch'
    UNION ALL
    SELECT 'notice', 'drained_switch', name, ifnull(nullif(drain_reason, ''), 'no reason was given')
    FROM known_nodes WHERE drained
    UNION ALL
    SELECT 'warning', 'replaced_adapter',
           (SELECT name || '/' || port FROM ports WHERE port_guid = new_guid),
           printf('%s has the place of %s (%s), but is not in its partition %s', new_guid, old_guid,
                  old_name, t.name)
    FROM replaced CROSS JOIN pkey_claims old ON old.port_guid = old_guid
    CROSS JOIN partitions t USING (pkey)
    WHERE new_guid IS NOT NULL AND old.membership <> 'none' AND NOT EXISTS (
        SELECT 1 FROM pkey_claims c
        WHERE c.port_guid = new_guid AND c.pkey = old.pkey AND c.membership <> 'none')
        -- An observer reads P_Key tables after the routes.
        AND EXISTS (SELECT 1 FROM pkey_claims WHERE port_guid = new_guid
                    UNION ALL SELECT 1 FROM subnet WHERE routing_engine IS NOT 'another SM')
    UNION ALL
    SELECT iif(ipoib, 'warning', 'notice'), 'missing_broadcast_group',
           printf('%s 0x%04x', name, pkey),
           'IPoIB cannot start in it' || iif(ipoib, '', '; it lacks the ipoib flag')
    FROM partitions
    WHERE pkey NOT IN (SELECT pkey & 0x7fff FROM mcast_groups
                       WHERE mgid GLOB 'ff1?:401b:????::ffff:ffff')
        -- Another SM's SA hides the groups of partitions that we are not in.
        AND (SELECT routing_engine FROM subnet) IS NOT 'another SM'
    UNION ALL
    SELECT 'notice', 'unseen_member',
           printf('%s 0x%04x', (SELECT name FROM partitions WHERE pkey = e.pkey), pkey),
           printf('no known port has the GUID %s%s, which a command added; a virtual function gets no key',
                  min(port_guid), iif(count(*) > 1, printf(' or %d more', count(*) - 1), ''))
    FROM member_edits e WHERE port_guid NOT IN (SELECT guid FROM port WHERE guid IS NOT NULL)
    GROUP BY pkey
    UNION ALL
    SELECT iif(kind GLOB 'missing*', 'notice', 'warning'), 'miscabled', ifnull(expected, found),
           CASE WHEN found IS NULL THEN 'in the plan, but not in the fabric'
                WHEN kind GLOB 'unexpected*' THEN 'not in the plan'
                ELSE replace(kind, '_', ' ') || iif(expected IS NULL, '', ': found ' || found) END
    FROM miscabling
    UNION ALL
    SELECT 'warning', 'policy_refused', ifnull(path, kind), error || '; the last good one is in force'
    FROM policy_loads WHERE until IS NULL AND NOT accepted
    UNION ALL
    SELECT iif(verdict = 'bad' AND NOT (cable_drained OR drained_ends), 'warning', 'notice'),
           'bad_cable', cable,
           faults || CASE WHEN verdict = 'slow' THEN '; check that the cable is made for that speed'
                          WHEN trunk AND NOT (cable_drained OR drained_ends)
                              THEN '; drain it, then clean and reseat both ends, or replace it'
                          ELSE '; clean and reseat both ends, or replace it' END
    FROM (SELECT *,
              (SELECT cable_drained FROM port
               WHERE node = (SELECT node FROM node WHERE guid = a_guid) AND port = a_port
                   AND cable_peer_guid = b_guid AND raw_peer_port = b_port) AS cable_drained,
              (SELECT drained FROM node WHERE guid = a_guid)
                  OR (SELECT drained FROM node WHERE guid = b_guid) AS drained_ends,
              (SELECT type FROM node WHERE guid = a_guid)
                  = (SELECT type FROM node WHERE guid = b_guid) AS trunk
          FROM cable_verdicts WHERE verdict IN ('bad', 'slow'))
    WHERE cable_drained NOTNULL
    UNION ALL
    SELECT iif(discards, 'warning', 'notice'), 'congestion', name || '/' || c.port,
           'towards ' || (SELECT name FROM known_nodes WHERE guid = p.peer_guid) || '/' || p.peer_port
           || iif(wait_percent, printf(', waited to send for %d%% of the time', wait_percent), '')
           || iif(discards, printf(', discarded %d packets in ten minutes', discards), '')
           || '; this is no fault of the cable: look at what is sent there, and at the receivers'
    FROM congested_ports c CROSS JOIN ports p USING (node_guid, port) WHERE p.peer_guid IS NOT NULL
    UNION ALL
    SELECT 'warning', 'unread_counters', (SELECT name FROM known_nodes WHERE guid = node_guid),
           printf('%s for port%s %s, so errors there are unknown', outcome, iif(count(*) > 1, 's', ''),
                  group_concat(port, ', '))
    FROM port_counters WHERE (node_guid, port) IN in_doubt AND outcome IN ('no answer', 'refused')
    GROUP BY node_guid
    UNION ALL
    SELECT iif(saturated GLOB '*Error*' OR saturated GLOB '*LinkDowned*', 'warning', 'notice'),
           'saturated_counter', (SELECT name FROM known_nodes WHERE guid = node_guid) || '/' || port,
           saturated || ' can count no higher, so what comes now is unknown; clear it with '
           || '`perfquery -R`, or give sqlsm-perfd --clear-saturated'
    FROM port_counters c
    WHERE (node_guid, port) IN in_doubt AND outcome = 'read' AND saturated IS NOT NULL AND EXISTS (
        SELECT 1 FROM ports p WHERE p.node_guid = c.node_guid AND p.port = c.port AND p.state <> 'down')
    UNION ALL
    SELECT 'warning', 'stale_counters', 'sqlsm-perfd', trouble
    FROM counter_freshness WHERE trouble IS NOT NULL
    UNION ALL
    -- Twin GUIDs, silent nodes, full P_Key tables, refused joins, drift and the like.
    SELECT CASE WHEN kind IN ('routing', 'no_lid', 'policy_held', 'keys_held', 'unreachable',
                              'duplicate_lid', 'masters') THEN 'critical'
                WHEN kind IN ('drift', 'replan_advised', 'groups_unknown', 'disabled_port',
                              'enabling_port') THEN 'notice' ELSE 'warning' END,
           kind, ifnull((SELECT name FROM known_nodes WHERE guid = node_guid) || '/' || port, 'subnet'),
           text || ' (' || at || ')'
    FROM notes n
    WHERE kind <> 'disabled_port' OR NOT EXISTS (
        SELECT 1 FROM troubled_cables
        WHERE disabled AND (n.node_guid, n.port) IN (VALUES (a_guid, a_port), (b_guid, b_port)))
)
SELECT * FROM found
ORDER BY level <> 'critical', level <> 'warning', kind, subject;
