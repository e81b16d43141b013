-- The private tables. Scripts should use the views in views.sql and history.sql.
--
-- A table with a `since` column has history: past.sql gives it a twin for superseded rows. If its
-- rows belong to a node, its key starts with `node`. Columns named raw_ are left out of `history`,
-- which shows them through other columns. A column marked "derived" is for queries, and is not read
-- back. A time is ISO 8601 text, or NULL for never.
--
-- Changesets rule out generated columns, UNIQUE indexes and tables without a primary key.

-- ---------------------------------------------------------------- The database itself

CREATE TABLE identity (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    lineage INTEGER NOT NULL,  -- Random, and the same in every copy.
    sequence INTEGER NOT NULL, -- Counts transactions.
    old_copy INTEGER NOT NULL  -- A backup, or known to lack commits.
) STRICT;
INSERT INTO identity VALUES (1, 0, 0, 0);

CREATE TABLE term (
    term INTEGER PRIMARY KEY,
    term_id INTEGER NOT NULL, -- Random: tells apart two masters that reach the same term.
    first_sequence INTEGER NOT NULL,
    sm_guid TEXT
) STRICT;

CREATE TABLE change (
    id INTEGER PRIMARY KEY,
    term INTEGER NOT NULL,
    at ANY,       -- Its last commit.
    began_at ANY, -- Its first.
    sm_guid TEXT,
    cause TEXT NOT NULL,
    history_bytes INTEGER NOT NULL, -- A running total of the history written, audit aside.
    who TEXT, -- Only a command has these.
    why TEXT
) STRICT;

-- A row for each step of the wall clock: see store/clock.h. Times in `change` and `document` are
-- labels. All others are steady times, which a view shows through WALL_TIME.
CREATE TABLE clock (
    from_ms INTEGER PRIMARY KEY,     -- From this steady time on,
    offset_ms INTEGER NOT NULL,      -- a label is so much later,
    wall_offset_ms INTEGER NOT NULL, -- which shrinks by 9 ms in 10 until it is this.
    boot_id INTEGER NOT NULL         -- Of the host that had this wall clock.
) STRICT;

-- Which tables a change wrote to, and for which nodes. `history` starts from here, so that new
-- rows need no copy and no index.
CREATE TABLE touch (
    change INTEGER NOT NULL,
    source TEXT NOT NULL,  -- A table's name.
    node INTEGER NOT NULL, -- 0 for a table whose rows belong to none.
    node_guid TEXT,
    added INTEGER NOT NULL, -- It added a row.
    PRIMARY KEY (change, source, node)
) STRICT, WITHOUT ROWID;

CREATE TABLE horizon (
    audit INTEGER PRIMARY KEY, -- 1 for policy, partitions and their members; 0 for the rest.
    pruned_to INTEGER NOT NULL, -- No earlier state can be asked for.
    swept_to INTEGER NOT NULL   -- The rows are gone up to here.
) STRICT;
INSERT INTO horizon VALUES (0, 0, 0), (1, 0, 0);

-- ---------------------------------------------------------------- Hardware

CREATE TABLE fabric (
    id INTEGER NOT NULL CHECK (id = 1),
    master_guid TEXT,
    prefix TEXT,
    routing_engine TEXT NOT NULL,
    lft_top INTEGER NOT NULL,
    raw_node_limit INTEGER NOT NULL, -- Node ids are never reused.
    since INTEGER NOT NULL,
    PRIMARY KEY (id)
) STRICT, WITHOUT ROWID;

CREATE TABLE node (
    node INTEGER NOT NULL,
    raw_info BLOB NOT NULL, -- NodeInfo
    raw_switch_info BLOB NOT NULL,
    raw_has_switch_info INTEGER NOT NULL,
    raw_description BLOB NOT NULL,
    raw_name BLOB,
    raw_drain_reason BLOB,
    present INTEGER NOT NULL,
    drained INTEGER NOT NULL,
    refuses_sl2vl_wildcard INTEGER NOT NULL,
    -- Derived:
    guid TEXT,
    type TEXT,
    n_ports INTEGER NOT NULL,
    description TEXT NOT NULL,
    name TEXT,
    drain_reason TEXT,
    system_guid TEXT,
    vendor_id INTEGER NOT NULL,
    device_id INTEGER NOT NULL,
    lid INTEGER,
    lft_top INTEGER NOT NULL,
    since INTEGER NOT NULL,
    PRIMARY KEY (node)
) STRICT;

