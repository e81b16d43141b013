-- One switch, port by port: the link, the far end, and how many LIDs leave by it.
-- usage: switch SWITCH:switch
WITH forwarded AS MATERIALIZED (
    SELECT port, count(*) AS lids FROM routes WHERE switch_guid = :switch GROUP BY port
), plugged AS MATERIALIZED (
    SELECT port, peer_guid, peer_port FROM cable_history WHERE node_guid = :switch AND until IS NULL
)
SELECT p.port,
       iif(p.present, p.state, 'missing') AS state,
       iif(p.state = 'down' OR p.port = 0, iif(p.disabled, 'disabled', NULL), lanes || 'x ' || speed) AS link,
       iif(p.state = 'down', NULL, mtu) AS mtu,
       iif(p.port = 0, p.name || ' itself, lid ' || p.lid,
           (SELECT name FROM known_nodes WHERE guid = c.peer_guid)) AS peer,
       c.peer_port,
       ifnull(lids, 0) AS lids,
       coalesce(
           (SELECT state || ifnull(': ' || drain_reason, '') FROM cables
            WHERE a_guid = :switch AND a_port = p.port),
           (SELECT state || ifnull(': ' || drain_reason, '') FROM cables
            WHERE a_guid = c.peer_guid AND a_port = c.peer_port)) AS cable,
       (SELECT group_concat(text, '; ') FROM notes WHERE node_guid = :switch AND port = p.port)
           AS notes
FROM known_ports p LEFT JOIN plugged c USING (port) LEFT JOIN forwarded USING (port)
WHERE node_guid = :switch AND p.port = ifnull(:switch_port, p.port)
ORDER BY p.port;
