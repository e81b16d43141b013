-- Puts job_spell in words, with what is known of the cables that the job used, and what is not known.
CREATE TEMP TABLE job_slow AS SELECT * FROM slow_links WHERE ifnull(until, 1 << 62) > :from;
-- cable_verdicts asks for these again.
DROP VIEW slow_links;
CREATE TEMP VIEW slow_links AS SELECT * FROM job_slow;

INSERT INTO job_spell
SELECT 'slow', l.node, l.port, l.peer_node, l.peer_port, NULL, max(l.since, s.since),
       min(ifnull(l.until, s.until), s.until), -mbps, l.rowid
FROM job_slow l CROSS JOIN job_spell s
    ON kind = 'used' AND s.node IN (l.node, l.peer_node) AND s.port = iif(s.node = l.node, l.port, l.peer_port)
WHERE l.since < s.until AND s.since < ifnull(l.until, s.until);

-- One row for all the spells of a thing, with the figures of the worst.
CREATE TEMP TABLE job_matter AS
WITH
turned AS (
    SELECT s.*, n.guid, n.name, f.name || '/' || peer_port AS far,
           kind IN ('cable down', 'slow', 'overload') AND (f.guid, peer_port) < (n.guid, port) AS from_far
    FROM job_spell s LEFT JOIN job_node n USING (node) LEFT JOIN job_node f ON f.node = peer_node
    WHERE kind <> 'used'
),
ranked AS (
    SELECT *, row_number() OVER (thing ORDER BY count DESC, total DESC) AS nth,
           min(since) OVER thing AS first, max(until) OVER thing AS last,
           max(since) OVER thing AS latest,
           dense_rank() OVER (thing ORDER BY since)
               + dense_rank() OVER (thing ORDER BY since DESC) - 1 AS times,
           sum(count) OVER (thing ORDER BY since RANGE CURRENT ROW) AS both_ways
    FROM turned
    WINDOW thing AS (PARTITION BY kind, iif(from_far, peer_node, node), iif(from_far, peer_port, port),
                                  iif(from_far, node, peer_node), pkey, iif(kind = 'reroute', since, 0))
)
SELECT kind, node, port, name, far, pkey, count, total, both_ways, first, last, times,
       name || '/' || port AS near,
       iif(from_far, far || ' - ' || name || '/' || port, name || '/' || port || ' - ' || far) AS cable,
       CASE WHEN first = :from AND last > :to AND (times = 1 OR kind = 'slow')
                THEN iif(:from_ms IS NULL, '', ', throughout')
            WHEN first = last THEN ', for a moment at ' || b.at
            ELSE iif(times > 1 AND kind <> 'slow', printf(', %d times', times), '')
                 || iif(first = :from, ', from the start', ', from ' || b.at)
                 || iif(last > :to, ' to the end', ' to ' || e.at)
       END AS span,
       b.at, b.cause
FROM ranked LEFT JOIN main.change b ON b.id = first LEFT JOIN main.change e ON e.id = last
WHERE nth = 1;

CREATE TEMP TABLE job_sweeps AS
SELECT count(*) AS n, max(grain_ms) AS grain_ms, max(unread) AS unread,
       max(iif(grain_ms = 0 AND ms > 3 * max(interval_ms, took_ms) + 2000, ms, 0)) AS pause_ms,
       (SELECT min(at_ms - ms) FROM sweep) AS first_ms
FROM sweep WHERE at_ms <= :to_ms
    AND iif(:from_ms IS NULL, id = (SELECT max(id) FROM sweep), at_ms > :from_ms);

