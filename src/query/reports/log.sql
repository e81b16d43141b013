-- The changes, newest first, each with its cause and what it did.
-- usage: log [NODE:past_node] [--since MOMENT:moment] [--to MOMENT:moment] [--limit N:integer] [--oneline] [--follow]
--
-- The lines under each change are: SELECT summary FROM history WHERE change = ?
SELECT id AS change, at, sm_guid, cause, who, why,
    (SELECT name FROM known_ports WHERE port_guid = sm_guid) AS sm_name
FROM changes
WHERE id > max(ifnull(:since, 0), :pruned_to) AND id <= ifnull(:to, 1 << 62)
    AND (:node_all IS NULL OR id IN (
        SELECT change FROM touch WHERE node_guid IN (SELECT value FROM json_each(:node_all))))
ORDER BY id DESC
LIMIT coalesce(:limit, iif(:since IS NULL, 20, -1));
