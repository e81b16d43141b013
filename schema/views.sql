-- The public views, `history` aside. Add views and columns freely; never remove one.
--
-- The comment at the end of a view's first line, and of each column's last, is its explanation in
-- schema_help. To answer as of a past change, a reader makes all of these again as TEMP views, over
-- the stand-ins in as_of.sql. A column with no comment means what it last meant under that name.
-- WALL_TIME, around a column that holds a steady time, is written out by src/store/template.c.

-- ---------------------------------------------------------------- Hardware

CREATE VIEW subnet AS -- The subnet as a whole: one row.
SELECT
    master_guid, -- Port GUID of the SM that wrote this state.
    prefix, -- Subnet prefix.
    routing_engine, -- The engine that made the routes.
    lft_top -- The LinearFDBTop that switches are given.
FROM fabric;

CREATE VIEW known_nodes AS -- Every node that is remembered, present or missing.
SELECT
    guid, -- Node GUID.
    type, -- ca, switch or router.
    description, -- NodeDescription; a byte that is not printable text shows as \xNN.
    coalesce(name, description) AS name, -- Mapped name, else a description of its own, else GUID.
    n_ports, -- Number of external ports.
    lid, -- A switch's LID, or an adapter's first.
    system_guid, -- System image GUID, shared by the parts of a chassis.
    vendor_id, -- Vendor's OUI.
    device_id, -- Vendor's device number.
    drained, -- 1 if the drain file lists it.
    drain_reason, -- The reason that the drain file gives.
    present, -- 1 if it is reachable now.
    iif(type = 'ca' AND n_ports = 1 AND system_guid <> guid, (
        SELECT (SELECT s.guid FROM node s
                WHERE s.node = p.raw_peer_node AND s.type = 'switch' AND s.system_guid = n.system_guid
                    AND (p.raw_peer_port = s.n_ports OR n.device_id = 0xcf09))
        FROM port p WHERE p.node = n.node AND p.port = 1), NULL)
        AS built_into, -- For a switch's own adapter (a SHARP aggregation node), the switch's GUID.
    iif(coalesce(name, description) GLOB 'MF0;[^:]*:*', (
        SELECT CASE WHEN place = 'U1' THEN host
                    WHEN place GLOB '[LS][0-9][0-9]/U1' THEN host || ':' || substr(place, 1, 3)
                    WHEN place GLOB '[LS][0-9][0-9]/U[0-9]' OR place GLOB 'U[0-9]'
                        THEN host || ':' || place
                    ELSE coalesce(name, description) END
        FROM (SELECT host, iif(instr(rest, '/'), substr(rest, instr(rest, '/') + 1), 'U1') AS place
              FROM (SELECT substr(text, 5, instr(text, ':') - 5) AS host,
                           substr(text, instr(text, ':')) AS rest
                    FROM (SELECT coalesce(name, description) AS text)))
    ), coalesce(name, description))
        AS short_name -- The name, but rack2 for MF0;rack2:MQM8700/U1, and core:L07 in a chassis.
FROM node n;

CREATE VIEW nodes AS -- The nodes in the fabric now.
SELECT
    guid,
    type,
    description,
    name,
    n_ports,
    lid,
    system_guid,
    vendor_id,
    device_id,
    drained,
    drain_reason,
    built_into,
    short_name
FROM known_nodes WHERE present;

