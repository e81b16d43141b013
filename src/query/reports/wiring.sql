-- A node's ports, each with its link, its cable, and the last day's verdict on that.
-- usage: wiring NODE:node
--
-- A cable of which nothing bad is known is `ok` only while the counters are fresh.
UPDATE judged_period SET from_ms = (SELECT end_ms FROM counter_freshness) - 86400000;

WITH
own AS MATERIALIZED (
    SELECT * FROM known_ports WHERE node_guid = :node AND port = ifnull(:node_port, port)
),
plugged AS MATERIALIZED (
    SELECT port, cable_peer_guid AS peer_guid, raw_peer_port AS peer_port,
           iif((:node, port) <= (cable_peer_guid, raw_peer_port), :node, cable_peer_guid) AS a_guid,
           iif((:node, port) <= (cable_peer_guid, raw_peer_port), port, raw_peer_port) AS a_port
    FROM port WHERE node = (SELECT node FROM node WHERE guid = :node) AND cable_peer_guid NOTNULL
),
cable AS MATERIALIZED (
    SELECT port, peer_guid, peer_port, a_guid, a_port,
           (SELECT json_array(state, best_mbps, drain_reason, losses, last_lost_at, damped_until,
                              drained)
            FROM cables c WHERE c.a_guid = plugged.a_guid AND c.a_port = plugged.a_port) AS facts
    FROM plugged
),
judged AS MATERIALIZED (SELECT * FROM cable_verdicts WHERE :node IN (a_guid, b_guid)),
counters AS MATERIALIZED (
    SELECT ifnull(trouble, iif(at IS NULL, 'no counters have been read; start sqlsm-perfd', NULL))
               AS trouble
    FROM counter_freshness
)
SELECT name, node_guid, own.port, port_guid, lid, iif(present, own.state, 'missing') AS state,
       iif(up, lanes || 'x ' || speed, NULL) AS link, iif(up, mbps / 1000.0, NULL) AS gbps,
       iif(up, mtu, NULL) AS mtu, iif(up, vls, NULL) AS vls,
       (SELECT name FROM known_nodes WHERE guid = c.peer_guid) AS peer, c.peer_guid, c.peer_port,
       iif(facts ->> 0 = 'live' AND mbps < facts ->> 1, 'slow', facts ->> 0) AS cable,
       (facts ->> 1) / 1000.0 AS best_gbps, facts ->> 6 AS drained, facts ->> 2 AS drain_reason,
       facts ->> 3 AS losses,
       facts ->> 4 AS last_lost_at, iif(facts ->> 0 = 'damped', facts ->> 5, NULL) AS damped_until,
       CASE WHEN verdict <> 'ok' THEN verdict WHEN facts ->> 0 IS NULL OR NOT up THEN NULL
            WHEN trouble IS NULL THEN 'ok' ELSE 'unknown' END AS verdict,
       iif(verdict <> 'ok', evidence, coalesce(iif(up AND facts NOTNULL, trouble, NULL), evidence))
           AS evidence,
       (SELECT group_concat(text, '; ') FROM notes WHERE node_guid = :node AND port = own.port) AS notes
FROM (SELECT *, present AND state <> 'down' AND port > 0 AS up FROM own) own CROSS JOIN counters
LEFT JOIN cable c USING (port) LEFT JOIN judged v ON v.a_guid = c.a_guid AND v.a_port = c.a_port
ORDER BY own.port;