WITH
levels (level, rank) AS (VALUES ('critical', 0), ('warning', 1), ('unknown', 2), ('notice', 3)),
verdicts AS MATERIALIZED (SELECT *, row_number() OVER () AS nth FROM cable_verdicts),
used_verdicts AS (
    SELECT * FROM verdicts v WHERE EXISTS (
        SELECT 1 FROM job_node a CROSS JOIN job_node b CROSS JOIN job_spell s
        WHERE a.guid = a_guid AND b.guid = b_guid AND kind = 'used' AND s.node IN (a.node, b.node)
            AND s.port = iif(s.node = a.node, a_port, b_port)
            AND s.peer_node = iif(s.node = a.node, b.node, a.node))
),
keyed AS (
    SELECT *, trim(printf('%s 0x%04x', coalesce(
        (SELECT name FROM partitions WHERE pkey = m.pkey),
        (SELECT name FROM partition_past WHERE pkey = m.pkey ORDER BY until DESC), ''), pkey)) AS key
    FROM job_matter m WHERE kind IN ('lacks key', 'lost key')
),
-- There may be thousands of these, so only the worst are listed.
many AS MATERIALIZED (
    SELECT *, row_number() OVER (PARTITION BY kind ORDER BY count DESC, first, near) AS nth
    FROM job_matter WHERE kind IN ('overload', 'reroute')
),
found (level, place, weight, kind, subject, detail) AS (
    -- A spare port that was never up in the period costs a host less than its only one.
    SELECT iif(NOT was_there AND host IN (SELECT host FROM job_port WHERE was_there),
               'warning', 'critical'),
           1, 0, 'lost_port', near,
           'not active' || span || iif(first > :from, ' (' || cause || ')', ifnull(
               '; missing since ' || (SELECT away_since FROM known_ports
                                      WHERE node_guid = (SELECT guid FROM job_node WHERE node = m.node)
                                          AND port = m.port AND last > :to AND times = 1), ''))
    FROM job_matter m JOIN job_port USING (node, port) WHERE kind = 'port down'
    UNION ALL
    SELECT 'critical', 2, count, 'broken_routes', iif(port, near, name),
           printf('%d of %d routes ', count, total)
           || iif(port, 'went no further, or the wrong way', 'had no entry in its table') || span
    FROM job_matter WHERE kind = 'dead end'
    UNION ALL
    SELECT 'critical', 3, count, 'missing_key', name,
           printf('shares no partition with %d of the other %d hosts, unless both as limited members',
                  count, total) || span
    FROM job_matter WHERE kind = 'cut off'
    UNION ALL
    SELECT iif(count, 'warning', 'critical'), 4, 0, 'lost_key', near,
           iif(count, 'only a limited member of ', 'lost ') || key || span || ' (' || cause || ')'
    FROM keyed WHERE kind = 'lost key'
    UNION ALL
    SELECT iif(2 * count > total, 'warning', 'notice'), 5, count, 'missing_key', name,
           printf('lacks %s, which %d of the %d hosts hold', key, count, total) || span
    FROM keyed WHERE kind = 'lacks key'
    UNION ALL
    -- The verdict has the rate at the end of the period; slow_cable has it for the right time.
    SELECT 'warning', 6, -nth, 'bad_cable', cable, faults
    FROM used_verdicts WHERE verdict = 'bad' AND (faults NOT GLOB 'runs at *' OR instr(faults, ';'))
    UNION ALL
    SELECT iif(is_fault, 'warning', 'notice'), 7, count, 'slow_cable', cable, text || span
    FROM job_matter m JOIN job_slow l ON l.rowid = m.total WHERE kind = 'slow'
    UNION ALL
    SELECT 'warning', 8, both_ways, 'lost_cable', cable,
           printf('down, with %d of the routes on it', both_ways) || span
    FROM job_matter WHERE kind = 'cable down'
    UNION ALL
    SELECT 'warning', 9, discards + wait_percent, 'congestion', n.name || '/' || c.port,
           'towards ' || (SELECT name FROM job_node WHERE node = s.peer_node) || '/' || s.peer_port
           || iif(wait_percent, printf(', waited to send for %d%% of the time', wait_percent), '')
           || iif(discards, printf(', discarded %d packets in ten minutes', discards), '')
           || ', last at ' || last_at
    FROM congested_ports c CROSS JOIN job_node n ON n.guid = c.node_guid
    CROSS JOIN job_spell s ON s.kind = 'used' AND s.node = n.node AND s.port = c.port
    GROUP BY n.node, c.port
    UNION ALL
    SELECT 'warning', 10, 0, t.kind, n.name || '/' || t.port, max(t.text)
    FROM (SELECT node, port, kind, text FROM main.note WHERE since <= :to
          UNION ALL
          SELECT node, port, kind, text FROM main.note_past WHERE since <= :to AND until > :from) t
    JOIN job_port USING (node, port) JOIN job_node n USING (node)
    WHERE t.kind IN ('join_refused', 'pkey_table_full', 'no_lid')
    GROUP BY t.node, t.port, t.kind
    UNION ALL
    SELECT iif(count >= 200, 'warning', 'notice'), 11, count, 'overloaded_link', cable,
           printf('%d routes leave by %s; all-to-all traffic would need %.1f times its rate', total,
                  near, count / 100.0) || span
    FROM many WHERE kind = 'overload' AND nth <= :limit
    UNION ALL
    SELECT 'notice', 12, count, 'reroute', 'change ' || first,
           printf('%d of %d routes moved at %s (%s)', count, total, at, cause)
    FROM many WHERE kind = 'reroute' AND nth <= :limit
    UNION ALL
    SELECT iif(kind = 'overload' AND max(count) >= 200, 'warning', 'notice'),
           iif(kind = 'overload', 11, 12), -1, iif(kind = 'overload', 'overloaded_link', 'reroute'),
           count(*) || ' more', 'none of them worse than those listed; a higher --limit lists them'
    FROM many WHERE nth > :limit GROUP BY kind
    UNION ALL
    SELECT 'unknown', 20, 0, 'unknown_host', name, 'no adapter had this name, so it is left out'
    FROM job_stranger
    UNION ALL
    SELECT 'unknown', 20, 0, 'unknown_host', name,
           'no adapter had this name until ' || (SELECT at FROM main.change WHERE id = first)
    FROM (SELECT min(name) AS name, min(p.since) AS first FROM job_port p JOIN job_node USING (node)
          GROUP BY host)
    WHERE first > :from
    UNION ALL
    SELECT 'unknown', 20, 0, 'unknown_host', name,
           'no adapter had this name after ' || (SELECT at FROM main.change WHERE id = last)
    FROM (SELECT min(name) AS name, max(until) AS last FROM job_port JOIN job_node USING (node)
          GROUP BY host)
    WHERE last <= :to
    UNION ALL
    SELECT 'unknown', 21, 0, 'no_history', 'subnet',
           iif(id > 1, 'history has been pruned, and starts at ', 'history starts at ') || at
           || '; routes, ports and keys before that are not known'
    FROM main.change WHERE id = :from AND :starts_early
    UNION ALL
    SELECT 'unknown', 21, 0, 'no_history', 'subnet',
           printf('history has a gap from %s to %s (%s)', from_at, until_at, cause)
    FROM job_gap
    WHERE until > :from AND since <= :to
        AND :to_ms > round((julianday(from_at) - 2440587.5) * 86400000)
    UNION ALL
    SELECT 'unknown', 21, 0, 'no_history', 'subnet',
           'no daemon is running on this database, so nothing is known after '
           || (SELECT at FROM main.change WHERE id = :to)
    FROM daemon WHERE NOT alive
    UNION ALL
    SELECT 'unknown', 22, count, 'unknown_routes', name,
           printf('its table is not known for %d of %d routes', count, total) || span
    FROM job_matter WHERE kind = 'unknown lft'
    UNION ALL
    -- An observer reads every host's table after its first pass, so these come by the thousand.
    SELECT 'unknown', 23, 0, 'unknown_keys', min(near),
           'its P_Key table is not known' || span
           || iif(count(*) > 1, printf('; nor are those of %d more ports', count(*) - 1), '')
    FROM job_matter WHERE kind = 'unknown keys' GROUP BY span
    UNION ALL
    SELECT 'unknown', 24, 0, 'no_counters', 'every cable', why FROM (
        SELECT CASE WHEN at IS NULL AND trouble IS NULL
                        THEN 'sqlsm-perfd had read no counters, so errors and congestion are not known'
                    WHEN trouble IS NOT NULL THEN trouble
                    WHEN n = 0 THEN 'no counters were read in this period; the last were at ' || at
               END AS why
        FROM counter_freshness, job_sweeps
        UNION ALL
        SELECT 'counters start at ' || strftime('%Y-%m-%dT%H:%M:%SZ', first_ms / 1000, 'unixepoch')
               || '; errors and congestion before that are not known'
        FROM job_sweeps WHERE n AND first_ms > :from_ms
        UNION ALL
        SELECT printf('readings are as much as %d minutes apart, which may hide brief congestion',
                      (max(grain_ms, pause_ms) + 59999) / 60000)
        FROM job_sweeps WHERE grain_ms > 600000 OR pause_ms
    ) WHERE why IS NOT NULL
    UNION ALL
    SELECT 'unknown', 25, 0, 'unread_counters', cable, evidence FROM used_verdicts
    WHERE verdict = 'unknown'
    UNION ALL
    -- PortXmitDiscards or PortXmitWait. Saturation is known only as of the last sweep.
    SELECT 'unknown', 25, -1, 'unread_counters', min(n.name || '/' || s.port),
           'its count of discards or of waiting is saturated, and may hide congestion'
           || iif(count(DISTINCT c.id) > 1,
                  printf('; so are those of %d more ports on these routes', count(DISTINCT c.id) - 1), '')
    FROM job_spell s JOIN job_node n USING (node)
    CROSS JOIN counted_port c ON c.node_guid = n.guid AND c.port = s.port
    WHERE kind = 'used' AND c.outcome = 1 AND c.saturated & ((1 << 6) | (1 << 13))
        AND (SELECT end_ms FROM counter_freshness) >= (SELECT max(read_at_ms) FROM counted_port)
    HAVING count(*)
    UNION ALL
    -- Only the last sweep says which ports it missed.
    SELECT 'unknown', 25, -1, 'unread_counters', 'some ports',
           printf('a sweep missed %d ports of the fabric, which may have been on these routes', unread)
    FROM job_sweeps
    WHERE unread > (SELECT count(*) FROM port_counters WHERE outcome IN ('no answer', 'refused'))
    UNION ALL
    SELECT 'unknown', 25, -1, 'unread_counters', min(n.name || '/' || s.port),
           printf('never read, nor were %d more ports on these routes', count(DISTINCT s.node << 8 | s.port) - 1)
    FROM job_sweeps CROSS JOIN job_spell s JOIN job_node n USING (node)
    WHERE job_sweeps.n AND kind = 'used' AND NOT EXISTS (
        SELECT 1 FROM counted_port c WHERE c.node_guid = n.guid AND c.port = s.port)
    HAVING count(*)
)
SELECT level, kind, subject, detail FROM found JOIN levels USING (level)
ORDER BY rank, place, weight DESC, subject, detail;
