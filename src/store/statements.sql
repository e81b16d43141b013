-- The store's statements. Those that write a table's rows are made from columns.c.
-- OR FAIL spares SQLite a journal for each statement: any failure undoes the whole transaction.

-- name: begin
BEGIN IMMEDIATE;

-- name: commit
COMMIT;

-- name: ledger
SELECT lineage, ifnull(term, 0), ifnull(term_id, 0), sequence, old_copy,
       ifnull(change.id, 0), ifnull(history_bytes, 0)
FROM identity
LEFT JOIN (SELECT term, term_id FROM term ORDER BY term DESC LIMIT 1)
LEFT JOIN (SELECT id, history_bytes FROM change ORDER BY id DESC LIMIT 1) change;

-- name: lft_top
SELECT lft_top FROM fabric;

-- name: set_identity
UPDATE OR FAIL identity SET lineage = ?, sequence = ?, old_copy = ?;

-- name: mark_as_backup
-- It always writes, so that the whole file is synced.
REPLACE INTO identity SELECT id, lineage, sequence, 1 FROM identity;

-- name: add_term
INSERT INTO term (term, term_id, first_sequence, sm_guid) VALUES (?, ?, ?, ?);

-- name: end_of_term
-- The last transaction of a term that we have been through; no row for any other.
SELECT coalesce((SELECT first_sequence - 1 FROM term WHERE term > ?1 ORDER BY term LIMIT 1),
                (SELECT sequence FROM identity))
WHERE ?1 = 0 OR EXISTS (SELECT 1 FROM term WHERE term = ?1 AND term_id = ?2);

-- name: put_change
INSERT OR FAIL INTO change (id, term, at, began_at, sm_guid, cause, history_bytes, who, why)
VALUES (?1, ?2, ?3, ?3, ?4, ?5, ?6, ?7, ?8)
ON CONFLICT DO UPDATE SET at = ?3, cause = ?5, history_bytes = ?6;

-- name: touch
INSERT OR FAIL INTO touch (change, source, node, node_guid, added) VALUES (?, ?, ?, ?, ?)
ON CONFLICT DO UPDATE SET added = 1 WHERE excluded.added AND NOT added;

-- name: add_document_text
INSERT OR IGNORE INTO document_text (sha256, text) VALUES (?, ?);

-- name: document_text
SELECT text FROM document_text WHERE sha256 = ?;

-- name: service_key_ids
SELECT raw_key_id FROM service WHERE has_service_key;

-- name: count_up_to
INSERT INTO number
WITH RECURSIVE up (n) AS (
    SELECT max(n) + 1 FROM number UNION ALL SELECT n + 1 FROM up WHERE n < ?1)
SELECT n FROM up WHERE n <= ?1;

-- name: count_objects
SELECT count(*) FROM sqlite_schema;

-- name: tables_with_history
SELECT t.name FROM sqlite_schema t
WHERE t.type = 'table' AND t.name NOT GLOB '*_past'
    AND EXISTS (SELECT 1 FROM pragma_table_info(t.name, 'main') WHERE name = 'since')
ORDER BY t.name;

-- name: columns_of_table
SELECT name, type, pk FROM pragma_table_info(?, 'main') ORDER BY pk = 0, pk, cid;

-- name: drop_views_and_triggers
SELECT printf('DROP %s "%w"', type, name) FROM sqlite_schema WHERE type IN ('view', 'trigger')
UNION ALL SELECT 'DELETE FROM explanation';

-- name: past_has_grown
SELECT name <> 'until' FROM pragma_table_info(? || '_past', 'main') ORDER BY cid DESC LIMIT 1;

-- name: put_past_by
CREATE TABLE past_put_by AS SELECT * FROM {table}_past;
DROP TABLE {table}_past;

-- name: put_past_back
INSERT INTO {table}_past ({all|$|, }, until) SELECT {all|$|, }, until FROM past_put_by;
DROP TABLE past_put_by;

-- name: drop_stand_ins
SELECT printf('DROP VIEW temp."%w"', name) FROM sqlite_temp_schema
WHERE type = 'view' AND name IN (SELECT name FROM main.sqlite_schema);

-- name: explain
INSERT INTO explanation (view, position, name, meaning) VALUES (?, ?, ?, ?);

-- name: unknown_kinds
SELECT 'kind of note', raw_kind, kind FROM note WHERE raw_kind NOT BETWEEN 0 AND ?1 - 1
UNION ALL
SELECT 'kind of policy', kind_number, kind FROM document WHERE kind_number NOT BETWEEN 0 AND ?2 - 1;

-- name: is_sound
-- Later releases of SQLite take an argument of this function for a table's name.
SELECT quick_check = 'ok' FROM pragma_quick_check LIMIT 1;

-- name: last_change
SELECT max(id) FROM main.change;

-- name: change_at
SELECT id FROM main.change WHERE at <= ? ORDER BY id DESC LIMIT 1;

-- name: last_change_at_ms
SELECT CAST(round((julianday(at) - 2440587.5) * 86400000) AS INTEGER)
FROM change ORDER BY id DESC LIMIT 1;

-- name: clock_span
SELECT from_ms, offset_ms, wall_offset_ms, boot_id FROM clock
WHERE from_ms <= ? ORDER BY from_ms DESC LIMIT 1;

-- name: put_clock_span
REPLACE INTO clock (from_ms, offset_ms, wall_offset_ms, boot_id) VALUES (?, ?, ?, ?);

-- name: remove_clock_span
DELETE FROM clock WHERE from_ms = ?;

