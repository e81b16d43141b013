CREATE TEMP TABLE job_port (
    node INTEGER, port INTEGER, host INTEGER, since INTEGER, until INTEGER,
    was_there INTEGER, first_lid INTEGER, last_lid INTEGER,
    PRIMARY KEY (node, port)
) WITHOUT ROWID;

INSERT INTO job_port
SELECT node, p.port, min(host), min(a.since), max(a.until), max(present), min(nullif(lid, 0)),
       max(lid + (1 << lmc) - 1)
FROM (SELECT node, port, present, lid, lmc FROM main.port
      WHERE node IN (SELECT node FROM job_adapter) AND guid IS NOT NULL AND since <= :to
      UNION ALL
      SELECT node, port, present, lid, lmc FROM main.port_past
      WHERE node IN (SELECT node FROM job_adapter) AND guid IS NOT NULL
          AND since <= :to AND until > :from) p
JOIN job_adapter a USING (node) WHERE a.port IN (-1, p.port)
GROUP BY node, p.port;

-- An adapter that was gone throughout, and whose name another one had, had been replaced.
DELETE FROM job_port
WHERE node NOT IN (SELECT node FROM job_port WHERE was_there)
    AND (SELECT name FROM job_node n WHERE n.node = job_port.node)
        IN (SELECT name FROM job_port JOIN job_node USING (node) WHERE was_there);

SELECT node, port, dense_rank() OVER (ORDER BY host) - 1 AS nth, since, until FROM job_port
ORDER BY nth, node, port;
