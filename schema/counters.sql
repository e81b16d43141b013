-- <db>.counters, which only sqlsm-perfd writes. It names ports by GUID and number, so that it joins
-- the subnet's database and outlives it. Readers attach it, so no name here may be one of those.
-- The views are public, and are explained in src/query/queries/own_tables.sql.

CREATE TABLE counter (
    id INTEGER PRIMARY KEY, -- enum counter
    name TEXT NOT NULL
) STRICT;
INSERT INTO counter VALUES
    (0, 'SymbolErrorCounter'), (1, 'LinkErrorRecoveryCounter'), (2, 'LinkDownedCounter'),
    (3, 'PortRcvErrors'), (4, 'PortRcvRemotePhysicalErrors'), (5, 'PortRcvSwitchRelayErrors'),
    (6, 'PortXmitDiscards'), (7, 'PortXmitConstraintErrors'), (8, 'PortRcvConstraintErrors'),
    (9, 'LocalLinkIntegrityErrors'), (10, 'ExcessiveBufferOverrunErrors'), (11, 'VL15Dropped'),
    (12, 'QP1Dropped'), (13, 'PortXmitWait'), (14, 'PortXmitData'), (15, 'PortRcvData');

CREATE TABLE excuse (
    id INTEGER PRIMARY KEY, -- enum excuse
    text TEXT
) STRICT;
INSERT INTO excuse VALUES (0, NULL), (1, 'not back yet'), (2, 'reboot'), (3, 'link restart'),
    (4, 'recabled'), (5, 'drained'), (6, 'presumed reboot');

-- Thinning folds a run of sweeps into the last of them.
CREATE TABLE sweep (
    id INTEGER PRIMARY KEY,
    at_ms INTEGER NOT NULL,
    at TEXT NOT NULL,
    ms INTEGER NOT NULL,       -- Since the sweep before; 0 for the first.
    grain_ms INTEGER NOT NULL, -- What it has been thinned to, or 0.
    interval_ms INTEGER NOT NULL,
    took_ms INTEGER NOT NULL,
    ports INTEGER NOT NULL,
    unread INTEGER NOT NULL
) STRICT;
CREATE INDEX sweep_by_time ON sweep (at);

-- struct counted_port. A counter that the device lacks is NULL.
CREATE TABLE counted_port (
    id INTEGER PRIMARY KEY,
    node_guid TEXT NOT NULL,
    port INTEGER NOT NULL,
    peer INTEGER NOT NULL,
    read_at_ms INTEGER NOT NULL,
    outcome INTEGER NOT NULL,
    abilities INTEGER NOT NULL,
    saturated INTEGER NOT NULL,
    losses INTEGER NOT NULL,
    link_settings INTEGER NOT NULL,
    outage INTEGER NOT NULL,
    booted_at_ms INTEGER NOT NULL,
    symbol_errors INTEGER, recoveries INTEGER, link_downs INTEGER, rcv_errors INTEGER,
    remote_errors INTEGER, relay_errors INTEGER, xmit_discards INTEGER, xmit_constraint INTEGER,
    rcv_constraint INTEGER, integrity_errors INTEGER, overruns INTEGER, vl15_dropped INTEGER,
    qp1_dropped INTEGER, xmit_wait INTEGER, xmit_data INTEGER, rcv_data INTEGER, xmit_pkts INTEGER,
    rcv_pkts INTEGER, unicast_xmit INTEGER, unicast_rcv INTEGER, multicast_xmit INTEGER,
    multicast_rcv INTEGER
) STRICT;
CREATE UNIQUE INDEX counted_port_by_name ON counted_port (node_guid, port);
CREATE INDEX counted_port_in_doubt ON counted_port (outcome) WHERE outcome > 1 OR saturated;

-- Counter -1 is the SM's count of the cable's losses, for devices that do not count link-downs.
CREATE TABLE rise (
    sweep INTEGER NOT NULL,
    port INTEGER NOT NULL,
    peer INTEGER NOT NULL, -- The port at the far end then, or 0.
    counter INTEGER NOT NULL,
    increase INTEGER NOT NULL,
    at_least INTEGER NOT NULL,
    ms INTEGER NOT NULL,
    mbps INTEGER NOT NULL,
    excuse INTEGER NOT NULL
) STRICT;
CREATE INDEX rise_by_sweep ON rise (sweep);
CREATE INDEX rise_undecided ON rise (port) WHERE excuse = 1;
CREATE INDEX rise_while_drained ON rise (sweep) WHERE excuse = 5;

