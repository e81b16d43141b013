-- Hides from cable_verdicts and congested_ports what a port counted while its cable was not the job's.
-- A sweep counts if any of the time since the one before it does.
CREATE TEMP TABLE job_watch (port INTEGER, first_sweep INTEGER, last_sweep INTEGER, sends INTEGER);
INSERT INTO job_watch
SELECT c.id,
       iif(s.since = :from, 0, (SELECT id FROM counters.sweep
                                WHERE at > (SELECT began_at FROM main.change WHERE id = s.since)
                                ORDER BY at LIMIT 1)),
       ifnull(iif(s.until > :to, NULL, (SELECT id FROM counters.sweep
                                        WHERE at >= (SELECT at FROM main.change WHERE id = s.until)
                                        ORDER BY at LIMIT 1)), 1 << 62),
       sends
FROM job_spell s CROSS JOIN (SELECT 1 AS sends UNION ALL SELECT 0)
CROSS JOIN job_node n ON n.node = iif(sends, s.node, peer_node)
CROSS JOIN counted_port c ON c.node_guid = n.guid AND c.port = iif(sends, s.port, peer_port)
WHERE kind = 'used';
CREATE INDEX temp.job_watch_by_port ON job_watch (port, first_sweep, last_sweep, sends);

CREATE TEMP VIEW rise AS
SELECT * FROM counters.rise r WHERE EXISTS (
    SELECT 1 FROM job_watch w WHERE w.port = r.port AND r.sweep BETWEEN first_sweep AND last_sweep);
CREATE TEMP VIEW flow AS
SELECT * FROM counters.flow f WHERE EXISTS (
    SELECT 1 FROM job_watch w
    WHERE w.port = f.port AND f.sweep BETWEEN first_sweep AND last_sweep AND sends);