-- Each end of a cable holds a copy of it.
CREATE TABLE port (
    node INTEGER NOT NULL REFERENCES node DEFERRABLE INITIALLY DEFERRED,
    port INTEGER NOT NULL,
    guid TEXT,
    lid INTEGER,
    lmc INTEGER NOT NULL,
    raw_has_info INTEGER NOT NULL,
    raw_info BLOB NOT NULL, -- PortInfo from byte 8 on: the M_Key has no place here.
    away_since ANY,
    raw_aliases BLOB,
    raw_peer_node INTEGER NOT NULL,
    raw_peer_port INTEGER NOT NULL,
    raw_live INTEGER NOT NULL,
    cable_drained INTEGER NOT NULL,
    raw_drain_reason BLOB,
    cable_damped INTEGER NOT NULL,
    cable_damp_level INTEGER NOT NULL,
    cable_damped_until ANY,
    cable_losses INTEGER NOT NULL,
    cable_best_mbps INTEGER NOT NULL,
    cable_lost_at ANY,
    raw_lost_at_2 ANY,
    raw_lost_at_3 ANY,
    cc_timeouts INTEGER NOT NULL,
    cc_unavailable INTEGER NOT NULL,
    cc_flagged_at ANY,
    -- Derived:
    present INTEGER NOT NULL,
    state TEXT,
    mbps INTEGER,
    lanes INTEGER,
    speed TEXT,
    mtu INTEGER,
    mtu_cap INTEGER,
    vls INTEGER,
    pkey_capacity INTEGER NOT NULL,
    aliases TEXT,
    cable_peer_guid TEXT,
    cable_drain_reason TEXT,
    since INTEGER NOT NULL,
    PRIMARY KEY (node, port)
) STRICT, WITHOUT ROWID;

-- ---------------------------------------------------------------- What devices have confirmed

-- Forwarding tables have a row per known block, as they change a few blocks at a time.
CREATE TABLE lft_block (
    node INTEGER NOT NULL REFERENCES node DEFERRABLE INITIALLY DEFERRED,
    block INTEGER NOT NULL,
    data BLOB NOT NULL, -- The ports for LIDs 64 * block and up; 0xff is no route.
    since INTEGER NOT NULL,
    PRIMARY KEY (node, block)
) STRICT, WITHOUT ROWID;

CREATE TABLE mft_block (
    node INTEGER NOT NULL REFERENCES node DEFERRABLE INITIALLY DEFERRED,
    block INTEGER NOT NULL,
    data BLOB NOT NULL, -- 32 masks of 16 ports, less the zeroes at the end.
    -- Derived:
    first_mlid INTEGER NOT NULL,
    first_port INTEGER NOT NULL,
    since INTEGER NOT NULL,
    PRIMARY KEY (node, block)
) STRICT, WITHOUT ROWID;

-- The others have a row per port. `known` has a 1 or a 0 for each block, and `data` holds the
-- blocks end to end, less the zeroes at the end.
CREATE TABLE pkey_table (
    node INTEGER NOT NULL REFERENCES node DEFERRABLE INITIALLY DEFERRED,
    port INTEGER NOT NULL,
    known TEXT NOT NULL,
    data BLOB NOT NULL,
    since INTEGER NOT NULL,
    PRIMARY KEY (node, port)
) STRICT, WITHOUT ROWID;

-- By output port, with a block of 8 bytes for each input port. No zeroes are cut here; but if all
-- known blocks are the same, as they mostly are, `data` holds just one.
CREATE TABLE sl2vl_table (
    node INTEGER NOT NULL REFERENCES node DEFERRABLE INITIALLY DEFERRED,
    port INTEGER NOT NULL,
    known TEXT NOT NULL,
    data BLOB NOT NULL,
    since INTEGER NOT NULL,
    PRIMARY KEY (node, port)
) STRICT, WITHOUT ROWID;

