-- From the schema of 0.1.0. README.md has the rules.

-- While it is empty, stored times are read by the wall clock, as they were written.
CREATE TABLE clock (
    from_ms INTEGER PRIMARY KEY,     -- From this steady time on,
    offset_ms INTEGER NOT NULL,      -- a label is so much later,
    wall_offset_ms INTEGER NOT NULL, -- which shrinks by 9 ms in 10 until it is this.
    boot_id INTEGER NOT NULL         -- Of the host that had this wall clock.
) STRICT;

CREATE TABLE node_name (
    node INTEGER NOT NULL,
    guid TEXT,
    type TEXT,
    n_ports INTEGER NOT NULL,
    name TEXT NOT NULL,
    since INTEGER NOT NULL,
    PRIMARY KEY (node)
) STRICT;
CREATE TABLE node_name_past (
    node INTEGER, guid TEXT, type TEXT, n_ports INTEGER, name TEXT, since INTEGER,
    until INTEGER NOT NULL,
    PRIMARY KEY (node, until)
) STRICT, WITHOUT ROWID;

-- A row for each run of a node's rows that have one name. Where history has been pruned, the
-- earliest name that is left has to stand for the time before.
CREATE TEMP TABLE name_run AS
WITH version AS (
    SELECT node, guid, type, n_ports, coalesce(name, description) AS name, since, until FROM node_past
    UNION ALL
    SELECT node, guid, type, n_ports, coalesce(name, description), since, NULL FROM node),
marked AS (
    SELECT *, lag(name) OVER life AS name_before, last_value(until) OVER life AS gone
    FROM version
    WINDOW life AS (PARTITION BY node ORDER BY since
                    ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING))
SELECT node, guid, type, n_ports, name,
    iif(name_before IS NULL,
        min(since, ifnull((SELECT min(since) FROM pkey_claim WHERE node = m.node), since),
                   ifnull((SELECT min(since) FROM pkey_claim_past WHERE node = m.node), since)),
        since) AS since,
    coalesce(lead(since) OVER (PARTITION BY node ORDER BY since), gone) AS until
FROM marked m WHERE name IS NOT name_before;
INSERT INTO node_name SELECT node, guid, type, n_ports, name, since FROM name_run WHERE until IS NULL;
INSERT INTO node_name_past SELECT * FROM name_run WHERE until IS NOT NULL;
-- These keep the changes, and so their times, when other history goes.
INSERT INTO touch
SELECT until, 'node_name', node, guid, 0 FROM name_run WHERE until IN (SELECT id FROM change);
DROP TABLE name_run;

-- The order in which a port's P_Key indices became free. A claim's last change tells it.
ALTER TABLE pkey_claim ADD COLUMN raw_freed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE pkey_claim_past ADD COLUMN raw_freed INTEGER DEFAULT 0;
UPDATE pkey_claim SET raw_freed =
    iif(membership = 'none' OR both_idx >= 0 AND membership <> 'both', since, 0);
UPDATE pkey_claim_past SET raw_freed = raw_freed;

-- Commands.
ALTER TABLE change ADD COLUMN who TEXT;
ALTER TABLE change ADD COLUMN why TEXT;
UPDATE change SET who = who;
ALTER TABLE fabric_memo ADD COLUMN handed_to TEXT;
ALTER TABLE fabric_memo ADD COLUMN outdated_files BLOB;
UPDATE fabric_memo SET handed_to = handed_to;

-- A partition that a command has made, or one of the files' that a command has added to.
CREATE TABLE edited_partition (
    key_high INTEGER NOT NULL,
    key_low INTEGER NOT NULL,
    raw_value INTEGER NOT NULL,
    pkey INTEGER NOT NULL,
    raw_name BLOB NOT NULL,
    ipoib INTEGER NOT NULL,
    raw_has_sl INTEGER NOT NULL,
    raw_sl INTEGER NOT NULL,
    mtu INTEGER, -- Wire codes, as in the partitions file.
    rate INTEGER,
    goes_with_last_member INTEGER NOT NULL,
    -- Derived:
    name TEXT NOT NULL,
    sl INTEGER,
    since INTEGER NOT NULL,
    PRIMARY KEY (key_high, key_low)
) STRICT, WITHOUT ROWID;

CREATE TABLE edited_member (
    key_high INTEGER NOT NULL,
    key_low INTEGER NOT NULL,
    raw_value INTEGER NOT NULL,
    port_guid TEXT,
    pkey INTEGER NOT NULL,
    raw_membership INTEGER NOT NULL,
    raw_index0_rank INTEGER NOT NULL,
    -- Derived:
    membership TEXT,
    since INTEGER NOT NULL,
    PRIMARY KEY (key_high, key_low)
) STRICT, WITHOUT ROWID;

CREATE TABLE edited_hardware (
    key_high INTEGER NOT NULL,
    key_low INTEGER NOT NULL,
    raw_value INTEGER NOT NULL,
    guid TEXT, -- The node's.
    port INTEGER NOT NULL,
    raw_kind INTEGER NOT NULL,
    automatic INTEGER NOT NULL,
    raw_reason BLOB,
    -- Derived:
    kind TEXT,
    reason TEXT,
    since INTEGER NOT NULL,
    PRIMARY KEY (key_high, key_low)
) STRICT, WITHOUT ROWID;

CREATE TABLE imported_lid (
    key_high INTEGER NOT NULL,
    key_low INTEGER NOT NULL,
    raw_value INTEGER NOT NULL,
    guid TEXT,
    lid INTEGER NOT NULL,
    lmc INTEGER NOT NULL,
    PRIMARY KEY (key_high, key_low)
) STRICT, WITHOUT ROWID;

-- 0.1.0 kept no ServiceKey.
ALTER TABLE service ADD COLUMN raw_key_id INTEGER NOT NULL DEFAULT 0;
ALTER TABLE service_past ADD COLUMN raw_key_id INTEGER DEFAULT 0;
UPDATE service SET raw_key_id = raw_key_id;
UPDATE service_past SET raw_key_id = raw_key_id;

-- 0.1.0 stored a policy file whole, and quoted it in errors, even if it was an options file with keys.
CREATE TEMP TABLE hidden AS
SELECT * FROM (
    SELECT sha256 AS old_sha256, kind_number AS old_kind, text AS old_text,
           without_keys(text, kind_number) AS text
    FROM (SELECT sha256, kind_number FROM document UNION SELECT sha256, kind_number FROM document_past)
    JOIN document_text USING (sha256))
WHERE text <> old_text;
INSERT OR IGNORE INTO document_text SELECT sha256(text), text FROM hidden;
UPDATE document
SET sha256 = sha256(text), raw_error = without_keys(raw_error, kind_number),
    error = CAST(without_keys(error, kind_number) AS TEXT)
FROM hidden WHERE sha256 = old_sha256 AND kind_number = old_kind;
UPDATE document_past
SET sha256 = sha256(text), raw_error = without_keys(raw_error, kind_number),
    error = CAST(without_keys(error, kind_number) AS TEXT)
FROM hidden WHERE sha256 = old_sha256 AND kind_number = old_kind;
DELETE FROM document_text WHERE sha256 IN (SELECT old_sha256 FROM hidden) AND sha256 NOT IN (
    SELECT sha256 FROM document WHERE sha256 NOTNULL
    UNION SELECT sha256 FROM document_past WHERE sha256 NOTNULL);
DROP TABLE hidden;
