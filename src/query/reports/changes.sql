-- The changes, newest first, a line each: all, or those of a node or a port.
-- usage: changes [NODE:past_node] [--from MOMENT:time] [--to MOMENT:time] [--limit N:integer]
--
-- A port's changes are those of its link, its cable and its settings, not of the routes over it.
SELECT id AS change, at, cause, who, why, sm_guid,
       (SELECT count(DISTINCT node) FROM main.touch WHERE change = c.id AND node) AS nodes
FROM changes c
WHERE id > :pruned_to
    AND at >= strftime('%Y-%m-%dT%H:%M:%fZ', ifnull(:from, 0) / 1000.0, 'unixepoch')
    AND (:to IS NULL OR at <= strftime('%Y-%m-%dT%H:%M:%fZ', :to / 1000.0, 'unixepoch'))
    AND (:node_all IS NULL OR id IN (
        SELECT change FROM main.touch WHERE node_guid IN (SELECT value FROM json_each(:node_all))))
    AND (:node_port IS NULL OR id IN (
        SELECT since FROM main.port
        WHERE node = (SELECT node FROM node WHERE guid = :node) AND port = :node_port
        UNION
        SELECT since FROM main.port_past
        WHERE node = (SELECT node FROM node WHERE guid = :node) AND port = :node_port))
ORDER BY id DESC
LIMIT ifnull(:limit, 20);