CREATE TABLE vlarb_table (
    node INTEGER NOT NULL REFERENCES node DEFERRABLE INITIALLY DEFERRED,
    port INTEGER NOT NULL,
    known TEXT NOT NULL,
    data BLOB NOT NULL,
    since INTEGER NOT NULL,
    PRIMARY KEY (node, port)
) STRICT, WITHOUT ROWID;

CREATE TABLE guid_table (
    node INTEGER NOT NULL REFERENCES node DEFERRABLE INITIALLY DEFERRED,
    port INTEGER NOT NULL,
    known TEXT NOT NULL,
    data BLOB NOT NULL,
    since INTEGER NOT NULL,
    PRIMARY KEY (node, port)
) STRICT, WITHOUT ROWID;

CREATE TABLE cc_table (
    node INTEGER NOT NULL REFERENCES node DEFERRABLE INITIALLY DEFERRED,
    port INTEGER NOT NULL,
    known TEXT NOT NULL,
    data BLOB NOT NULL,
    since INTEGER NOT NULL,
    PRIMARY KEY (node, port)
) STRICT, WITHOUT ROWID;

-- ---------------------------------------------------------------- Policy: the audit trail

-- Each text once, however often it is loaded.
CREATE TABLE document_text (
    sha256 TEXT NOT NULL PRIMARY KEY,
    text BLOB NOT NULL
) STRICT;

-- Of each kind, the document in force (in_force 1) and the latest load, accepted or not (0).
CREATE TABLE document (
    in_force INTEGER NOT NULL,
    kind_number INTEGER NOT NULL,
    raw_path BLOB,
    raw_error BLOB,
    sha256 TEXT,
    owner_uid INTEGER NOT NULL,
    modified_at ANY,
    loaded_at ANY,
    loaded_by_uid INTEGER NOT NULL,
    -- Derived:
    kind TEXT NOT NULL,
    path TEXT,
    error TEXT,
    since INTEGER NOT NULL,
    PRIMARY KEY (in_force, kind_number)
) STRICT, WITHOUT ROWID;

-- Here and below, key_high, key_low and raw_value are the record's entry in its map.
CREATE TABLE partition (
    key_high INTEGER NOT NULL,
    key_low INTEGER NOT NULL,
    raw_value INTEGER NOT NULL,
    pkey INTEGER NOT NULL,
    key_chosen INTEGER NOT NULL,
    ipoib INTEGER NOT NULL,
    sl INTEGER NOT NULL,
    raw_name BLOB NOT NULL,
    -- Derived:
    name TEXT NOT NULL,
    since INTEGER NOT NULL,
    PRIMARY KEY (key_high, key_low)
) STRICT, WITHOUT ROWID;

-- The policy's second layer: what commands have made. See base/edits.h.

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

-- Who each node was, for as long as the audit trail is kept. It is all derived.
CREATE TABLE node_name (
    node INTEGER NOT NULL,
    guid TEXT,
    type TEXT,
    n_ports INTEGER NOT NULL,
    name TEXT NOT NULL,
    since INTEGER NOT NULL,
    PRIMARY KEY (node)
) STRICT;

-- A key that a port has or has had.
CREATE TABLE pkey_claim (
    node INTEGER NOT NULL REFERENCES node DEFERRABLE INITIALLY DEFERRED,
    port INTEGER NOT NULL,
    pkey INTEGER NOT NULL,
    raw_membership INTEGER NOT NULL,
    idx INTEGER NOT NULL, -- -1 for none.
    both_idx INTEGER NOT NULL,
    -- Derived:
    membership TEXT,
    port_guid TEXT,
    since INTEGER NOT NULL,
    -- Among a port's claims, higher if it left an index later; 0 if it has not.
    raw_freed INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (node, port, pkey)
) STRICT, WITHOUT ROWID;

