-- `history`, in words, over the _edit and _diff views of past.sql. A filter by constants on change,
-- at or node_guid reaches every arm, so that a query costs what it returns.
--
-- The lines about table T are the view T_lines, wire_diff aside. src/query/lines.c lists them,
-- to open only those of the tables that a change touched.

-- The fields of wire_field that differ between two versions of a blob.
CREATE VIEW wire_diff AS
SELECT change, at, cause, object, node_guid, key || f.name AS key,
    iif(width > 16,
        '0x' || lower(substr(hex(substr(old_data, bit / 8 + 1)) || hex(zeroblob(32)), 1, width / 4)),
        (256 * instr(o.bytes, substr(old_data, bit / 8 + 1, 1)) - 257
            + instr(o.bytes, substr(old_data, bit / 8 + 2, 1)))
        >> (16 - bit % 8 - width) & ((1 << width) - 1)) AS old,
    iif(width > 16,
        '0x' || lower(substr(hex(substr(new_data, bit / 8 + 1)) || hex(zeroblob(32)), 1, width / 4)),
        (256 * instr(o.bytes, substr(new_data, bit / 8 + 1, 1)) - 257
            + instr(o.bytes, substr(new_data, bit / 8 + 2, 1)))
        >> (16 - bit % 8 - width) & ((1 << width) - 1)) AS new
FROM (
    SELECT change, at, cause, 'ports' AS object, node_guid, 'port ' || port || ' ' AS key,
        'port' AS attribute, old_raw_info AS old_data, new_raw_info AS new_data
    FROM port_edit WHERE old_raw_info <> new_raw_info
    UNION ALL
    SELECT change, at, cause, 'nodes', node_guid, '', 'switch', old_raw_switch_info,
        new_raw_switch_info
    FROM node_edit WHERE old_raw_switch_info <> new_raw_switch_info
    UNION ALL
    SELECT change, at, cause, 'cc_settings', node_guid, 'port ' || port || ' ',
        iif(port = 0, 'switch cc', 'adapter cc'), old_data, new_data
    FROM cc_table_edit
) e CROSS JOIN octets o CROSS JOIN wire_field f USING (attribute)
-- Comparing the field's bytes first spares working out its value.
WHERE substr(old_data, bit / 8 + 1, (width + 14) / 8) IS NOT substr(new_data, bit / 8 + 1, (width + 14) / 8)
    AND coalesce(old, 0) <> coalesce(new, 0);

CREATE VIEW fabric_lines (change, at, cause, object, node_guid, key, old, new) AS
SELECT change, at, cause, 'subnet', node_guid, field, old, new FROM fabric_diff;

CREATE VIEW node_lines (change, at, cause, object, node_guid, key, old, new) AS
SELECT change, at, cause, 'nodes', node_guid, field, old, new FROM node_diff;

CREATE VIEW port_lines (change, at, cause, object, node_guid, key, old, new) AS
SELECT change, at, cause,
    CASE WHEN field GLOB 'cable_*' THEN 'cables' WHEN field GLOB 'cc_*' THEN 'cc_ports' ELSE 'ports' END,
    node_guid, 'port ' || port || ' ' || replace(replace(field, 'cable_', ''), 'cc_', ''),
    iif(is_time, WALL_TIME(old), old), iif(is_time, WALL_TIME(new), new)
FROM (SELECT *, field IN ('away_since', 'cable_damped_until', 'cable_lost_at', 'cc_flagged_at')
                AS is_time FROM port_diff)
UNION ALL
SELECT change, at, cause, 'links', node_guid, 'port ' || port,
    iif(old_raw_live, old_cable_peer_guid || '/' || old_raw_peer_port, NULL) AS old,
    iif(new_raw_live, new_cable_peer_guid || '/' || new_raw_peer_port, NULL) AS new
FROM port_edit WHERE old IS NOT new;

CREATE VIEW lft_block_lines (change, at, cause, object, node_guid, key, old, new) AS
SELECT change, at, cause, 'routes', node_guid, 'lid ' || (64 * block + s.n),
    'port ' || nullif(instr(o.bytes, substr(old_data, s.n + 1, 1)) - 1, 255),
    'port ' || nullif(instr(o.bytes, substr(new_data, s.n + 1, 1)) - 1, 255)
FROM lft_block_edit CROSS JOIN octets o CROSS JOIN number s ON s.n < 64
WHERE coalesce(substr(old_data, s.n + 1, 1), x'ff') <> coalesce(substr(new_data, s.n + 1, 1), x'ff');

