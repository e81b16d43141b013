-- Each state of a live link that was below what it has run at, or what both its ports allow. Only a
-- narrow link, or one whose lanes are slower than others in the fabric, is looked at closely.
CREATE TEMP VIEW slow_links AS
WITH
fabric AS MATERIALIZED (
    SELECT max(mbps / lanes) AS fastest,
           min(lanes) < 4 OR min(mbps / lanes) < max(mbps / lanes) OR max(has_slowed) AS has_suspects
    FROM link_rates
),
suspects AS MATERIALIZED (
    SELECT * FROM (
        SELECT *, NULL AS until FROM port
        WHERE (lanes < 4 OR mbps / lanes < (SELECT fastest FROM fabric) OR mbps < cable_best_mbps)
            AND raw_live AND present AND (node, port) < (raw_peer_node, raw_peer_port)
        LIMIT (SELECT iif(has_suspects, -1, 0) FROM fabric))
    UNION ALL
    SELECT * FROM port_past
    WHERE (SELECT from_ms FROM judged_period) IS NOT NULL
        AND (lanes < 4 OR mbps / lanes < (SELECT fastest FROM fabric) OR mbps < cable_best_mbps)
        AND raw_live AND present AND (node, port) < (raw_peer_node, raw_peer_port)
),
measured AS (
    SELECT p.node, p.port, p.raw_peer_node AS peer_node, p.raw_peer_port AS peer_port,
           p.cable_peer_guid AS peer_guid, p.lanes, p.speed, p.mbps, p.cable_best_mbps AS best_mbps,
           p.since, p.until,
           link_allowed(p.raw_info, q.raw_info, e.raw_info, 'lanes') AS allowed_lanes,
           min(link_allowed(p.raw_info, q.raw_info, e.raw_info, 'lane mbps'), fastest) AS allowed_lane
    FROM fabric CROSS JOIN suspects p
    LEFT JOIN main.port q ON q.node = p.raw_peer_node AND q.port = p.raw_peer_port
    LEFT JOIN main.port e ON e.node = p.node AND e.port = iif(p.guid IS NULL, 0, p.port)
)
SELECT node, port, peer_node, peer_port, peer_guid, mbps, since, until,
       mbps < best_mbps OR lanes < allowed_lanes AS is_fault,
       printf('runs at %dx %s, %g Gb/s, where ', lanes, speed, mbps / 1000.0)
       || iif(mbps < best_mbps, printf('it has run at %g', best_mbps / 1000.0),
              printf('both ports allow %g',
                     max(lanes, allowed_lanes) * max(mbps / lanes, allowed_lane) / 1000.0)) AS text
FROM measured WHERE mbps < best_mbps OR lanes < allowed_lanes OR mbps / lanes < allowed_lane;
