-- The rows that hold at the start of the period; then, in order, each that ends or begins in it.
CREATE TEMP TABLE job_block (block INTEGER PRIMARY KEY);
INSERT OR IGNORE INTO job_block
WITH RECURSIVE up (block, last) AS (
    SELECT DISTINCT first_lid / 64, last_lid / 64 FROM job_port WHERE first_lid
    UNION SELECT block + 1, last FROM up WHERE block < last)
SELECT block FROM up;

-- Of a block's later past only the first row can matter, and there may be millions of others.
CREATE TEMP TABLE job_past_block AS
SELECT node, block, since, until, data FROM main.lft_block_past
WHERE until > :from AND until <= :to AND +block IN job_block
UNION ALL
SELECT p.node, p.block, p.since, p.until, p.data
FROM (SELECT DISTINCT node FROM every_node
      WHERE type = 'switch' AND EXISTS (SELECT 1 FROM main.lft_block_past WHERE until > :to)) s
CROSS JOIN job_block b
CROSS JOIN main.lft_block_past p ON p.node = s.node AND p.block = b.block AND p.until = (
    SELECT min(until) FROM main.lft_block_past WHERE node = s.node AND block = b.block AND until > :to)
WHERE p.since <= :to;

-- `kind` is enum row_kind.
CREATE TEMP VIEW job_row
    (since, until, kind, node, number, data, peer_node, peer_port, mbps, losses, lid, lmc) AS
SELECT since, until, 0, node, 0, lft_top, 0, 0, 0, 0, 0, 0 FROM every_node
UNION ALL
SELECT since, until, 1, node, port, present AND raw_live AND state = 'active', raw_peer_node,
       raw_peer_port, mbps, cable_losses, lid, lmc
FROM every_port
UNION ALL
SELECT since, 1 << 62, 2, node, block, data, 0, 0, 0, 0, 0, 0 FROM main.lft_block
WHERE node IN (SELECT node FROM main.node WHERE type = 'switch') AND block IN job_block
UNION ALL
SELECT since, until, 2, node, block, data, 0, 0, 0, 0, 0, 0 FROM job_past_block
UNION ALL
SELECT since, 1 << 62, 3, node, port, data, 0, 0, 0, 0, 0, 0 FROM main.pkey_table
WHERE node IN (SELECT node FROM job_port) AND NOT instr(known, '0')
UNION ALL
SELECT since, until, 3, node, port, data, 0, 0, 0, 0, 0, 0 FROM main.pkey_table_past
WHERE node IN (SELECT node FROM job_port) AND NOT instr(known, '0');

SELECT :from, 1, kind, node, number, data, peer_node, peer_port, mbps, losses, lid, lmc
FROM job_row WHERE since <= :from AND until > :from;

SELECT until, 0, kind, node, number, NULL, 0, 0, 0, 0, 0, 0
FROM job_row WHERE :from < :to AND until > :from AND until <= :to
UNION ALL
SELECT since, 1, kind, node, number, data, peer_node, peer_port, mbps, losses, lid, lmc
FROM job_row WHERE :from < :to AND since > :from AND since <= :to AND until > :from
ORDER BY 1, 2;
