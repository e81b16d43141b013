-- Only the best kind of match counts.
WITH found AS MATERIALIZED (
    SELECT guid, type, n_ports, name, present,
        min(coalesce(name_match(:name, name), name_match(:name, description)),
            coalesce(name_match(:name, description), name_match(:name, name)))
        + iif(present, 0, 10) AS rank
    FROM known_nodes
    WHERE name LIKE '%' || :name || '%' OR description LIKE '%' || :name || '%'
)
SELECT guid, NULL, type, n_ports, name || iif(present, '', ' (missing)')
FROM found WHERE rank = (SELECT min(rank) FROM found)
ORDER BY name, guid;