-- name: relabel_changes
-- Moves the labels from ?1 on by ?2 ms.
UPDATE change
SET at = strftime('%Y-%m-%dT%H:%M:%fZ', at, printf('%.3f seconds', ?2 / 1000.0)),
    began_at = iif(began_at < ?1, began_at,
                   strftime('%Y-%m-%dT%H:%M:%fZ', began_at, printf('%.3f seconds', ?2 / 1000.0)))
WHERE at >= ?1;

-- name: time_of_change
SELECT at FROM main.change WHERE id = ?;

-- name: cause_of_change
SELECT cause FROM main.change WHERE id = ?;

-- name: later_policy_change
-- The last change after ?1 to a row that ?1 wrote or removed, or else to one of those partitions.
WITH version (source, high, low, pkey, since, until) AS NOT MATERIALIZED (
    SELECT 'd', 0, kind_number, NULL, since, NULL FROM main.document WHERE in_force
    UNION ALL SELECT 'd', 0, kind_number, NULL, since, until FROM main.document_past WHERE in_force
    UNION ALL
    SELECT 'p', key_high, key_low, pkey, since, NULL FROM main.edited_partition
    UNION ALL SELECT 'p', key_high, key_low, pkey, since, until FROM main.edited_partition_past
    UNION ALL
    SELECT 'm', key_high, key_low, pkey, since, NULL FROM main.edited_member
    UNION ALL SELECT 'm', key_high, key_low, pkey, since, until FROM main.edited_member_past
    UNION ALL
    SELECT 'h', key_high, key_low, NULL, since, NULL FROM main.edited_hardware
    UNION ALL SELECT 'h', key_high, key_low, NULL, since, until FROM main.edited_hardware_past),
touched AS MATERIALIZED (SELECT * FROM version WHERE since = ?1 OR until = ?1),
later AS MATERIALIZED (
    SELECT *, ifnull(until, since) AS change FROM version WHERE ifnull(until, since) > ?1)
SELECT coalesce(
    (SELECT max(change) FROM later WHERE (source, high, low) IN (SELECT source, high, low FROM touched)),
    (SELECT max(change) FROM later WHERE pkey IN (SELECT pkey FROM touched)), 0);

-- name: remade_partition
-- Of the keys whose members ?1 changed, one whose partition has since been removed and made again, and
-- has a member that it did not have then; and the change that made it again.
WITH touched AS MATERIALIZED (
    SELECT pkey FROM main.edited_member WHERE since = ?1
    UNION SELECT pkey FROM main.edited_member_past WHERE since = ?1 OR until = ?1),
version AS MATERIALIZED (
    SELECT pkey, since, NULL AS until FROM main.edited_partition WHERE pkey IN touched
    UNION ALL SELECT pkey, since, until FROM main.edited_partition_past WHERE pkey IN touched),
stranger AS MATERIALIZED (
    SELECT pkey, port_guid FROM main.edited_member WHERE pkey IN touched AND since > ?1
    EXCEPT SELECT pkey, port_guid FROM main.edited_member_past
    WHERE pkey IN touched AND since <= ?1 AND until >= ?1)
SELECT pkey, since FROM version
WHERE since > ?1 AND pkey IN (SELECT pkey FROM stranger)
    AND (pkey, since) NOT IN (SELECT pkey, until FROM version WHERE until IS NOT NULL)
ORDER BY since DESC LIMIT 1;

-- name: has_later_past
SELECT 1 FROM main.{table}_past WHERE until > {change} LIMIT 1;

-- name: pruned_to
SELECT pruned_to FROM horizon WHERE audit = ?;

-- name: swept_to
SELECT swept_to FROM horizon WHERE audit = ?;

-- name: next_horizon
-- Of the next few changes after ?1, the last before one that is to be kept: as it is no older than
-- ?2, and the history before it ends above ?3 bytes. The latest change may still grow, and stays.
WITH next AS (
    SELECT id, at, lag(history_bytes, 1, (SELECT history_bytes FROM change WHERE id = ?1))
        OVER (ORDER BY id) AS bytes_before
    FROM (SELECT * FROM change WHERE id > ?1 ORDER BY id LIMIT 200))
SELECT ifnull(min(id) FILTER (WHERE (at < ?2) IS NOT TRUE AND ifnull(bytes_before, 0) >= ?3),
              max(id)) - 1
FROM next;

-- name: set_horizon
UPDATE horizon SET pruned_to = ?2, swept_to = ?3 WHERE audit = ?1;

-- name: sweep_touches
DELETE FROM touch WHERE (change, source, node) IN (
    SELECT change, source, node FROM change c CROSS JOIN touch ON change = c.id AND source = ?3
    WHERE c.id > ?1 AND c.id <= ?2 LIMIT ?4);

-- name: sweep_past
DELETE FROM {table}_past WHERE ({key|$|, }, until) IN (
    SELECT {key|$|, }, until FROM {table}_past WHERE until <= ?1 LIMIT ?2);

-- name: sweep_changes
-- A change stays while any of its history does, and so does the oldest that can be asked for. Those
-- around a gap stay for good, as the audit trail has the same gap.
DELETE FROM change
WHERE id >= ?1 AND id <= ?2 AND id < (SELECT pruned_to FROM horizon WHERE NOT audit)
    AND NOT EXISTS (SELECT 1 FROM touch WHERE change = id)
    AND NOT EXISTS (SELECT 1 FROM gaps WHERE change IN (id - 1, id, id + 1));

-- name: sweep_texts
DELETE FROM document_text WHERE sha256 NOT IN (
    SELECT sha256 FROM document WHERE sha256 NOTNULL
    UNION SELECT sha256 FROM document_past WHERE sha256 NOTNULL);

-- name: key_columns
SELECT name FROM pragma_table_info(?1) WHERE pk ORDER BY cid;
