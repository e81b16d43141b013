-- Every port, or one node's: state, rate, and what is at the far end.
-- usage: ports [NODE:node]
SELECT name, port, port_guid, lid, state,
       iif(state = 'down', iif(disabled, 'disabled', NULL), lanes || 'x ' || speed) AS link,
       iif(state = 'down', NULL, mtu) AS mtu,
       (SELECT name FROM known_nodes WHERE guid = peer_guid) AS peer, peer_port
FROM ports
WHERE (:node IS NULL OR node_guid = :node) AND (:node_port IS NULL OR port = :node_port)
ORDER BY name, node_guid, port;