CREATE VIEW mft_block_lines (change, at, cause, object, node_guid, key, old, new) AS
SELECT change, at, cause, 'mft', node_guid,
    printf('mlid 0x%04x port %d', coalesce(new_first_mlid, old_first_mlid) + byte.n / 2,
           coalesce(new_first_port, old_first_port) + 8 * (1 - byte.n % 2) + bit.n),
    iif((instr(o.bytes, substr(old_data, byte.n + 1, 1)) - 1) >> bit.n & 1, 'forwards', NULL) AS old,
    iif((instr(o.bytes, substr(new_data, byte.n + 1, 1)) - 1) >> bit.n & 1, 'forwards', NULL) AS new
FROM mft_block_edit CROSS JOIN octets o
CROSS JOIN number byte ON byte.n < max(ifnull(length(old_data), 0), ifnull(length(new_data), 0))
    AND substr(old_data, byte.n + 1, 1) IS NOT substr(new_data, byte.n + 1, 1)
CROSS JOIN number bit ON bit.n < 8
WHERE old IS NOT new;

CREATE VIEW pkey_table_lines (change, at, cause, object, node_guid, key, old, new) AS
SELECT change, at, cause, 'pkeys', node_guid, printf('port %d index %d', port, s.n),
    '0x' || lower(nullif(nullif(hex(substr(old_data, 2 * s.n + 1, 2)), ''), '0000')) AS old,
    '0x' || lower(nullif(nullif(hex(substr(new_data, 2 * s.n + 1, 2)), ''), '0000')) AS new
FROM pkey_table_edit
CROSS JOIN number s ON s.n < max(ifnull(length(old_data), 0), ifnull(length(new_data), 0)) / 2
WHERE old IS NOT new;

CREATE VIEW sl2vl_table_lines (change, at, cause, object, node_guid, key, old, new) AS
-- One line for all input ports, if they were alike and still are. A digit is an SL's VL.
SELECT change, at, cause, 'sl2vl', node_guid,
    iif(alike, printf('out port %d', port), printf('in port %d out port %d', s.n, port)),
    iif(alike OR substr(old_known, s.n + 1, 1) = '1',
        'vls ' || nullif(lower(hex(substr(old_data, 8 * s.n % length(old_data) + 1, 8))), ''),
        NULL) AS old,
    iif(alike OR substr(new_known, s.n + 1, 1) = '1',
        'vls ' || nullif(lower(hex(substr(new_data, 8 * s.n % length(new_data) + 1, 8))), ''),
        NULL) AS new
FROM (SELECT *, max(ifnull(length(old_data), 0), ifnull(length(new_data), 0)) = 8
                AND old_data IS NOT new_data AS alike FROM sl2vl_table_edit)
CROSS JOIN number s
    ON s.n < iif(alike, 1, max(ifnull(length(old_known), 0), ifnull(length(new_known), 0)))
WHERE old IS NOT new;

CREATE VIEW vlarb_table_lines (change, at, cause, object, node_guid, key, old, new) AS
SELECT change, at, cause, 'vlarb', node_guid,
    printf('port %d %s %d', port, iif(s.n < 64, 'low', 'high'), s.n % 64),
    'vl ' || ((instr(o.bytes, substr(old_data, 2 * s.n + 1, 1)) - 1) & 15) || ' weight '
        || nullif(instr(o.bytes, substr(old_data, 2 * s.n + 2, 1)) - 1, 0) AS old,
    'vl ' || ((instr(o.bytes, substr(new_data, 2 * s.n + 1, 1)) - 1) & 15) || ' weight '
        || nullif(instr(o.bytes, substr(new_data, 2 * s.n + 2, 1)) - 1, 0) AS new
FROM vlarb_table_edit CROSS JOIN octets o
CROSS JOIN number s ON s.n < max(ifnull(length(old_data), 0), ifnull(length(new_data), 0)) / 2
WHERE old IS NOT new;

CREATE VIEW guid_table_lines (change, at, cause, object, node_guid, key, old, new) AS
SELECT change, at, cause, 'ports', node_guid, printf('port %d GUIDInfo %d', port, s.n),
    nullif('0x' || lower(substr(hex(substr(old_data, 8 * s.n + 1, 8)) || '0000000000000000', 1, 16)),
           '0x0000000000000000') AS old,
    nullif('0x' || lower(substr(hex(substr(new_data, 8 * s.n + 1, 8)) || '0000000000000000', 1, 16)),
           '0x0000000000000000') AS new
FROM guid_table_edit
CROSS JOIN number s ON s.n < (max(ifnull(length(old_data), 0), ifnull(length(new_data), 0)) + 7) / 8
WHERE old IS NOT new;

