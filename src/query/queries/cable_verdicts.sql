-- A row for each cable of which there is something to say in judged_period. docs/counters.md has the
-- rules. Counters go by their numbers in schema/counters.sql.
CREATE TEMP VIEW cable_verdicts AS
WITH
period AS MATERIALIZED (
    SELECT from_ms IS NULL AS is_standing, ifnull(from_ms, end_ms - max(window_ms, 86400000)) AS from_ms,
           end_ms, to_ms, window_ms
    FROM counter_freshness, thresholds
),
-- Errors are added up over each window, and link-downs over each day, counting back from the end.
sweeps AS MATERIALIZED (
    SELECT id, at_ms, (end_ms - at_ms) / window_ms AS nth_window, (end_ms - at_ms) / 86400000 AS nth_day
    FROM period JOIN sweep ON at_ms > from_ms AND at_ms <= end_ms
),
-- When each port that a command had disabled was enabled. A host's cable cannot be drained.
enabled AS MATERIALIZED (
    SELECT n.guid, p.port, p.cable_peer_guid AS peer_guid, p.raw_peer_port AS peer_port,
           1000 * unixepoch(c.at) + substr(c.at, 21, 3) AS at_ms
    FROM period CROSS JOIN main.edited_hardware_past e CROSS JOIN main.change c ON c.id = e.until
    CROSS JOIN main.node n ON n.guid = e.guid CROSS JOIN main.port p ON p.node = n.node AND p.port = e.port
    WHERE is_standing AND e.kind = 'disable' AND at_ms BETWEEN from_ms AND to_ms
),
-- A link that fell while it was drained or disabled has been worked on. What it did before that is on
-- record, but is not how things stand. The sweep after an `enable` holds what came before it too.
repairs AS MATERIALIZED (
    SELECT id, guid, port, max(at_ms) AS at_ms, max(first_sweep_ms) AS first_sweep_ms
    FROM (SELECT c.id, c.node_guid AS guid, c.port, s.at_ms, s.at_ms AS first_sweep_ms
          FROM sweeps s CROSS JOIN rise r ON r.sweep = s.id
          CROSS JOIN counted_port c ON c.id IN (r.port, r.peer)
          WHERE (SELECT is_standing FROM period) AND excuse = 5 AND counter IN (-1, 2)
          UNION ALL
          SELECT ifnull(c.id, 0), e.guid, e.port, e.at_ms,
                 1 + ifnull((SELECT min(at_ms) FROM sweep WHERE at_ms >= e.at_ms), e.at_ms)
          FROM (SELECT guid, port, at_ms FROM enabled
                UNION ALL SELECT peer_guid, peer_port, at_ms FROM enabled) e
          LEFT JOIN counted_port c ON c.node_guid = e.guid AND c.port = e.port)
    GROUP BY guid, port
),
-- `what` is port, peer, counter and excuse in one integer, which sorts twice as fast as four. All
-- that has an excuse counts as counter 30. How things stand needs only what could make a cable bad.
sums AS (
    SELECT (r.port << 36) + (peer << 8) + 8 * (iif(excuse, 30, counter) + 1) + excuse AS what,
           CASE WHEN excuse OR counter > 3 THEN 0 WHEN counter IN (-1, 2) THEN nth_day
                ELSE nth_window END AS nth,
           total(iif(excuse AND counter < 0, 0, increase)) AS increase, max(at_least) AS at_least,
           max(at_ms) AS at_ms, sum(ms) AS ms, max(mbps) AS mbps
    FROM sweeps s CROSS JOIN rise r ON r.sweep = s.id
    WHERE NOT (SELECT is_standing FROM period)
        OR (counter IN (-1, 2, 9, 10) AND NOT nth_day OR counter <= 3 AND NOT nth_window)
            AND (r.port NOT IN (SELECT id FROM repairs)
                 OR s.at_ms >= (SELECT first_sweep_ms FROM repairs WHERE id = r.port))
    GROUP BY 1, 2
),
-- A window that has only begun gets the allowance of a whole one, so a burst is judged at once.
rises AS (
    SELECT what >> 36 AS port, what >> 8 & 0xfffffff AS peer, (what >> 3 & 31) - 1 AS counter,
           what & 7 AS excuse, total(increase) AS increase, max(at_least) AS at_least,
           max(at_ms) AS at_ms, max(mbps) AS mbps,
           max(increase / (1000.0 * mbps * max(ms, window_ms))) AS error_rate,
           -- Recoveries in a window, or link-downs in a day.
           max(iif(what >> 3 & 31 = 2, increase * window_ms / max(ms, window_ms),
                   increase * 86400000 / max(ms, 86400000))) AS times
    FROM sums CROSS JOIN period GROUP BY what
),
named_rises AS MATERIALIZED (
    SELECT p.node_guid AS guid, p.port, q.node_guid AS peer_guid, q.port AS peer_port, counter,
           excuse, increase, at_least, at_ms,
           iif(counter IN (0, 1, 3), r.error_rate, NULL) AS error_rate,
           iif(counter IN (-1, 1, 2), times, NULL) AS times,
           iif(counter = 1, t.recoveries, t.link_downs) AS most_times,
           iif(counter <= 3 AND (r.mbps >= 200000 OR EXISTS (
                   SELECT 1 FROM known_ports k WHERE k.node_guid = p.node_guid AND k.port = p.port
                       AND k.speed IN ('HDR', 'NDR', 'XDR'))),
               t.error_rate_hdr, t.error_rate) AS most
    FROM rises r CROSS JOIN thresholds t CROSS JOIN counted_port p ON p.id = r.port
    LEFT JOIN counted_port q ON q.id = r.peer
),
-- Each fall of a link that has an excuse, from both ends.
excused_falls AS MATERIALIZED (
    SELECT c.node_guid AS guid, c.port, excuse, at_ms - ms AS from_ms, at_ms
    FROM sweeps s CROSS JOIN rise r ON r.sweep = s.id
    CROSS JOIN counted_port c ON c.id IN (r.port, r.peer)
    WHERE counter IN (-1, 2) AND excuse
),
sm_notes AS MATERIALIZED (
    SELECT node_guid AS guid, port, kind, text, 1000 * unixepoch(at) + 999 AS at_ms
    FROM notes WHERE kind IN ('link_integrity', 'buffer_overrun', 'flow_control', 'flapping_cable')
    UNION ALL
    SELECT n.guid, t.port, t.kind, t.text, 1000 * unixepoch(c.at) + 999
    FROM period CROSS JOIN note_past t JOIN node n USING (node) JOIN change c ON c.id = t.since
    WHERE NOT is_standing
        AND t.kind IN ('link_integrity', 'buffer_overrun', 'flow_control', 'flapping_cable')
),
complaints AS (
    SELECT guid, port, kind, text, max(at_ms) AS at_ms
    FROM sm_notes t, period
    WHERE (is_standing OR t.at_ms BETWEEN from_ms AND to_ms + 999) AND NOT EXISTS (
        SELECT 1 FROM excused_falls f
        WHERE f.guid = t.guid AND f.port = t.port AND t.at_ms BETWEEN f.from_ms AND f.at_ms + 999
            AND (kind <> 'flapping_cable' OR excuse IN (2, 3, 5)))
        AND NOT EXISTS (SELECT 1 FROM repairs f
                        WHERE f.guid = t.guid AND f.port = t.port AND t.at_ms <= f.at_ms)
    GROUP BY guid, port, kind
),
-- `rank` is 0 for bad, 1 slow, 2 unknown, 3 ok. `excess` is how many times the limit it is.
finding (guid, port, peer_guid, peer_port, of_end, rank, excess, at_ms, text,
         counter, blamed, error_rate) AS (
    SELECT guid, port, peer_guid, peer_port, counter >= 0,
           iif(peer_guid IS NOT NULL
               AND (error_rate > most OR times >= most_times OR counter IN (9, 10)), 0, 3),
           max(ifnull(error_rate / most, 0), ifnull(times / most_times, 0), counter IN (9, 10)), at_ms,
           printf('%s %s+%d', CASE WHEN excuse THEN 'errors' WHEN counter < 0 THEN 'losses seen by the SM'
                                   ELSE (SELECT name FROM counter WHERE id = counter) END,
                  iif(at_least, 'at least ', ''), increase)
           || CASE WHEN excuse THEN printf(' (excused: %s)', (SELECT text FROM excuse WHERE id = excuse))
                   WHEN error_rate > most THEN printf(' (error rate %.1e, limit %g)', error_rate, most)
                   WHEN times >= most_times THEN printf(' (%d in %s)', times, iif(
                       counter = 1, (SELECT window_ms / 60000 FROM period) || ' minutes', 'a day'))
                   ELSE '' END,
           counter, iif(excuse, 0, increase), error_rate
    FROM named_rises WHERE increase
    UNION ALL
    SELECT c.guid, c.port, p.cable_peer_guid, p.raw_peer_port, kind <> 'flapping_cable', 0, 1, at_ms,
           iif(kind = 'flapping_cable', 'flaps: ' || substr(text, instr(text, ' was lost ') + 5,
                   length(text) - instr(text, ' was lost ') - 4 - length('; reseat or replace it')),
               substr(text, 1, instr(text, ';') - 1)),
           NULL, 0, NULL
    FROM complaints c CROSS JOIN node n USING (guid)
    CROSS JOIN port p ON p.node = n.node AND p.port = c.port
    WHERE p.cable_peer_guid IS NOT NULL
    UNION ALL
    SELECT a_guid, a_port, b_guid, b_port, 0, 0, 1, 1000 * unixepoch(last_lost_at),
           'flaps, and is kept out of the routes', NULL, 0, NULL
    FROM cables WHERE troubled AND damped
    UNION ALL
    SELECT (SELECT guid FROM main.node_name WHERE node = l.node
            UNION ALL SELECT guid FROM main.node_name_past WHERE node = l.node),
           port, peer_guid, peer_port, 0, NOT is_fault, 1, NULL, text, NULL, 0, NULL
    FROM slow_links l WHERE until IS NULL
    UNION ALL
    SELECT p.node_guid, p.port, q.node_guid, q.port, 1, 2, 0, NULL,
           iif(p.outcome > 1, iif(p.outcome = 2, 'does not answer', 'refuses to give its counters'),
               'is saturated, and may hide errors: ' || (
                   SELECT group_concat(name, ', ') FROM counter WHERE (p.saturated & 0x60f) >> id & 1)),
           NULL, 0, NULL
    FROM counted_port p LEFT JOIN counted_port q ON q.id = p.peer
    WHERE p.id IN (SELECT id FROM counted_port WHERE outcome > 1 OR saturated)
        AND iif(p.outcome > 1 OR p.outcome = 1 AND p.saturated & 0x60f,
                (SELECT end_ms FROM period) >= (SELECT max(read_at_ms) FROM counted_port), 0)
),
labelled AS MATERIALIZED (
    SELECT *, peer_guid IS NULL OR (guid, port) <= (peer_guid, peer_port) AS is_a,
           coalesce((SELECT name FROM known_nodes k WHERE k.guid = f.guid),
                    (SELECT name FROM name_history WHERE node_guid = f.guid ORDER BY since DESC),
                    guid) || '/' || port AS near,
           coalesce((SELECT name FROM known_nodes k WHERE k.guid = f.peer_guid),
                    (SELECT name FROM name_history WHERE node_guid = f.peer_guid ORDER BY since DESC),
                    peer_guid) || '/' || peer_port AS far
    FROM finding f
    ORDER BY rank, excess DESC, blamed DESC, guid, port, counter
),
judged AS (
    SELECT iif(is_a, guid, peer_guid) AS a_guid, iif(is_a, port, peer_port) AS a_port,
           iif(is_a, peer_guid, guid) AS b_guid, iif(is_a, peer_port, port) AS b_port,
           iif(is_a, near || ifnull(' - ' || far, ''), far || ' - ' || near) AS cable,
           min(rank) AS rank, max(excess) AS excess,
           CAST(total(blamed) FILTER (WHERE counter IN (0, 1, 3, 9, 10)) AS INTEGER) AS errors,
           max(error_rate) AS error_rate,
           CAST(ifnull(max(blamed) FILTER (WHERE counter IN (-1, 2)), 0) AS INTEGER) AS link_downs,
           strftime('%Y-%m-%dT%H:%M:%SZ', max(at_ms) / 1000, 'unixepoch') AS last_at,
           group_concat(iif(of_end, near || ' ', '') || text, '; ') AS evidence,
           group_concat(iif(of_end, near || ' ', '') || text, '; ') FILTER (WHERE rank < 2) AS faults
    FROM labelled
    GROUP BY 1, 2, 3, 4
)
SELECT a_guid, a_port, b_guid, b_port, cable,
       CASE rank WHEN 0 THEN 'bad' WHEN 1 THEN 'slow' WHEN 2 THEN 'unknown' ELSE 'ok' END AS verdict,
       errors, error_rate, link_downs, last_at, evidence, faults
FROM judged
ORDER BY rank, excess DESC, errors DESC, cable;