CREATE VIEW known_ports AS -- Every port that is remembered, with what was last seen of it.
SELECT
    n.guid AS node_guid, -- GUID of the node.
    p.port, -- Port number; 0 is a switch's own.
    p.guid AS port_guid, -- Port GUID; only end ports have one.
    n.description, -- The node's description.
    p.lid, -- Base LID; only end ports have one. It stays reserved while the port is away.
    p.state, -- down, init, armed or active.
    coalesce(n.name, n.description) AS name, -- The node's name.
    n.type, -- The node's type.
    p.lmc, -- It has 2 to the power of this many LIDs.
    p.mbps, -- Rate of the link in Mb/s, over all lanes.
    p.lanes, -- Width of the link.
    p.speed, -- SDR, DDR, QDR, FDR, EDR, HDR, NDR or XDR.
    p.mtu, -- MTU of the link, in bytes.
    p.mtu_cap, -- The largest MTU that the port supports.
    p.vls, -- Data VLs in operation.
    p.pkey_capacity, -- Slots in its P_Key table.
    iif(p.raw_live, p.cable_peer_guid, NULL) AS peer_guid, -- The node at the far end of a live cable.
    iif(p.raw_live, p.raw_peer_port, NULL) AS peer_port, -- The port at the far end.
    p.aliases, -- Alias GUIDs that have been assigned to it.
    WALL_TIME(p.away_since) AS away_since, -- When an end port was lost.
    p.present, -- 1 if it is in the fabric now.
    CASE WHEN n.type = 'switch' THEN iif(p.port = 0, 'service', NULL)
         WHEN (SELECT built_into FROM known_nodes WHERE guid = n.guid) IS NULL THEN 'host'
         ELSE 'service'
    END AS role, -- Of an end port: host, or service for a switch's port 0 or built-in adapter.
    hex(substr(p.raw_info, 26, 1)) GLOB '3?'
        AS disabled -- 1 if its PortPhysicalState is Disabled, whoever has done that.
FROM port p JOIN node n USING (node)
WHERE p.raw_has_info OR p.guid IS NOT NULL OR p.raw_peer_node;

CREATE VIEW ports AS -- Every port of a present switch, and the adapters' ports that can be reached.
SELECT
    node_guid,
    port,
    port_guid,
    description,
    lid,
    state,
    name,
    type,
    lmc,
    mbps,
    lanes,
    speed,
    mtu,
    mtu_cap,
    vls,
    pkey_capacity,
    peer_guid,
    peer_port,
    aliases,
    role,
    disabled
FROM known_ports WHERE present;

CREATE VIEW cables AS -- One row for each cable that is remembered, live or dead.
SELECT
    n.guid AS a_guid, -- The node at one end: the one with the lower GUID.
    p.port AS a_port, -- Its port.
    p.cable_peer_guid AS b_guid, -- The node at the other end.
    p.raw_peer_port AS b_port, -- Its port.
    iif(p.raw_live, p.mbps, NULL) AS mbps, -- The rate that it runs at, in Mb/s.
    p.cable_best_mbps AS best_mbps, -- The fastest that it has run.
    p.raw_live AND n.present AS live, -- 1 if both ends are up and answer.
    CASE WHEN NOT (p.raw_live AND n.present) THEN 'dead' WHEN p.cable_drained THEN 'drained'
         WHEN p.cable_damped THEN 'damped' ELSE 'live'
    END AS state, -- dead, drained, damped or live.
    p.cable_drained AS drained, -- 1 if the drain file lists it.
    p.cable_drain_reason AS drain_reason, -- The reason that the drain file gives.
    p.cable_damped AS damped, -- 1 if it is kept out of the routes for flapping.
    WALL_TIME(p.cable_damped_until) AS damped_until, -- When it may be used again.
    p.cable_losses AS losses, -- How often it has been lost.
    WALL_TIME(p.cable_lost_at) AS last_lost_at, -- When it was last lost.
    p.cable_peer_guid IS NOT NULL AND (NOT p.raw_live OR p.cable_drained OR p.cable_damped
        OR p.cable_losses >= 3 OR p.cable_best_mbps > ifnull(p.mbps, 0))
        AS troubled, -- 1 unless it is live, at its best rate and seldom lost. It is quick to filter on.
    (SELECT short_name FROM known_nodes WHERE guid = n.guid) AS a_name, -- Short name of node a.
    (SELECT short_name FROM known_nodes WHERE guid = p.cable_peer_guid) AS b_name, -- And of node b.
    NOT p.raw_live AND (hex(substr(p.raw_info, 26, 1)) GLOB '3?' OR ifnull((
        SELECT hex(substr(far.raw_info, 26, 1)) GLOB '3?' FROM port far
        WHERE far.node = p.raw_peer_node AND far.port = p.raw_peer_port), 0))
        AS disabled -- 1 if it is down, and the port at either end is Disabled.
