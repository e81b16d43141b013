-- The changes, newest first, each with its cause and what it did.
-- usage: log [NODE:past_node] [--since MOMENT:moment] [--limit N:integer] [--follow]
--
-- The lines under each change are: SELECT summary FROM history WHERE change = ?
SELECT id AS change, at, sm_guid, cause
FROM changes
WHERE id > max(ifnull(:since, 0), :pruned_to)
    AND (:node_all IS NULL OR id IN (
        SELECT change FROM touch WHERE node_guid IN (SELECT value FROM json_each(:node_all))))
ORDER BY id DESC
LIMIT coalesce(:limit, iif(:since IS NULL, 20, -1));