CREATE VIEW cc_table_lines (change, at, cause, object, node_guid, key, old, new) AS
-- Settings that are all zero, as they are by default, differ from none in nothing but this.
SELECT change, at, cause, 'cc_settings', node_guid,
    printf('port %d %s', port, iif(s.n = 0, 'settings', 'table block ' || (s.n - 1))),
    iif(substr(old_known, s.n + 1, 1) = '1', 'confirmed', NULL) AS old,
    iif(substr(new_known, s.n + 1, 1) = '1', 'confirmed', NULL) AS new
FROM cc_table_edit
CROSS JOIN number s ON s.n < max(ifnull(length(old_known), 0), ifnull(length(new_known), 0))
WHERE old IS NOT new
UNION ALL
-- The limit opens the second block of 132 bytes, and fits in its low byte.
SELECT change, at, cause, 'cc_settings', node_guid, printf('port %d CCTI_Limit', port),
    iif(substr(old_known, 2, 1) = '1',
        ifnull(instr(o.bytes, substr(old_data, 134, 1)) - 1, 0), NULL) AS old,
    iif(substr(new_known, 2, 1) = '1',
        ifnull(instr(o.bytes, substr(new_data, 134, 1)) - 1, 0), NULL) AS new
FROM cc_table_edit CROSS JOIN octets o
WHERE coalesce(old, 0) <> coalesce(new, 0);

CREATE VIEW document_lines (change, at, cause, object, node_guid, key, old, new) AS
SELECT change, at, cause, iif(in_force, 'policy', 'policy_loads'), node_guid,
    coalesce(new_kind, old_kind),
    coalesce(old_path, old_kind) || ifnull(' (' || substr(old_sha256, 1, 12) || ')', ' (no file)')
        || ifnull(' read ' || old_loaded_at, '') || ' by uid ' || old_loaded_by_uid
        || ifnull(', refused: ' || old_error, ''),
    coalesce(new_path, new_kind) || ifnull(' (' || substr(new_sha256, 1, 12) || ')', ' (no file)')
        || ifnull(' read ' || new_loaded_at, '') || ' by uid ' || new_loaded_by_uid
        || ifnull(', refused: ' || new_error, '')
FROM document_edit;

CREATE VIEW partition_lines (change, at, cause, object, node_guid, key, old, new) AS
SELECT change, at, cause, 'partitions', node_guid,
    printf('pkey 0x%04x %s', coalesce(new_pkey, old_pkey), field), old, new
FROM partition_diff WHERE field <> 'pkey';

CREATE VIEW edited_partition_lines (change, at, cause, object, node_guid, key, old, new) AS
SELECT change, at, cause, 'partition_edits', node_guid,
    printf('pkey 0x%04x %s', coalesce(new_pkey, old_pkey), field), old, new
FROM edited_partition_diff WHERE field <> 'pkey';

CREATE VIEW edited_member_lines (change, at, cause, object, node_guid, key, old, new) AS
SELECT change, at, cause, 'member_edits', node_guid,
    printf('pkey 0x%04x port %s', key_low, coalesce(new_port_guid, old_port_guid)),
    old_membership || iif(old_raw_index0_rank, ', index 0', ''),
    new_membership || iif(new_raw_index0_rank, ', index 0', '')
FROM edited_member_edit;

CREATE VIEW edited_hardware_lines (change, at, cause, object, node_guid, key, old, new) AS
SELECT change, at, cause, 'hardware_edits', coalesce(new_guid, old_guid),
    ifnull('port ' || nullif(coalesce(new_port, old_port), 0), 'node'),
    old_kind || ifnull(': ' || nullif(old_reason, ''), ''),
    new_kind || ifnull(': ' || nullif(new_reason, ''), '')
FROM edited_hardware_edit;

CREATE VIEW pkey_claim_lines (change, at, cause, object, node_guid, key, old, new) AS
SELECT change, at, cause, 'partition_members', node_guid,
    printf('pkey 0x%04x port %s', pkey, coalesce(new_port_guid, old_port_guid, port)),
    nullif(old_membership, 'none') AS old, nullif(new_membership, 'none') AS new
FROM pkey_claim_edit WHERE old IS NOT new
UNION ALL
SELECT change, at, cause, 'pkey_claims', node_guid, printf('port %d pkey 0x%04x', port, pkey),
    'index ' || nullif(old_idx, -1) || ifnull(' and ' || nullif(old_both_idx, -1), '') AS old,
    'index ' || nullif(new_idx, -1) || ifnull(' and ' || nullif(new_both_idx, -1), '') AS new
FROM pkey_claim_edit WHERE old IS NOT new;

