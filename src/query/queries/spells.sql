-- What `members` and `peers` share: membership_history, cut where a node was renamed.

-- A host has no name of its own for a moment at each boot, which is no renaming. Before the names
-- that are still kept, a node's is not known.
CREATE TEMP TABLE name_span AS
WITH smoothed AS (
    SELECT node_guid, type, since, until, lag(until) OVER life AS until_before,
           iif(name = node_guid AND lag(name) OVER life = lead(name) OVER life,
               lag(name) OVER life, name) AS name
    FROM name_history WINDOW life AS (PARTITION BY node_guid ORDER BY since)
),
marked AS (
    SELECT *, since IS NOT until_before OR name IS NOT lag(name) OVER life AS begins
    FROM smoothed WINDOW life AS (PARTITION BY node_guid ORDER BY since)
)
SELECT node_guid, type, name, min(since) AS since, max(ifnull(until, 1 << 62)) AS until
FROM (SELECT *, sum(begins) OVER (PARTITION BY node_guid ORDER BY since) AS run FROM marked)
GROUP BY node_guid, run;
INSERT INTO name_span SELECT node_guid, type, NULL, 0, min(since) FROM name_span GROUP BY node_guid;
CREATE INDEX temp.name_span_by_node ON name_span (node_guid, until);

CREATE TEMP TABLE load_text (change INTEGER PRIMARY KEY, text TEXT, is_command INTEGER);
INSERT INTO load_text
SELECT change, printf('%s (%.12s) loaded %s by uid %s', ifnull(path, 'no file'), sha256, loaded_at,
                      ifnull(loaded_by_uid, 'unknown')), 0
FROM policy_loads WHERE kind = 'partitions' AND accepted;
INSERT OR IGNORE INTO load_text
SELECT id, printf('command from %s: %s', who, cause), 1 FROM changes WHERE who NOTNULL;

CREATE TEMP TABLE edit_span (
    pkey INTEGER, port_guid TEXT, membership TEXT, since INTEGER, until INTEGER,
    PRIMARY KEY (pkey, port_guid, membership, since)
) WITHOUT ROWID;
INSERT INTO edit_span
SELECT pkey, port_guid, membership, since, 1 << 62 FROM edited_member
UNION ALL SELECT pkey, port_guid, membership, since, until FROM edited_member_past;

-- `until` is 1 << 62 while it lasts. A port that was away follows a command only when it is back.
CREATE TEMP VIEW spells AS
SELECT n.name AS node, m.node_guid, m.port, m.port_guid, m.name, m.pkey, m.membership, m.idx,
       max(m.since, ifnull(n.since, 0)) AS since,
       min(ifnull(m.until, 1 << 62), ifnull(n.until, 1 << 62)) AS until,
       m.until AS spell_until, n.type, m.load_change AS load_in_force,
       (SELECT since FROM edit_span e
        WHERE (e.pkey, e.port_guid, e.membership) = (m.pkey, m.port_guid, m.membership)
            AND e.since <= m.since AND e.until > m.since) AS granting_command,
       (SELECT nullif(max(iif(e.until > m.until, 1 << 62, e.until)), 1 << 62) FROM edit_span e
        WHERE (e.pkey, e.port_guid, e.membership) = (m.pkey, m.port_guid, m.membership)
            AND e.since <= m.until AND e.until > m.since) AS revoking_command
FROM membership_history m
LEFT JOIN name_span n
    ON n.node_guid = m.node_guid AND n.until > m.since AND n.since < ifnull(m.until, 1 << 62);
