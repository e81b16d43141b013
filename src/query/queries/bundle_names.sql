-- Every text of the site's that the database holds, whatever --at says. The columns are the kind
-- of stand-in, and the text.
WITH
every_node AS (
    SELECT node, type, description, name, drain_reason FROM main.node
    UNION SELECT node, type, description, name, drain_reason FROM main.node_past
    UNION SELECT node, type, name, NULL, NULL FROM main.node_name
    UNION SELECT node, type, name, NULL, NULL FROM main.node_name_past
),
texts (rank, place, kind, text) AS (
    SELECT 1, node, iif(type = 'switch', 'switch', 'host'), description FROM every_node
    UNION SELECT 1, node, iif(type = 'switch', 'switch', 'host'), name FROM every_node
    UNION SELECT 2, pkey, 'partition', name FROM main.partition
    UNION SELECT 2, pkey, 'partition', name FROM main.partition_past
    UNION SELECT 3, kind_number, '/' || kind || '_file', path FROM main.document
    UNION SELECT 3, kind_number, '/' || kind || '_file', path FROM main.document_past
    UNION SELECT 4, node, 'service', name FROM main.service
    UNION SELECT 4, node, 'service', name FROM main.service_past
    UNION SELECT 5, node, 'reason', drain_reason FROM every_node
    UNION SELECT 5, node, 'reason', cable_drain_reason FROM main.port
    UNION SELECT 5, node, 'reason', cable_drain_reason FROM main.port_past
    UNION SELECT 5, 0, 'reason', reason FROM main.edited_hardware
    UNION SELECT 5, 0, 'reason', reason FROM main.edited_hardware_past
    UNION SELECT 5, 0, 'reason', why FROM main.change
    UNION SELECT 6, 0, 'user', who FROM main.change
)
SELECT kind, text FROM texts WHERE text <> '' ORDER BY rank, place;
