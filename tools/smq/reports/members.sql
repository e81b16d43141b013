-- Who was in a partition, when, and by which load of the partitions file.
-- usage: members PARTITION:partition [--from MOMENT:audit_moment] [--to MOMENT:audit_moment]
WITH loads AS MATERIALIZED (
    SELECT change, printf('%s (%.12s) loaded %s by uid %s', ifnull(path, 'no file'), sha256,
                          loaded_at, ifnull(loaded_by_uid, 'unknown')) AS text
    FROM policy_loads WHERE kind = 'partitions' AND accepted
)
SELECT (SELECT name FROM known_ports WHERE port_guid = m.port_guid) AS node,
       port_guid, name AS "partition", printf('0x%04x', pkey) AS pkey, membership,
       from_at AS "from", until_at AS "to",
       since AS from_change, until AS to_change, load_change,
       (SELECT text FROM loads WHERE change <= load_change ORDER BY change DESC) AS by_load
FROM membership_history m
WHERE (name = :partition_name OR :partition_name IS NULL AND pkey = :partition)
    AND since <= ifnull(:to, since) AND (until IS NULL OR until > ifnull(:from, 0))
ORDER BY since, node, port_guid;
