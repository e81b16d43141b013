-- Only the best kind of match counts. A missing adapter is still its host's, unless another has its name.
WITH
matched AS (
    SELECT guid, type, n_ports, name, present,
        iif(ifnull(name_match(:name, name), 9) <= ifnull(name_match(:name, description), 9),
            name, description) AS text
    FROM known_nodes
    -- A short name, such as core:L07, lacks what follows the colon in the full one.
    WHERE name LIKE '%' || substr(:name, 1, instr(:name || ':', ':') - 1) || '%'
        OR description LIKE '%' || substr(:name, 1, instr(:name || ':', ':') - 1) || '%'
),
found AS MATERIALIZED (
    SELECT *, name_match(:name, text) + iif(present, 0, 10) AS rank,
        iif(type <> 'switch' AND name_match(:name, text) >= 2, text, NULL) AS of_host
    FROM matched
),
best AS MATERIALIZED (SELECT * FROM found WHERE rank = (SELECT min(rank) FROM found))
SELECT guid, NULL, type, n_ports, name, of_host, NOT present FROM (
    SELECT * FROM best
    UNION ALL
    SELECT * FROM found f
    WHERE rank = (SELECT min(rank) + 10 FROM found)
        AND same_host(of_host, (SELECT of_host FROM best))
        AND lower(text) NOT IN (SELECT lower(text) FROM best)
    GROUP BY lower(text))
ORDER BY name, guid;
