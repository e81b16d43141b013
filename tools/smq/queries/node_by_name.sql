-- Only the best kind of match counts. An adapter is "HOST DEVICE", a switch "MF0;HOST:MODEL/U1".
WITH found AS MATERIALIZED (
    SELECT guid, type, n_ports, name, present,
        CASE WHEN :name IN (name, description) THEN 1
             WHEN lower(:name) IN (lower(name), lower(description)) THEN 2
             WHEN lower(:name) || ' ' IN (lower(substr(name, 1, length(:name) + 1)),
                                          lower(substr(description, 1, length(:name) + 1))) THEN 3
             WHEN instr(lower(description), 'mf0;' || lower(:name) || ':') = 1 THEN 3
             WHEN instr(lower(description), lower(:name) || '.') = 1 THEN 4
        END + iif(present, 0, 10) AS rank
    FROM known_nodes
    WHERE name LIKE '%' || :name || '%' OR description LIKE '%' || :name || '%'
)
SELECT guid, NULL, type, n_ports, name || iif(present, '', ' (missing)')
FROM found WHERE rank = (SELECT min(rank) FROM found)
ORDER BY name, guid;
