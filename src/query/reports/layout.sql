-- Every remembered node with its tier, and the cables that lead up from it: what a map is drawn from.
--
-- Hosts are tier 0. `cables` is a JSON array with [port, the far node's id, its port] for each cable
-- to a higher tier, or to a higher id in the same one. An id holds only within one answer.
CREATE TEMP TABLE placed (node INTEGER PRIMARY KEY, tier, box, short_name, position);
INSERT INTO placed
SELECT n.node, tier, box, short_name, t.rowid FROM tiers t CROSS JOIN node n ON n.guid = t.switch_guid;

SELECT n.node AS id, guid, coalesce(name, description) AS name,
       nullif(short_name, coalesce(name, description)) AS short_name, ifnull(tier, 0) AS tier, box,
       CASE WHEN NOT present THEN 'missing' WHEN drained THEN 'drained' ELSE 'up' END AS state,
       (SELECT '[' || ifnull(group_concat(printf('[%d,%d,%d]', port, raw_peer_node, raw_peer_port)), '') || ']'
        FROM (SELECT port, raw_peer_node, raw_peer_port FROM port
              WHERE node = n.node AND raw_peer_node
              ORDER BY port LIMIT -1) -- For the limit, see census.sql.
        WHERE (ifnull((SELECT tier FROM placed WHERE node = raw_peer_node), 0), raw_peer_node, raw_peer_port)
            > (ifnull(own.tier, 0), n.node, port)) AS cables
FROM node n LEFT JOIN placed own USING (node)
WHERE type <> 'ca' OR system_guid IS guid
    OR (SELECT built_into FROM known_nodes k WHERE k.guid = n.guid) IS NULL
ORDER BY position NULLS LAST, n.node;
