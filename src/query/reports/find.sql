-- The nodes, ports, cables, partitions and groups that a text names or is part of, best first.
-- usage: find TEXT [--limit N:integer]
--
-- The text may be the subject of a problem. `exact` is 1 if it is the thing's whole name or number.
WITH
wanted AS MATERIALIZED (SELECT lower(trim(:text)) AS text),
named AS (
    SELECT type, guid, lid, present, coalesce(name, description) AS name,
           lower(coalesce(name, description)) AS low, description, text
    FROM wanted CROSS JOIN node
),
found (kind, name, id, port, detail, exact) AS (
    SELECT iif(type = 'ca', 'adapter', type), name, guid, NULL,
           iif(present, '', 'missing, ') || ifnull('lid ' || lid, 'no lid'),
           text IN (low, guid) OR text IS CAST(lid AS TEXT)
    FROM named
    WHERE instr(low, text) OR instr(lower(description), text) OR text = CAST(lid AS TEXT)
        OR length(text) > 5 AND instr(guid, text)
    UNION ALL
    SELECT iif(instr(substr(text, length(low) + 1), ' - '), 'cable', 'port'),
           name || substr(trim(:text), length(low) + 1), guid,
           CAST(substr(text, length(low) + 2) AS INTEGER), NULL, 1
    FROM named WHERE instr(text, '/') AND instr(text, low || '/') = 1
        AND substr(text, length(low) + 2, 1) GLOB '[0-9]'
    UNION ALL
    SELECT 'port', name || '/' || port, node_guid, port, 'port GUID ' || port_guid, 1
    FROM known_ports WHERE port_guid = lower(trim(:text)) AND port_guid <> node_guid
    UNION ALL
    SELECT 'partition', name, key, NULL, 'P_Key ' || key,
           text IN (lower(name), key, lower(name) || ' ' || key)
    FROM wanted, (SELECT name, printf('0x%04x', pkey) AS key FROM partitions)
    WHERE instr(lower(name) || ' ' || key, text)
    UNION ALL
    SELECT 'group', mgid, mgid, NULL, members || ' joined', text = mgid
    FROM wanted, mcast_groups WHERE instr(text, ':') AND instr(mgid, text)
)
SELECT * FROM found
ORDER BY exact DESC, length(name), name
LIMIT ifnull(:limit, 50);