FROM port p JOIN node n USING (node)
WHERE (n.guid, p.port) <= (p.cable_peer_guid, p.raw_peer_port);

CREATE VIEW links AS -- One row for each live cable.
SELECT
    a_guid,
    a_port,
    b_guid,
    b_port,
    mbps,
    a_name,
    b_name
FROM cables WHERE live;

-- ---------------------------------------------------------------- Forwarding

-- CROSS JOIN fixes the order, so that a filter on the switch or the LID is a seek.
CREATE VIEW routes AS -- One row for each LFT entry that has a route, up to the switch's LinearFDBTop.
SELECT
    n.guid AS switch_guid, -- GUID of the switch.
    s.n AS lid, -- Destination LID.
    instr((SELECT bytes FROM octets), substr(f.data, s.n % 64 + 1, 1)) - 1
        AS port -- The port that it leaves by; 0 is the switch itself.
FROM node n CROSS JOIN number s CROSS JOIN lft_block f ON f.node = n.node AND f.block = s.n / 64
WHERE n.type = 'switch' AND n.present AND s.n <= n.lft_top
    AND substr(f.data, s.n % 64 + 1, 1) <> x'ff';

CREATE VIEW mft AS -- One row for each port that a switch copies a multicast LID to.
SELECT
    n.guid AS switch_guid, -- GUID of the switch.
    f.first_mlid + byte.n / 2 AS mlid, -- Multicast LID.
    f.first_port + 8 * (1 - byte.n % 2) + bit.n AS port -- A port of its tree.
FROM node n CROSS JOIN mft_block f USING (node)
CROSS JOIN number byte ON byte.n < length(f.data) AND substr(f.data, byte.n + 1, 1) <> x'00'
CROSS JOIN number bit ON bit.n < 8
WHERE n.present
    AND (instr((SELECT bytes FROM octets), substr(f.data, byte.n + 1, 1)) - 1) >> bit.n & 1;

-- ---------------------------------------------------------------- Partitions

CREATE VIEW partitions AS -- The partitions of the policy in force.
SELECT
    name, -- Name in the partitions file.
    pkey, -- P_Key, without the membership bit.
    ipoib, -- 1 if it has an IPoIB broadcast group.
    sl, -- Service level of its paths.
    key_chosen -- 1 if the file left the key for the SM to choose.
FROM partition;

CREATE VIEW partition_members AS -- The end ports in the fabric that the policy puts in each partition.
SELECT
    t.name, -- Name of the partition.
    c.pkey, -- P_Key, without the membership bit.
    p.guid AS port_guid, -- GUID of the member.
    c.membership -- limited, full or both.
FROM port p JOIN pkey_claim c USING (node, port) JOIN partition t USING (pkey)
WHERE p.present AND p.guid IS NOT NULL AND c.raw_membership;

CREATE VIEW pkey_claims AS -- The index of every key that an end port has or has had, present or not.
SELECT
    p.guid AS port_guid, -- GUID of the port.
    c.pkey, -- P_Key, without the membership bit.
    c.membership, -- limited, full or both; none if the index is only remembered.
    nullif(c.idx, -1) AS idx, -- Its slot in the table; NULL if the table was full.
    nullif(c.both_idx, -1) AS both_idx -- The second slot, which `both` needs.
FROM port p JOIN pkey_claim c USING (node, port)
WHERE p.guid IS NOT NULL;

CREATE VIEW pkey_slots AS -- One row for each occupied P_Key slot, on switches' external ports too.
SELECT
    n.guid AS node_guid, -- GUID of the node.
    p.port, -- Port number.
    p.guid AS port_guid, -- Port GUID; only end ports have one.
    s.n AS idx, -- Index in the port's table.
    256 * instr((SELECT bytes FROM octets), substr(t.data, 2 * s.n + 1, 1)) - 257
        + instr((SELECT bytes FROM octets), substr(t.data, 2 * s.n + 2, 1))
        AS pkey -- P_Key as installed: 0x8000 is set for a full member.
