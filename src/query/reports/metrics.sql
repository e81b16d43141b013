-- Figures in Prometheus's text format.
-- usage: metrics [SUBNET]
-- output: lines
WITH
-- A host with several subnets has a database for each, named by a port's GUID.
subnet_label (label) AS (
    SELECT 'subnet="' || replace(replace(coalesce(:subnet, iif(
        '/' || lower(:db_file) GLOB '*/0x' || replace(hex(zeroblob(16)), '00', '[0-9a-f]') || '.db',
        lower(substr(:db_file, -21, 18)), NULL)), '\', '\\'), '"', '\"') || '"'
),
families (name, type, help) AS (VALUES
    ('daemon_up', 'gauge', 'Whether a daemon holds this database.'),
    ('master', 'gauge', 'Whether that daemon is the master.'),
    ('subnet_up', 'gauge', 'Whether it has brought the subnet up.'),
    ('disk_failing', 'gauge', 'Whether its commits are failing.'),
    ('status_current', 'gauge', 'Whether what it says of itself is up to date.'),
    ('files_set_aside', 'gauge', 'Databases that were renamed as damaged or replaced, and are still there.'),
    ('standby_in_step', 'gauge', 'Whether the standby of a pair has every commit.'),
    ('standby_lag_commits', 'gauge', 'Commits that the standby lacks.'),
    ('nodes', 'gauge', 'Nodes in the fabric. A service is an adapter built into a switch.'),
    ('missing_nodes', 'gauge', 'Nodes that are remembered but cannot be reached.'),
    ('ports', 'gauge', 'Ports by state.'),
    ('cables', 'gauge', 'Cables by state.'),
    ('cable_losses', 'gauge', 'Times that the remembered cables have been lost.'),
    ('partition_members', 'gauge', 'End ports in each partition.'),
    ('multicast_groups', 'gauge', 'Multicast groups.'),
    ('multicast_joins', 'gauge', 'Members of all multicast groups.'),
    ('cc_unavailable_ports', 'gauge', 'Ports that get no congestion control settings.'),
    ('problems', 'gauge', 'Rows of smq problems.'),
    ('problems_by_kind', 'gauge', 'The same, by kind.'),
    ('counters_stale', 'gauge', 'Whether the port counters are old, or cannot be read.'),
    ('counters_unread_ports', 'gauge', 'Ports that did not give their counters in the last sweep.'),
    ('counters_timestamp_seconds', 'gauge', 'When the port counters were last read.'),
    ('changes_total', 'counter', 'Changes to the subnet.'),
    ('last_change_timestamp_seconds', 'gauge', 'When the last change was made.')
),
node_counts AS MATERIALIZED (
    SELECT iif(built_into IS NULL, type, 'service') AS type,
           sum(present) AS present, sum(NOT present) AS missing
    FROM known_nodes GROUP BY 1
),
cable_counts AS MATERIALIZED (
    SELECT state, count(*) AS n, sum(losses) AS losses FROM cables GROUP BY state
),
samples (name, labels, value) AS MATERIALIZED (
    SELECT 'daemon_up', '', alive FROM daemon
    UNION ALL SELECT 'master', '', alive AND role IS 'master' FROM daemon
    UNION ALL SELECT 'subnet_up', '', alive AND subnet_up IS 1 FROM daemon
    UNION ALL SELECT 'disk_failing', '', alive AND disk_failing IS 1
              OR EXISTS (SELECT 1 FROM file_troubles WHERE kind = 'unwritable') FROM daemon
    UNION ALL SELECT 'status_current', '', alive AND NOT EXISTS
              (SELECT 1 FROM file_troubles WHERE kind IN ('stale', 'unwritable')) FROM daemon
    UNION ALL SELECT 'files_set_aside', '',
              (SELECT count(*) FROM file_troubles WHERE kind = 'set aside') FROM daemon
    UNION ALL SELECT 'standby_in_step', '', replication = 'in step'
              FROM daemon WHERE alive AND replication <> 'off'
    UNION ALL SELECT 'standby_lag_commits', '', lag FROM daemon WHERE alive AND replication <> 'off'
    UNION ALL SELECT 'nodes', printf('{type="%s"}', type), present FROM node_counts
    UNION ALL SELECT 'missing_nodes', printf('{type="%s"}', type), missing FROM node_counts
    UNION ALL SELECT 'ports', printf('{state="%s"}', state), count(*) FROM ports GROUP BY state
    UNION ALL SELECT 'cables', printf('{state="%s"}', column1),
                     ifnull((SELECT n FROM cable_counts WHERE state = column1), 0)
              FROM (VALUES ('live'), ('dead'), ('drained'), ('damped'))
    UNION ALL SELECT 'cable_losses', '', ifnull(sum(losses), 0) FROM cable_counts
    UNION ALL SELECT 'partition_members',
                     printf('{name="%s",pkey="0x%04x"}',
                            replace(replace(name, '\', '\\'), '"', '\"'), pkey), count(*)
              FROM partition_members GROUP BY pkey
    UNION ALL SELECT 'multicast_groups', '', count(*) FROM mcast_groups
    UNION ALL SELECT 'multicast_joins', '', ifnull(sum(members), 0) FROM mcast_groups
    UNION ALL SELECT 'cc_unavailable_ports', '', count(*) FROM cc_ports WHERE unavailable
    UNION ALL SELECT 'problems', printf('{level="%s"}', column1),
                     (SELECT count(*) FROM problems WHERE level = column1)
              FROM (VALUES ('critical'), ('warning'), ('notice'))
    UNION ALL SELECT 'problems_by_kind', printf('{kind="%s",level="%s"}', kind, level), count(*)
              FROM problems GROUP BY kind, level
    UNION ALL SELECT 'counters_stale', '', trouble IS NOT NULL
              FROM counter_freshness WHERE at IS NOT NULL OR trouble IS NOT NULL
    UNION ALL SELECT 'counters_unread_ports', '', unread FROM counter_freshness WHERE at IS NOT NULL
    UNION ALL SELECT 'counters_timestamp_seconds', '', end_ms / 1000
              FROM counter_freshness WHERE at IS NOT NULL
    UNION ALL SELECT 'changes_total', '', :as_of
    UNION ALL SELECT 'last_change_timestamp_seconds', '', unixepoch(at) FROM changes WHERE id = :as_of
)
SELECT line FROM (
    SELECT name, 1 AS part, printf('# HELP sqlsm_%s %s', name, help) AS line FROM families
    UNION ALL SELECT name, 2, printf('# TYPE sqlsm_%s %s', name, type) FROM families
    UNION ALL SELECT name, 3, printf('sqlsm_%s%s %d', name, CASE
        WHEN label IS NULL THEN labels WHEN labels = '' THEN '{' || label || '}'
        ELSE substr(labels, 1, length(labels) - 1) || ',' || label || '}' END, value)
    FROM samples, subnet_label
)
WHERE name IN (SELECT name FROM samples)
ORDER BY name, part, line;