-- ---------------------------------------------------------------- What hosts have asked for

CREATE TABLE mcast_group (
    key_high INTEGER NOT NULL,
    key_low INTEGER NOT NULL,
    raw_value INTEGER NOT NULL,
    mgid TEXT NOT NULL,
    mlid INTEGER NOT NULL,
    pkey INTEGER NOT NULL,
    qkey INTEGER NOT NULL,
    flow_label INTEGER NOT NULL,
    raw_mtu INTEGER NOT NULL,
    raw_rate INTEGER NOT NULL,
    packet_life INTEGER NOT NULL,
    sl INTEGER NOT NULL,
    traffic_class INTEGER NOT NULL,
    hop_limit INTEGER NOT NULL,
    scope INTEGER NOT NULL,
    configured INTEGER NOT NULL,
    -- Derived:
    mtu INTEGER,
    mbps INTEGER,
    raw_members INTEGER NOT NULL,
    since INTEGER NOT NULL,
    PRIMARY KEY (key_high, key_low)
) STRICT, WITHOUT ROWID;

CREATE TABLE mcast_member (
    node INTEGER NOT NULL,
    mgid TEXT NOT NULL,
    guid TEXT NOT NULL,
    port INTEGER NOT NULL,
    join_state INTEGER NOT NULL, -- 0: it has left, and its branch of the tree lingers.
    proxy INTEGER NOT NULL,
    linger_until ANY,
    since INTEGER NOT NULL,
    PRIMARY KEY (node, mgid, guid)
) STRICT, WITHOUT ROWID;

CREATE TABLE service (
    node INTEGER NOT NULL,
    key_high INTEGER NOT NULL,
    key_low INTEGER NOT NULL,
    raw_value INTEGER NOT NULL,
    port INTEGER NOT NULL,
    expires_at ANY,
    has_service_key INTEGER NOT NULL,
    raw_head BLOB NOT NULL, -- The ServiceRecord before its key, which has no place here,
    raw_tail BLOB NOT NULL, -- and after it.
    -- Derived:
    service_id TEXT,
    gid TEXT NOT NULL,
    pkey INTEGER NOT NULL,
    name TEXT NOT NULL,
    data TEXT,
    since INTEGER NOT NULL,
    raw_key_id INTEGER NOT NULL DEFAULT 0, -- Names its key in <db>.service.keys.
    PRIMARY KEY (node, key_high, key_low)
) STRICT, WITHOUT ROWID;

CREATE TABLE subscription (
    node INTEGER NOT NULL,
    key_high INTEGER NOT NULL,
    key_low INTEGER NOT NULL,
    raw_value INTEGER NOT NULL,
    port INTEGER NOT NULL,
    raw_inform_info BLOB NOT NULL,
    -- Where reports go:
    lid INTEGER NOT NULL,
    qpn INTEGER NOT NULL,
    pkey INTEGER NOT NULL,
    sl INTEGER NOT NULL,
    has_grh INTEGER NOT NULL,
    gid TEXT NOT NULL,
    flow_label INTEGER NOT NULL,
    hop_limit INTEGER NOT NULL,
    traffic_class INTEGER NOT NULL,
    -- Derived:
    about_gid TEXT NOT NULL,
    first_lid INTEGER NOT NULL,
    last_lid INTEGER NOT NULL,
    is_generic INTEGER NOT NULL,
    type INTEGER NOT NULL,
    trap INTEGER NOT NULL,
    producer INTEGER NOT NULL,
    since INTEGER NOT NULL,
    PRIMARY KEY (node, key_high, key_low)
) STRICT, WITHOUT ROWID;

-- ---------------------------------------------------------------- What we have noticed

CREATE TABLE sm (
    node INTEGER NOT NULL,
    key_high INTEGER NOT NULL,
    key_low INTEGER NOT NULL,
    raw_value INTEGER NOT NULL,
    port INTEGER NOT NULL,
    guid TEXT,
    priority INTEGER NOT NULL,
    raw_state INTEGER NOT NULL,
    -- Derived:
    state TEXT,
    since INTEGER NOT NULL,
    PRIMARY KEY (node, key_high, key_low)
) STRICT, WITHOUT ROWID;