FROM port p JOIN node n USING (node) CROSS JOIN pkey_table t USING (node, port)
CROSS JOIN number s ON s.n < length(t.data) / 2
WHERE p.present AND substr(t.data, 2 * s.n + 1, 2) NOT IN (x'0000', x'8000');

CREATE VIEW pkeys AS -- One row for each occupied P_Key slot of an end port.
SELECT
    port_guid,
    idx,
    pkey
FROM pkey_slots WHERE port_guid IS NOT NULL;

-- ---------------------------------------------------------------- QoS and congestion control

CREATE VIEW sl2vl AS -- One row for each SL of each pair of ports whose mapping is known.
SELECT
    n.guid AS node_guid, -- GUID of the node.
    i.n AS in_port, -- Input port; 0 on an adapter.
    t.port AS out_port, -- Output port.
    s.n AS sl, -- Service level.
    instr('123456789ABCDEF',
          substr(hex(substr(t.data, 8 * i.n % length(t.data) + 1, 8)), s.n + 1, 1))
        AS vl -- Virtual lane; 15 drops the packet.
FROM node n CROSS JOIN port p USING (node) CROSS JOIN sl2vl_table t USING (node, port)
CROSS JOIN number i ON i.n < length(t.known) AND substr(t.known, i.n + 1, 1) = '1'
CROSS JOIN number s ON s.n < 16
WHERE p.present;

CREATE VIEW vlarb AS -- One row for each VL arbitration entry that has a weight.
SELECT
    n.guid AS node_guid, -- GUID of the node.
    t.port, -- Output port.
    iif(s.n < 64, 'low', 'high') AS priority, -- Which of the two tables: low or high.
    s.n % 64 AS idx, -- Index in that table.
    (instr((SELECT bytes FROM octets), substr(t.data, 2 * s.n + 1, 1)) - 1) & 15
        AS vl, -- Virtual lane.
    instr((SELECT bytes FROM octets), substr(t.data, 2 * s.n + 2, 1)) - 1
        AS weight -- Its turn, in units of 64 bytes.
FROM node n CROSS JOIN port p USING (node) CROSS JOIN vlarb_table t USING (node, port)
CROSS JOIN number s ON s.n < length(t.data) / 2
WHERE p.present AND substr(t.data, 2 * s.n + 2, 1) <> x'00';

CREATE VIEW cc_ports AS -- How each end port has answered congestion control MADs.
SELECT
    guid AS port_guid, -- GUID of the port.
    cc_timeouts AS timeouts, -- Timeouts in a row.
    cc_unavailable AS unavailable, -- 1 if it gets no more of them.
    WALL_TIME(cc_flagged_at) AS flagged_at -- When it was flagged, if that was for timeouts.
FROM port WHERE present AND guid IS NOT NULL;

CREATE VIEW cc_settings AS -- The congestion control settings that each end port has confirmed.
SELECT
    p.guid AS port_guid, -- GUID of the port.
    f.name AS setting, -- The field's name in the specification.
    iif(f.width > 16,
        '0x' || lower(substr(hex(substr(t.data, f.bit / 8 + 1)) || hex(zeroblob(32)), 1, f.width / 4)),
        (256 * instr((SELECT bytes FROM octets), substr(t.data, f.bit / 8 + 1, 1)) - 257
            + instr((SELECT bytes FROM octets), substr(t.data, f.bit / 8 + 2, 1)))
        >> (16 - f.bit % 8 - f.width) & ((1 << f.width) - 1)) AS value -- Its value.
FROM port p CROSS JOIN cc_table t USING (node, port)
CROSS JOIN wire_field f ON f.attribute = iif(p.port = 0, 'switch cc', 'adapter cc')
WHERE p.present AND p.guid IS NOT NULL AND substr(t.known, f.bit / 8 / 132 + 1, 1) = '1';

-- ---------------------------------------------------------------- What hosts have asked for

