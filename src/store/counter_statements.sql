-- The statements of src/store/counters.

-- name: ports
SELECT * FROM counted_port ORDER BY id;

-- name: add_port
INSERT INTO counted_port VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?,
    ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?);

-- name: update_port
UPDATE counted_port SET (peer, read_at_ms, outcome, abilities, saturated, losses,
    link_settings, outage, booted_at_ms, symbol_errors, recoveries, link_downs, rcv_errors,
    remote_errors, relay_errors, xmit_discards, xmit_constraint, rcv_constraint, integrity_errors,
    overruns, vl15_dropped, qp1_dropped, xmit_wait, xmit_data, rcv_data, xmit_pkts, rcv_pkts,
    unicast_xmit, unicast_rcv, multicast_xmit, multicast_rcv)
= (?4, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
WHERE id = ?1;

-- name: last_port
SELECT max(id) FROM counted_port;

-- name: pull_back_sweeps
-- After the clock was set back, so that times still rise with ids.
UPDATE sweep SET at_ms = ?1, at = ?2 WHERE at > ?2;

-- name: add_sweep
INSERT INTO sweep (at_ms, at, ms, grain_ms, interval_ms, took_ms, ports, unread)
VALUES (?1, ?2, ifnull(?1 - (SELECT at_ms FROM sweep ORDER BY id DESC LIMIT 1), 0), 0, ?, ?, ?, ?);

-- name: add_rise
INSERT INTO rise VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?);

-- name: add_flow
INSERT INTO flow VALUES (?, ?, ?, ?, ?, ?, ?, ?);

-- name: decide
UPDATE rise SET excuse = ?2 WHERE port = ?1 AND excuse = 1;

-- name: run_to_fold
-- The oldest run of sweeps that share a period of ?1 ms which ended by ?2. The latest sweep stays.
SELECT min(id), max(id), sum(ms) FROM sweep
WHERE grain_ms < ?1 AND (at_ms - 1) / ?1 < ?2 / ?1 AND id < (SELECT max(id) FROM sweep)
GROUP BY (at_ms - 1) / ?1 ORDER BY 1 LIMIT 1;

-- name: scratch
CREATE TEMP TABLE folded_flow AS SELECT * FROM flow WHERE 0;
CREATE TEMP TABLE folded_rise AS SELECT * FROM rise WHERE 0;
CREATE TEMP TABLE problem (level, kind, subject, detail, PRIMARY KEY (kind, subject));

-- name: fold_flows
-- With a row whose amount is unknown, a sum is only a lower bound.
INSERT INTO folded_flow
SELECT ?2, port, sum(ms), CAST(total(xmit_words) AS INTEGER) + 0 * max(xmit_words),
       CAST(total(rcv_words) AS INTEGER) + 0 * max(rcv_words),
       CAST(total(xmit_wait) AS INTEGER) + 0 * max(xmit_wait), sum(waited_ms), max(at_least)
FROM flow WHERE sweep BETWEEN ?1 AND ?2 GROUP BY port ORDER BY port;

-- name: fold_rises
INSERT INTO folded_rise
SELECT ?2, port, peer, counter, CAST(total(increase) AS INTEGER), max(at_least), max(sum(ms), ?3),
       max(mbps), excuse
FROM rise WHERE sweep BETWEEN ?1 AND ?2 GROUP BY port, peer, counter, excuse;

-- name: drop_flows
DELETE FROM flow WHERE sweep BETWEEN ?1 AND ?2;

-- name: drop_rises
DELETE FROM rise WHERE sweep BETWEEN ?1 AND ?2;

-- name: drop_sweeps
DELETE FROM sweep WHERE id BETWEEN ?1 AND ?2;

-- name: keep_folded
INSERT INTO flow SELECT * FROM folded_flow;
INSERT INTO rise SELECT * FROM folded_rise;
DELETE FROM folded_flow;
DELETE FROM folded_rise;

-- name: mark_folded
UPDATE sweep SET ms = ?2, grain_ms = ?3 WHERE id = ?1;

-- name: oldest_flow
SELECT min(sweep) FROM flow;

-- name: oldest_sweep
SELECT min(id) FROM sweep;

-- name: last_sweep
SELECT max(id) FROM sweep;

-- name: put_problem
INSERT OR IGNORE INTO problem VALUES (?, ?, ?, ?);

-- name: note_changes
WITH standing AS MATERIALIZED (
    SELECT * FROM (SELECT event, level, kind, subject, detail, max(id) FROM alert
                   GROUP BY kind, subject)
    WHERE event = 'appeared'
)
INSERT INTO alert (at, event, level, kind, subject, detail, hook, attempts)
SELECT ?1, 'appeared', level, kind, subject, detail, 'waiting', 0 FROM (
    SELECT * FROM problem
    WHERE (kind, subject, level) NOT IN (SELECT kind, subject, level FROM standing)
    ORDER BY rowid)
UNION ALL
SELECT ?1, 'cleared', level, kind, subject, detail, 'waiting', 0 FROM standing s
WHERE NOT EXISTS (SELECT 1 FROM problem p WHERE p.kind = s.kind AND p.subject = s.subject);

-- name: forget_problems
DELETE FROM problem;

-- name: drop_old_alerts
-- All but the last ?1, and those that tell of a problem which still stands.
DELETE FROM alert WHERE id <= (SELECT max(id) FROM alert) - ?1 AND (event = 'cleared' OR EXISTS (
    SELECT 1 FROM alert later
    WHERE later.kind = alert.kind AND later.subject = alert.subject AND later.id > alert.id));

-- name: next_alert
SELECT id, json_object('id', id, 'at', at, 'event', event, 'level', level, 'kind', kind,
                       'subject', subject, 'detail', detail)
FROM alert a WHERE hook = 'waiting' AND id > ?1 AND NOT EXISTS (
    SELECT 1 FROM alert earlier INDEXED BY alert_by_problem
    WHERE earlier.kind = a.kind AND earlier.subject = a.subject AND earlier.id < a.id
        AND earlier.hook = 'waiting')
ORDER BY id LIMIT 1;

-- name: note_attempt
UPDATE alert SET attempts = attempts + 1,
    hook = CASE WHEN ?2 THEN 'done' WHEN attempts + 1 >= ?3 THEN 'failed' ELSE 'waiting' END
WHERE id = ?1;
