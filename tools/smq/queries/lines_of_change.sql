SELECT object, (SELECT name FROM known_nodes WHERE guid = node_guid) AS node, node_guid, key, old,
       new, summary
FROM history WHERE change = :change;