CREATE VIEW mcast_groups AS -- Multicast groups. Several may share an MLID.
SELECT
    mgid, -- Multicast GID.
    mlid, -- Multicast LID.
    pkey, -- P_Key.
    raw_members AS members, -- Number of members.
    mtu, -- MTU in bytes, which a member's link must reach.
    mbps, -- Rate in Mb/s, which a member's link must reach.
    sl, -- Service level.
    qkey, -- Q_Key.
    scope, -- Scope; 2 is link-local.
    traffic_class, -- Traffic class.
    flow_label, -- Flow label.
    hop_limit, -- Hop limit.
    configured -- 1 if the partitions file asks for it, so that it stays when empty.
FROM mcast_group;

CREATE VIEW mcast_members AS -- Who has joined each multicast group.
SELECT
    mgid, -- Multicast GID.
    guid AS port_guid, -- GUID in the join: the port's own, or an alias.
    join_state, -- 1 full, 2 non-member, 4 send-only, 8 send-only full, or their sum.
    proxy -- 1 if another port joined for it.
FROM mcast_member WHERE join_state;

CREATE VIEW services AS -- Registered ServiceRecords.
SELECT
    s.service_id, -- Service ID.
    s.name, -- Service name.
    s.gid, -- GID that it is offered at.
    s.pkey, -- P_Key.
    p.guid AS port_guid, -- The port that it ends with.
    WALL_TIME(s.expires_at) AS expires_at, -- When its lease ends; NULL for never.
    s.has_service_key, -- 1 if a ServiceKey guards it. The key is not stored.
    s.data -- Its 64 bytes of data in hexadecimal, less the zeroes at the end.
FROM service s JOIN port p USING (node, port);

CREATE VIEW subscriptions AS -- InformInfo subscriptions to traps and notices.
SELECT
    p.guid AS port_guid, -- GUID of the subscriber.
    s.lid, -- The LID that reports go to.
    s.qpn, -- The queue pair that reports go to.
    s.is_generic, -- 1 for generic traps, 0 for a vendor's.
    s.trap, -- Trap number; 65535 is any.
    s.type, -- Notice type; 65535 is any.
    s.producer, -- Producer type; 16777215 is any.
    nullif(s.about_gid, '::') AS about_gid, -- Only events about this GID.
    s.first_lid, -- Only events about LIDs from here; 65535 is any.
    s.last_lid -- And up to here.
FROM subscription s JOIN port p USING (node, port);

-- ---------------------------------------------------------------- What we have noticed

CREATE VIEW sms AS -- The subnet managers that the master knows of, itself included.
SELECT
    s.guid, -- Its port GUID.
    s.priority, -- 0 to 15; the highest leads.
    s.state, -- not active, discovering, standby or master.
    n.guid AS node_guid, -- The node that it runs on.
    s.port -- Port number there.
FROM sm s LEFT JOIN node n USING (node);

CREATE VIEW notes AS -- What an operator should know, port by port.
SELECT
    t.kind, -- twin_guid, silent_node, pkey_table_full, join_refused, drift and so on.
    n.guid AS node_guid, -- The node that it is about; NULL for the whole subnet.
    t.port, -- Port number.
    WALL_TIME(t.noted_at) AS at, -- When it was noted.
    t.text -- The matter, in words.
FROM note t LEFT JOIN node n USING (node);

-- ---------------------------------------------------------------- Policy and audit

CREATE VIEW policy AS -- The policy in force: one row for each kind of file.
SELECT
    d.kind, -- options, partitions, qos_policy, drain, node_names and so on.
    d.path, -- Where it was read from.
    nullif(d.owner_uid, -1) AS owner_uid, -- Who owned the file.
    d.modified_at, -- When the file was last written.
    d.loaded_at, -- When it was read.
    nullif(d.loaded_by_uid, -1) AS loaded_by_uid, -- Who sent the signal, or started the daemon.
    d.since AS change, -- The change that recorded it.
    d.sha256, -- Digest of its text.
    (SELECT CAST(text AS TEXT) FROM document_text WHERE sha256 = d.sha256)
        AS text -- The text; NULL if there was no file.
