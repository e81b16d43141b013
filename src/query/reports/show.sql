-- All that one change did, or did to one node.
-- usage: show CHANGE:moment [NODE:past_node]
--
-- The lines under it are: SELECT summary FROM history WHERE change = ?
SELECT id AS change, at, sm_guid, cause FROM changes WHERE id = :change;
