-- Who was in a partition, when, and by which command or load of the partitions file.
-- usage: members PARTITION:partition [--from MOMENT:audit_moment] [--to MOMENT:audit_moment]
WITH
of_partition AS MATERIALIZED (
    SELECT *, lead(since) OVER (PARTITION BY port_guid, pkey ORDER BY since) = until AS goes_on
    FROM spells WHERE name = :partition_name OR :partition_name IS NULL AND pkey = :partition
),
found AS MATERIALIZED (
    SELECT *,
           coalesce(granting_command, granting_load(type, port_guid, pkey, membership, load_in_force))
               AS granted,
           iif(until = spell_until,
               coalesce(revoking_load(type, port_guid, pkey, membership, load_in_force, until),
                        revoking_command), NULL) AS revoked
    FROM of_partition WHERE since <= ifnull(:to, since) AND until > ifnull(:from, 0)
)
SELECT node, port_guid, name AS "partition", printf('0x%04x', pkey) AS pkey, membership,
       (SELECT at FROM changes WHERE id = since) AS "from",
       (SELECT at FROM changes WHERE id = until) AS "to",
       since AS from_change, nullif(until, 1 << 62) AS to_change, granted AS load_change,
       (SELECT text FROM load_text WHERE change <= granted AND (change = granted OR NOT is_command)
        ORDER BY change DESC) AS by_load,
       revoked AS end_load_change,
       coalesce((SELECT text FROM load_text
                 WHERE change <= revoked AND (change = revoked OR NOT is_command) ORDER BY change DESC),
                (SELECT iif(goes_on, 'goes on; ', '') || cause FROM changes WHERE id = until))
           AS ended_by
FROM found
UNION ALL
SELECT NULL, NULL, NULL, NULL, 'not known', from_at, until_at, since, until, NULL,
       'a gap in history: ' || cause, NULL, NULL
FROM gaps WHERE until > ifnull(:from, 0) AND since < ifnull(:to + :to_in_gap, until)
UNION ALL
-- The time before a cold start is not lost, so it is shown only if no other is asked about.
SELECT NULL, NULL, NULL, NULL, 'not known', NULL, at, 0, 1, NULL, 'history begins: ' || cause,
       NULL, NULL
FROM changes
WHERE id = 1 AND (:to = 0 OR ifnull(:from, 0) = 0 AND cause NOT GLOB 'cold start*')
ORDER BY from_change, node NULLS LAST, port_guid;