FROM document d WHERE d.in_force;

CREATE VIEW policy_loads AS -- Every load of policy, accepted or refused.
SELECT
    d.since AS change,
    d.kind,
    d.path,
    d.error IS NULL AS accepted, -- 0 if it was refused, and the last good policy kept.
    d.error, -- Why it was refused.
    nullif(d.owner_uid, -1) AS owner_uid,
    d.modified_at,
    d.loaded_at,
    nullif(d.loaded_by_uid, -1) AS loaded_by_uid,
    d.sha256,
    (SELECT CAST(text AS TEXT) FROM document_text WHERE sha256 = d.sha256) AS text,
    d.until -- The change that recorded the next load of this kind.
FROM (SELECT *, NULL AS until FROM document UNION ALL SELECT * FROM document_past) d
WHERE NOT d.in_force;

CREATE VIEW partition_edits AS -- The partitions that commands have made, or added to.
SELECT
    pkey, -- The low 15 bits.
    name, -- Its name.
    ipoib, -- 1 if a command gave it a broadcast group.
    sl, -- NULL unless a command gave it, as are the next two.
    mtu, -- The code, as in the partitions file.
    rate, -- Likewise.
    goes_with_last_member, -- 1 if it is removed with its last member, as by UFM.
    since AS change -- The command that last wrote this row.
FROM edited_partition;

CREATE VIEW member_edits AS -- The members that commands have added, in the fabric or not.
SELECT
    pkey, -- The low 15 bits.
    port_guid, -- GUID of the port.
    membership, -- full or limited.
    raw_index0_rank > 0 AS index0, -- 1 if it asked for index 0.
    since AS change -- The command that last wrote this row.
FROM edited_member;

CREATE VIEW hardware_edits AS -- What commands have drained or disabled, or will retire.
SELECT
    kind, -- drain, disable or retire.
    guid AS node_guid, -- GUID of the node.
    port, -- Port number; 0 for the whole node.
    reason, -- As the command gave it.
    automatic, -- 1 if the SM did it by itself.
    since AS change -- The command that last wrote this row.
FROM edited_hardware;

CREATE VIEW name_history AS -- Every name that a node has had, retired nodes too.
SELECT
    guid AS node_guid, -- GUID of the node.
    name, -- Mapped name, else a description of its own, else GUID.
    type, -- ca, switch or router.
    n_ports,
    since, -- The change that gave it this name.
    until -- The change that renamed or retired it; NULL if it lasts.
FROM node_name_past
UNION ALL
SELECT guid, name, type, n_ports, since, CAST(NULL AS INTEGER) FROM node_name;

-- A key may pass from one partition to another, so a claim is cut where its partition's row is.
CREATE VIEW membership_history AS -- Every spell that an end port has spent in a partition.
SELECT
    name, -- Name of the partition.
    pkey, -- P_Key, without the membership bit.
    port_guid, -- GUID of the member.
    membership, -- limited, full or both.
    since, -- The change that began it. A new index, or a new name, SL or ipoib flag, begins one too.
    until, -- The change that ended it; NULL if it lasts.
    (SELECT at FROM change WHERE id = s.since) AS from_at, -- When it began.
    (SELECT at FROM change WHERE id = s.until) AS until_at, -- When it ended.
    coalesce((SELECT since FROM document WHERE in_force AND kind = 'partitions' AND since <= s.since),
             (SELECT since FROM document_past WHERE in_force AND kind = 'partitions'
                  AND since <= s.since AND until > s.since))
        AS load_change, -- The load in force when it began; `smq members` finds the one that granted it.
    coalesce((SELECT guid FROM node_name WHERE node = s.node),
             (SELECT guid FROM node_name_past WHERE node = s.node)) AS node_guid, -- GUID of the node.
    port, -- Port number.
    coalesce((SELECT name FROM node_name_past WHERE node = s.node AND until > s.since ORDER BY until),
             (SELECT name FROM node_name WHERE node = s.node))
        AS node_name, -- The node's name when it began; name_history has any later ones.
    nullif(idx, -1) AS idx -- Its slot in the port's table; NULL if the table was full.