-- In the order of time, so that a sweep appends and thinning reads a range.
CREATE TABLE flow (
    sweep INTEGER NOT NULL,
    port INTEGER NOT NULL,
    ms INTEGER NOT NULL,
    xmit_words INTEGER, -- Of 4 bytes.
    rcv_words INTEGER,
    xmit_wait INTEGER,
    waited_ms INTEGER,
    at_least INTEGER NOT NULL,
    PRIMARY KEY (sweep, port)
) STRICT, WITHOUT ROWID;

CREATE TABLE alert (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at TEXT NOT NULL,
    event TEXT NOT NULL,
    level TEXT NOT NULL,
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    detail TEXT NOT NULL,
    hook TEXT NOT NULL,
    attempts INTEGER NOT NULL
) STRICT;
CREATE INDEX alert_by_problem ON alert (kind, subject, id);
CREATE INDEX alert_waiting ON alert (id) WHERE hook = 'waiting';

CREATE VIEW port_errors AS
SELECT
    s.at,
    p.node_guid,
    p.port,
    c.name AS counter,
    r.increase,
    r.at_least,
    r.ms / 1000.0 AS seconds,
    e.text AS excuse,
    q.node_guid AS peer_guid,
    q.port AS peer_port,
    nullif(r.mbps, 0) AS mbps
FROM sweep s CROSS JOIN rise r ON r.sweep = s.id JOIN counted_port p ON p.id = r.port
JOIN counter c ON c.id = r.counter LEFT JOIN excuse e ON e.id = r.excuse
LEFT JOIN counted_port q ON q.id = r.peer;

CREATE VIEW port_traffic AS
SELECT
    s.at,
    f.ms / 1000.0 AS seconds,
    p.node_guid,
    p.port,
    4 * f.xmit_words AS xmit_bytes,
    4 * f.rcv_words AS rcv_bytes,
    f.xmit_wait,
    f.waited_ms / 1000.0 AS waited_seconds,
    f.at_least
FROM sweep s CROSS JOIN counted_port p CROSS JOIN flow f ON f.sweep = s.id AND f.port = p.id;

CREATE VIEW port_counters AS
SELECT
    node_guid,
    port,
    strftime('%Y-%m-%dT%H:%M:%fZ', nullif(read_at_ms, 0) / 1000.0, 'unixepoch')
        AS read_at,
    CASE outcome WHEN 0 THEN 'away' WHEN 1 THEN 'read' WHEN 2 THEN 'no answer' ELSE 'refused'
    END AS outcome,
    iif(saturated, (SELECT group_concat(name, ', ') FROM counter WHERE saturated >> id & 1), NULL)
        AS saturated,
    symbol_errors AS SymbolErrorCounter,
    recoveries AS LinkErrorRecoveryCounter,
    link_downs AS LinkDownedCounter,
    rcv_errors AS PortRcvErrors,
    remote_errors AS PortRcvRemotePhysicalErrors,
    relay_errors AS PortRcvSwitchRelayErrors,
    xmit_discards AS PortXmitDiscards,
    xmit_constraint AS PortXmitConstraintErrors,
    rcv_constraint AS PortRcvConstraintErrors,
    integrity_errors AS LocalLinkIntegrityErrors,
    overruns AS ExcessiveBufferOverrunErrors,
    vl15_dropped AS VL15Dropped,
    qp1_dropped AS QP1Dropped,
    xmit_wait AS PortXmitWait,
    xmit_data AS PortXmitData,
    rcv_data AS PortRcvData,
    xmit_pkts AS PortXmitPkts,
    rcv_pkts AS PortRcvPkts,
    unicast_xmit AS PortUnicastXmitPkts,
    unicast_rcv AS PortUnicastRcvPkts,
    multicast_xmit AS PortMulticastXmitPkts,
    multicast_rcv AS PortMulticastRcvPkts
FROM counted_port;

CREATE VIEW counter_sweeps AS
SELECT
    at,
    ms / 1000.0 AS seconds,
    took_ms / 1000.0 AS took_seconds,
    ports,
    unread
FROM sweep;

CREATE VIEW alerts AS
SELECT
    id,
    at,
    event,
    level,
    kind,
    subject,
    detail,
    hook
FROM alert;
