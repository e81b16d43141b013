-- The busiest links between switches, by the host-to-host routes that cross them.
-- usage: balance [--limit N:integer]
SELECT (SELECT name FROM known_nodes WHERE guid = switch_guid) AS "from", port,
       (SELECT name FROM known_nodes WHERE guid = peer_guid) AS "to", peer_port,
       routes,
       round(routes / (SELECT avg(routes) FROM link_load), 2) AS times_mean
FROM (SELECT * FROM link_load ORDER BY routes DESC, switch_guid, port LIMIT ifnull(:limit, 20));
