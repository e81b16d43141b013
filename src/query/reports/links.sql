-- Every live cable, or one node's.
-- usage: links [NODE:node]
SELECT a_name AS a, a_port, b_name AS b, b_port, mbps / 1000.0 AS gbps, state, a_guid, b_guid
FROM cables
WHERE live AND (:node IS NULL
                OR a_guid = :node AND a_port = ifnull(:node_port, a_port)
                OR b_guid = :node AND b_port = ifnull(:node_port, b_port))
ORDER BY a, a_guid, a_port;
