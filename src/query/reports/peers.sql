-- Who could talk to a node, through which partition, from when to when, and by whose change.
-- usage: peers NODE:past_node [--from MOMENT:audit_moment] [--to MOMENT:audit_moment]
--
-- Two ports can talk if both have a key in their tables, and not both as limited members. A node
-- that is given by name also stands for any other adapter, for as long as that one had the name.
WITH
in_period AS NOT MATERIALIZED (
    SELECT *,
           coalesce(granting_command, granting_load(type, port_guid, pkey, membership, load_in_force))
               AS granted,
           iif(until = spell_until,
               coalesce(revoking_load(type, port_guid, pkey, membership, load_in_force, until),
                        revoking_command), NULL) AS revoked
    FROM spells
    WHERE idx IS NOT NULL AND since <= ifnull(:to, since) AND until > ifnull(:from, 0)
),
own AS MATERIALIZED (
    SELECT * FROM in_period
    WHERE port IN (0, ifnull(:node_port, port))
        AND (node_guid IN (SELECT value FROM json_each(:node_all))
             OR name_match(:node_name, node) IS NOT NULL)
),
others AS MATERIALIZED (
    SELECT * FROM in_period WHERE pkey IN (SELECT pkey FROM own)
        -- A host is no peer of its own.
        AND NOT (json_array_length(:node_all) > 1
                 AND node_guid IN (SELECT value FROM json_each(:node_all)))
),
pairs AS (
    SELECT a.node, a.port_guid, a.membership, a.name, a.pkey,
           b.node AS peer, b.port_guid AS peer_port_guid, b.membership AS peer_membership,
           max(a.since, b.since) AS since, min(a.until, b.until) AS until,
           max(a.granted, b.granted) AS granted,
           CASE WHEN a.until < b.until THEN a.revoked WHEN b.until < a.until THEN b.revoked
                ELSE coalesce(min(a.revoked, b.revoked), a.revoked, b.revoked) END AS revoked
    FROM own a JOIN others b USING (pkey)
    WHERE b.node_guid IS NOT a.node_guid AND a.since < b.until AND b.since < a.until
        AND NOT (a.membership = 'limited' AND b.membership = 'limited')
),
found AS (
    SELECT *, lead(since) OVER (PARTITION BY port_guid, peer_port_guid, pkey ORDER BY since) = until
                  AS goes_on
    FROM pairs
)
SELECT node, port_guid, membership, peer, peer_port_guid, peer_membership, name AS "partition",
       printf('0x%04x', pkey) AS pkey,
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
SELECT NULL, NULL, 'not known', NULL, NULL, 'not known', NULL, NULL, from_at, until_at, since, until,
       NULL, 'a gap in history: ' || cause, NULL, NULL
FROM gaps WHERE until > ifnull(:from, 0) AND since < ifnull(:to + :to_in_gap, until)
UNION ALL
-- The time before a cold start is not lost, so it is shown only if no other is asked about.
SELECT NULL, NULL, 'not known', NULL, NULL, 'not known', NULL, NULL, NULL, at, 0, 1, NULL,
       'history begins: ' || cause, NULL, NULL
FROM changes
WHERE id = 1 AND (:to = 0 OR ifnull(:from, 0) = 0 AND cause NOT GLOB 'cold start*')
ORDER BY from_change, pkey NULLS LAST, peer, peer_port_guid, port_guid;