FROM (
    SELECT t.name, c.pkey, c.port_guid, c.membership, c.node, c.port, c.idx,
        max(c.since, t.since) AS since,
        coalesce(min(c.until, t.until), c.until, t.until) AS until
    FROM (SELECT *, CAST(NULL AS INTEGER) AS until FROM pkey_claim
          UNION ALL SELECT * FROM pkey_claim_past) c
    JOIN (SELECT *, NULL AS until FROM partition UNION ALL SELECT * FROM partition_past) t USING (pkey)
    WHERE c.raw_membership AND c.port_guid IS NOT NULL
) s
WHERE until IS NULL OR since < until;

-- With no CAST the two halves differ in type, and SQLite copies out both before it joins them.
CREATE VIEW cable_history AS -- What has been plugged into each port: a row for each state of the port.
SELECT
    n.guid AS node_guid, -- GUID of the node.
    p.port, -- Port number.
    p.cable_peer_guid AS peer_guid, -- The node at the far end.
    p.raw_peer_port AS peer_port, -- The port at the far end.
    p.raw_live AS live, -- 1 if the cable was live.
    p.since, -- The change that began this state.
    p.until -- The change that ended it; NULL if it lasts.
FROM node n JOIN port_past p USING (node) WHERE p.cable_peer_guid IS NOT NULL
UNION ALL
SELECT n.guid, p.port, p.cable_peer_guid, p.raw_peer_port, p.raw_live, p.since,
    CAST(NULL AS INTEGER)
FROM node n JOIN port p USING (node) WHERE p.cable_peer_guid IS NOT NULL;

CREATE VIEW changes AS -- One row for each change to the subnet.
SELECT
    id, -- Its number; `smq --at` takes one.
    at, -- When it was complete.
    sm_guid, -- Port GUID of the SM that made it.
    cause, -- Why, in words.
    term, -- Rises with each new mastership.
    began_at, -- When it began: a bring-up takes many commits.
    who, -- Who gave the command; NULL if it was none.
    why -- What they gave as the reason.
FROM change;

-- The causes are those of record_gap and discovery_distrust, matched from the start, as a node's own
-- text may follow. The change that marks an old copy still holds the old rows: the next one has
-- what was then read from the fabric.
CREATE VIEW gaps AS -- The times of which this database has no record, such as before a restore.
SELECT
    since, -- The last change before the gap.
    until, -- The first change that is true again.
    (SELECT at FROM change WHERE id = since) AS from_at, -- When the record stops.
    (SELECT at FROM change WHERE id = until) AS until_at, -- When it goes on.
    cause, -- Why, in words.
    change -- The change that tells of it.
FROM (
    SELECT id AS change, id - 1 AS since, cause,
        id + EXISTS (SELECT 1 FROM change
                     WHERE id = c.id + 1 AND cause GLOB 'the database is an old copy*') AS until
    FROM change c
    WHERE id > 1 AND (cause GLOB 'started from an old copy*'
        OR cause GLOB 'the last master may have done more than we know*'
        OR cause GLOB 'another manager has been at work; restart*'
        OR cause GLOB 'another manager has been at work; takeover from*'
        -- As schema 1 has them:
        OR cause GLOB 'restart; another manager has been at work*'
        OR cause GLOB 'takeover from 0x????????????????; another manager has been at work*')
);

CREATE VIEW node_changes AS -- The changes that touched each node: a cheap index to `history`.
SELECT DISTINCT
    node_guid, -- GUID of the node.
    change -- The change.
FROM touch WHERE node_guid IS NOT NULL;

CREATE VIEW schema_help AS -- Every view and column, explained.
SELECT
    view, -- Name of the view.
    position, -- Place of the column, from 1; 0 for the view itself.
    name, -- Name of the column; NULL for the view itself.
    meaning -- What it holds.
FROM explanation;
