-- Health at a glance. Exits 0 if healthy, 1 on a warning, 2 if critical, 3 if unknown.
--
-- `daemon` has one row, or none under --at.
SELECT 'daemon' AS item,
       CASE WHEN role IS NULL THEN iif(alive, 'warning', 'unknown')
            WHEN NOT alive THEN 'critical'
            WHEN role IN ('master', 'standby', 'observer') THEN 'ok' ELSE 'warning' END AS level,
       CASE WHEN role IS NULL THEN iif(alive, 'starting', 'none has run on this copy')
            WHEN NOT alive THEN 'not running' || iif(role = 'stopped', '', '; it ended as ' || role)
            ELSE 'running as ' || role || ifnull(' on ' || guid, '') END AS value
FROM daemon
UNION ALL
SELECT 'master', iif(master_guid IS NULL, 'warning', 'ok'),
       ifnull(master_guid, 'none known')
       || ifnull((SELECT ' (' || name || ')' FROM known_ports WHERE port_guid = master_guid), '')
FROM (SELECT coalesce((SELECT master_guid FROM daemon WHERE alive),
                      (SELECT master_guid FROM subnet WHERE NOT EXISTS (
                           SELECT 1 FROM notes WHERE kind = 'masters'))) AS master_guid)
UNION ALL
SELECT 'subnet', iif(subnet_up, 'ok', 'warning'), iif(subnet_up, 'up', iif(EXISTS (SELECT 1 FROM notes WHERE kind = 'routing'),
                                'not up: it has no routes', 'being brought up'))
FROM daemon WHERE alive AND role = 'master'
UNION ALL
SELECT 'subnet', iif(subnet_up, 'ok', 'warning'),
       iif(subnet_up, 'observed: another SM manages it', 'not read yet')
FROM daemon WHERE alive AND role = 'observer'
UNION ALL
SELECT 'standby', iif(replication IN ('off', 'in step'), 'ok', 'warning'),
       iif(replication = 'off', 'no pair is configured'
           || iif(role = 'standby', ', so this copy does not follow the master', ''),
           printf('%s, lag %d', replication, lag) || ifnull(', partner ' || partner_guid, ''))
FROM daemon WHERE alive AND role <> 'observer'
UNION ALL
SELECT 'split', 'critical', 'the partner is master too: the fabric is split between the pair'
FROM daemon WHERE alive AND replication = 'two masters'
UNION ALL
SELECT 'own link', 'critical', iif(role = 'observer', 'down, or it wants an m_key: the database is not kept up',
                                   'down: this SM cannot reach the fabric')
FROM daemon WHERE alive AND own_link_down
UNION ALL
SELECT 'disk', 'critical', 'commits are failing: the database is behind the fabric'
FROM daemon WHERE alive AND disk_failing
UNION ALL
SELECT 'status', 'critical',
       iif(kind = 'stale', printf('stale for %d s: the daemon is stuck, or its disk is', detail),
           'the daemon cannot write it: is its disk full?') || '; the lines above may be out of date'
FROM file_troubles WHERE kind IN ('stale', 'unwritable')
UNION ALL
SELECT 'reader', 'warning',
       printf('an open transaction makes %s-wal grow; find it with `fuser %s`', detail, detail)
FROM file_troubles WHERE kind = 'log held'
UNION ALL
SELECT 'set aside', 'warning',
       detail || ' was renamed, and may hold history that is not here; move or remove it'
FROM file_troubles WHERE kind = 'set aside'
UNION ALL
SELECT 'clock', 'warning', 'this host''s clock ' || clock_trouble
FROM daemon WHERE alive AND clock_trouble <> ''
UNION ALL
SELECT 'policy', 'warning', 'this SM''s files differ from those in force: ' || policy_differs
FROM daemon WHERE alive AND policy_differs <> '';

SELECT 'nodes' AS item, 'ok' AS level,
       printf('switches %d, adapters %d, routers %d, missing %d',
              sum(present AND type = 'switch'), sum(present AND type = 'ca'),
              sum(present AND type = 'router'), sum(NOT present))
       || ifnull(', built-in adapters '
                 || nullif((SELECT count(*) FROM nodes WHERE built_into IS NOT NULL), 0), '') AS value
FROM known_nodes WHERE built_into IS NULL
UNION ALL
SELECT 'links', 'ok', count(*) || ' live' FROM (SELECT 1 FROM links LIMIT -1) -- See census.sql.
UNION ALL
SELECT 'routing', 'ok', routing_engine FROM subnet WHERE routing_engine <> ''
UNION ALL
SELECT 'partitions', 'ok', count(*) || '' FROM partitions
UNION ALL
SELECT 'multicast', 'ok', printf('groups %d, joins %d', count(*), sum(members))
       || ifnull((SELECT ', as far as the SA has told' FROM notes WHERE kind = 'groups_unknown'), '')
FROM mcast_groups
UNION ALL
SELECT 'counters', iif(trouble IS NULL AND NOT unread, 'ok', 'warning'),
       printf('%d of %d ports read at %s', ports - unread, ports, at)
       || ifnull(', congested ' || nullif((SELECT count(*) FROM congested_ports), 0), '')
FROM counter_freshness WHERE at IS NOT NULL
UNION ALL
SELECT 'last change', 'ok', printf('%d at %s: %s', id, at, cause) FROM changes WHERE id = :as_of;

SELECT replace(kind, '_', ' ') AS item, level,
       min(subject || ': ' || detail)
       || iif(count(*) > 1, printf(', and %d more in `smq problems`', count(*) - 1), '') AS value
FROM problems
WHERE level <> 'notice'
GROUP BY level, kind;
