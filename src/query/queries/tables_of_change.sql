SELECT source FROM touch WHERE change = :change AND (:node IS NULL OR node_guid = :node)
GROUP BY source;
