INSERT OR IGNORE INTO job_adapter
SELECT node, :port, :host, min(since), max(until) FROM every_name WHERE guid = :guid GROUP BY node;
