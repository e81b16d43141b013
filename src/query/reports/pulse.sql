-- One row that is quick to ask for, and differs whenever there is something new to see.
SELECT :as_of AS change,
       (SELECT at FROM changes WHERE id = :as_of) AS changed_at,
       (SELECT alive FROM daemon) AS daemon_alive,
       (SELECT role FROM daemon WHERE alive) AS role,
       (SELECT replication FROM daemon WHERE alive) AS replication,
       at AS counters_at,
       iif(at IS NULL AND trouble IS NULL, NULL, trouble IS NOT NULL) AS counters_stale,
       strftime('%Y-%m-%dT%H:%M:%fZ', to_ms / 1000.0, 'unixepoch') AS now
FROM counter_freshness;
