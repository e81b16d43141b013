-- The lines of `history` that one of its parts has for a change, each with the node's name of that
-- time. lines.c defines `part` before this.
SELECT object,
    coalesce((SELECT name FROM main.node_name WHERE guid = node_guid AND since <= :change),
             (SELECT name FROM main.node_name_past WHERE guid = node_guid AND until > :change
                  AND since <= :change),
             (SELECT name FROM main.node_name_past WHERE guid = node_guid AND until = :change)),
    node_guid, key, old, new,
    key || ': ' || ifnull(old, 'none') || ' -> '
        || ifnull(iif(object = 'routes' AND old NOTNULL, substr(new, 6), new), 'none'),
    iif(object = 'links', key || ': '
        || coalesce((SELECT short_name FROM known_nodes WHERE guid = substr(old, 1, 18))
                    || substr(old, 19), old, 'none') || ' -> '
        || coalesce((SELECT short_name FROM known_nodes WHERE guid = substr(new, 1, 18))
                    || substr(new, 19), new, 'none'), NULL)
FROM part WHERE change = :change;
