-- What smq job works in. It reads the tables of `main`, which have all times, and not their stand-ins.
CREATE TEMP TABLE job_adapter (
    node INTEGER, port INTEGER, -- -1 for all its ports.
    host INTEGER, since INTEGER, until INTEGER,
    PRIMARY KEY (node, port)
) WITHOUT ROWID;
CREATE TEMP TABLE job_stranger (name TEXT);
-- struct spell. One that lasts to the end of the period ends in the change after it.
CREATE TEMP TABLE job_spell (
    kind TEXT, node INTEGER, port INTEGER, peer_node INTEGER, peer_port INTEGER, pkey INTEGER,
    since INTEGER, until INTEGER, count INTEGER, total INTEGER
);

CREATE TEMP VIEW every_node AS
SELECT *, CAST(1 << 62 AS INTEGER) AS until FROM main.node UNION ALL SELECT * FROM main.node_past;
CREATE TEMP VIEW every_port AS
SELECT *, CAST(1 << 62 AS INTEGER) AS until FROM main.port UNION ALL SELECT * FROM main.port_past;
CREATE TEMP VIEW every_name AS
SELECT *, CAST(1 << 62 AS INTEGER) AS until FROM main.node_name
UNION ALL SELECT * FROM main.node_name_past;

-- Each node of the period, with its last name in it.
CREATE TEMP TABLE job_node (node INTEGER PRIMARY KEY, guid TEXT, name TEXT, since INTEGER);
INSERT INTO job_node
SELECT node, guid, name, max(since) FROM every_name WHERE since <= :to AND until > :from GROUP BY node;
