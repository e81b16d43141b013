-- All that one change did, or did to one node.
-- usage: show CHANGE:moment [NODE:past_node] [--limit N:integer]
--
-- The lines under it are: SELECT summary FROM history WHERE change = ?
-- The limit is on the lines about each view.
SELECT id AS change, at, sm_guid, cause, who, why,
    (SELECT name FROM known_ports WHERE port_guid = sm_guid) AS sm_name
FROM changes WHERE id = :change;