CREATE TABLE note (
    node INTEGER NOT NULL,
    key_high INTEGER NOT NULL,
    key_low INTEGER NOT NULL,
    raw_value INTEGER NOT NULL,
    port INTEGER NOT NULL,
    raw_kind INTEGER NOT NULL,
    noted_at ANY,
    raw_text BLOB NOT NULL,
    -- Derived:
    kind TEXT NOT NULL,
    text TEXT NOT NULL,
    since INTEGER NOT NULL,
    PRIMARY KEY (node, key_high, key_low)
) STRICT, WITHOUT ROWID;

-- ---------------------------------------------------------------- Bookkeeping, with no history
-- A row whose values would all be zero is left out.

CREATE TABLE fabric_memo (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    distrusted INTEGER NOT NULL,
    handed_to TEXT,
    outdated_files BLOB
) STRICT;

-- What OpenSM's guid2lid gave to ports that have yet to be seen.
CREATE TABLE imported_lid (
    key_high INTEGER NOT NULL,
    key_low INTEGER NOT NULL,
    raw_value INTEGER NOT NULL,
    guid TEXT,
    lid INTEGER NOT NULL,
    lmc INTEGER NOT NULL,
    PRIMARY KEY (key_high, key_low)
) STRICT, WITHOUT ROWID;

CREATE TABLE router_memory (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    memory BLOB NOT NULL
) STRICT;

CREATE TABLE nominal_routes (
    node INTEGER PRIMARY KEY REFERENCES node DEFERRABLE INITIALLY DEFERRED,
    plan BLOB NOT NULL
) STRICT;

-- All that may be on its way to a node, in one row, so that recording it costs one page.
CREATE TABLE intent (
    node INTEGER PRIMARY KEY REFERENCES node DEFERRABLE INITIALLY DEFERRED,
    needs_read INTEGER NOT NULL,
    switch_info_doubt INTEGER NOT NULL,
    switch_unkept INTEGER NOT NULL,
    switch_unkept_digest INTEGER NOT NULL,
    port_doubts BLOB, -- A bit for each port whose PortInfo is dirty.
    -- For each table with a dirty or stuck block: its port, its kind, a 16-bit length, and that
    -- many bytes with two bits for each block.
    block_flags BLOB
) STRICT;

CREATE TABLE port_memo (
    node INTEGER NOT NULL REFERENCES node DEFERRABLE INITIALLY DEFERRED,
    port INTEGER NOT NULL,
    reregister INTEGER NOT NULL,
    unkept INTEGER NOT NULL,
    unkept_digest INTEGER NOT NULL,
    PRIMARY KEY (node, port)
) STRICT, WITHOUT ROWID;

-- ---------------------------------------------------------------- For opening up blobs

-- 0, 1, 2 and so on: it grows to cover the highest LID and table index.
CREATE TABLE number (n INTEGER PRIMARY KEY) STRICT;
INSERT INTO number
WITH RECURSIVE up (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM up WHERE n < 255) SELECT n FROM up;

-- SQLite cannot read a byte as a number, but it can find it among all bytes.
CREATE TABLE octets (bytes BLOB NOT NULL PRIMARY KEY) STRICT, WITHOUT ROWID;
INSERT INTO octets VALUES (x'000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f202122232425262728292a2b2c2d2e2f303132333435363738393a3b3c3d3e3f404142434445464748494a4b4c4d4e4f505152535455565758595a5b5c5d5e5f606162636465666768696a6b6c6d6e6f707172737475767778797a7b7c7d7e7f808182838485868788898a8b8c8d8e8f909192939495969798999a9b9c9d9e9fa0a1a2a3a4a5a6a7a8a9aaabacadaeafb0b1b2b3b4b5b6b7b8b9babbbcbdbebfc0c1c2c3c4c5c6c7c8c9cacbcccdcecfd0d1d2d3d4d5d6d7d8d9dadbdcdddedfe0e1e2e3e4e5e6e7e8e9eaebecedeeeff0f1f2f3f4f5f6f7f8f9fafbfcfdfeff');