CREATE VIEW mcast_group_lines (change, at, cause, object, node_guid, key, old, new) AS
SELECT change, at, cause, 'mcast_groups', node_guid, coalesce(new_mgid, old_mgid) || ' ' || field,
    iif(field IN ('mlid', 'pkey', 'qkey') AND old NOTNULL, printf('0x%04x', old), old),
    iif(field IN ('mlid', 'pkey', 'qkey') AND new NOTNULL, printf('0x%04x', new), new)
FROM mcast_group_diff WHERE field <> 'mgid';

CREATE VIEW mcast_member_lines (change, at, cause, object, node_guid, key, old, new) AS
SELECT change, at, cause, 'mcast_members', node_guid, mgid || ' port ' || guid,
    iif(old_join_state = 0, 'lingering', 'join_state ' || old_join_state)
        || iif(old_proxy, ' by proxy', '') AS old,
    iif(new_join_state = 0, 'lingering', 'join_state ' || new_join_state)
        || iif(new_proxy, ' by proxy', '') AS new
FROM mcast_member_edit WHERE old IS NOT new;

CREATE VIEW service_lines (change, at, cause, object, node_guid, key, old, new) AS
SELECT change, at, cause, 'services', node_guid,
    printf('service %s %s', coalesce(new_service_id, old_service_id, 0), field),
    iif(field = 'expires_at', WALL_TIME(old), old), iif(field = 'expires_at', WALL_TIME(new), new)
FROM service_diff WHERE field <> 'service_id';

CREATE VIEW subscription_lines (change, at, cause, object, node_guid, key, old, new) AS
SELECT change, at, cause, 'subscriptions', node_guid,
    printf('trap %d %s', coalesce(new_trap, old_trap), field), nullif(old, '::'), nullif(new, '::')
FROM subscription_diff WHERE field <> 'trap' AND nullif(old, '::') IS NOT nullif(new, '::');

CREATE VIEW sm_lines (change, at, cause, object, node_guid, key, old, new) AS
SELECT change, at, cause, 'sms', node_guid, coalesce(new_guid, old_guid),
    old_state || ', priority ' || old_priority AS old, new_state || ', priority ' || new_priority AS new
FROM sm_edit WHERE old IS NOT new;

CREATE VIEW note_lines (change, at, cause, object, node_guid, key, old, new) AS
SELECT change, at, cause, 'notes', node_guid,
    printf('port %d %s', coalesce(new_port, old_port), coalesce(new_kind, old_kind)), old_text, new_text
FROM note_edit;

CREATE VIEW hardware_history AS
SELECT * FROM fabric_lines
UNION ALL SELECT * FROM node_lines
UNION ALL SELECT * FROM port_lines
UNION ALL SELECT * FROM wire_diff;

CREATE VIEW table_history AS
SELECT * FROM lft_block_lines
UNION ALL SELECT * FROM mft_block_lines
UNION ALL SELECT * FROM pkey_table_lines
UNION ALL SELECT * FROM sl2vl_table_lines
UNION ALL SELECT * FROM vlarb_table_lines
UNION ALL SELECT * FROM guid_table_lines
UNION ALL SELECT * FROM cc_table_lines;

CREATE VIEW record_history AS
SELECT * FROM document_lines
UNION ALL SELECT * FROM partition_lines
UNION ALL SELECT * FROM edited_partition_lines
UNION ALL SELECT * FROM edited_member_lines
UNION ALL SELECT * FROM edited_hardware_lines
UNION ALL SELECT * FROM pkey_claim_lines
UNION ALL SELECT * FROM mcast_group_lines
UNION ALL SELECT * FROM mcast_member_lines
UNION ALL SELECT * FROM service_lines
UNION ALL SELECT * FROM subscription_lines
UNION ALL SELECT * FROM sm_lines
UNION ALL SELECT * FROM note_lines;

CREATE VIEW history AS -- What each change did. Filter it by constants on change, at or node_guid.
SELECT
    change, -- The change.
    at, -- When it was complete.
    cause, -- Why, in words.
    object, -- The view that shows the thing now.
    node_guid, -- The node that it belongs to, if any.
    key, -- Which thing: `lid 412`.
    old, -- What it was: `port 7`; NULL if it is new.
    new, -- What it became: `port 9`; NULL if it is gone.
    key || ': ' || ifnull(old, 'none') || ' -> '
        || ifnull(iif(object = 'routes' AND old NOTNULL, substr(new, 6), new), 'none')
        AS summary -- The three together: `lid 412: port 7 -> 9`.
FROM (SELECT * FROM hardware_history UNION ALL SELECT * FROM record_history
      UNION ALL SELECT * FROM table_history);