-- Fields that no column shows. Those wider than 16 bits are shown in hexadecimal.
CREATE TABLE wire_field (
    attribute TEXT NOT NULL,
    bit INTEGER NOT NULL, -- From the start of the stored blob.
    width INTEGER NOT NULL,
    name TEXT NOT NULL,
    PRIMARY KEY (attribute, bit)
) STRICT, WITHOUT ROWID;
INSERT INTO wire_field SELECT 'port', column1 - 64, column2, column3 FROM (VALUES
    (64, 64, 'GidPrefix'), (128, 16, 'LID'), (144, 16, 'MasterSMLID'), (160, 32, 'CapabilityMask'),
    (192, 16, 'DiagCode'), (208, 16, 'M_KeyLeasePeriod'), (224, 8, 'LocalPortNum'),
    (232, 8, 'LinkWidthEnabled'), (240, 8, 'LinkWidthSupported'), (256, 4, 'LinkSpeedSupported'),
    (264, 4, 'PortPhysicalState'), (268, 4, 'LinkDownDefaultState'), (272, 2, 'M_KeyProtectBits'),
    (277, 3, 'LMC'), (284, 4, 'LinkSpeedEnabled'), (292, 4, 'MasterSMSL'), (296, 4, 'VLCap'),
    (304, 8, 'VLHighLimit'), (312, 8, 'VLArbitrationHighCap'), (320, 8, 'VLArbitrationLowCap'),
    (336, 3, 'VLStallCount'), (339, 5, 'HOQLife'), (348, 1, 'PartitionEnforcementInbound'),
    (349, 1, 'PartitionEnforcementOutbound'), (400, 8, 'GUIDCap'), (411, 5, 'SubnetTimeOut'),
    (424, 4, 'LocalPhyErrors'), (428, 4, 'OverrunErrors'), (453, 3, 'LinkSpeedExtEnabled2'),
    (480, 16, 'CapabilityMask2'), (500, 4, 'LinkSpeedExtSupported'),
    (507, 5, 'LinkSpeedExtEnabled'));
INSERT INTO wire_field SELECT 'switch', * FROM (VALUES
    (0, 16, 'LinearFDBCap'), (32, 16, 'MulticastFDBCap'), (88, 5, 'LifeTimeValue'),
    (95, 1, 'OptimizedSLtoVLMappingProgramming'), (112, 16, 'PartitionEnforcementCap'),
    (132, 1, 'EnhancedPort0'), (144, 16, 'MulticastFDBTop'));
INSERT INTO wire_field SELECT 'switch cc', * FROM (VALUES
    (0, 32, 'ControlMap'), (32, 256, 'VictimMask'), (288, 256, 'CreditMask'), (544, 4, 'Threshold'),
    (552, 8, 'PacketSize'), (560, 4, 'CS_Threshold'), (576, 16, 'CS_ReturnDelay'),
    (592, 16, 'MarkingRate'));
INSERT INTO wire_field VALUES ('adapter cc', 0, 16, 'PortControl'), ('adapter cc', 16, 16, 'ControlMap');
INSERT INTO wire_field
SELECT 'adapter cc', 32 + 64 * n + column1, column2, 'sl ' || n || ' ' || column3
FROM number, (VALUES (0, 16, 'CCTI_Timer'), (16, 8, 'CCTI_Increase'), (24, 8, 'TriggerThreshold'),
                     (32, 8, 'CCTI_Min'))
WHERE n < 16;
INSERT INTO wire_field
SELECT 'adapter cc', 8 * (132 * (n / 64 + 1) + 4) + 16 * (n % 64), 16, 'table entry ' || n
FROM number WHERE n < 128;

-- Filled from the comments on the views.
CREATE TABLE explanation (
    view TEXT NOT NULL,
    position INTEGER NOT NULL,
    name TEXT,
    meaning TEXT NOT NULL,
    PRIMARY KEY (view, position)
) STRICT, WITHOUT ROWID;
