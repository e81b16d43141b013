-- The cables that `problems` speaks of. A table, since SQLite 3.54 lets a statement open 1,000 tables,
-- and counts those of a view or a WITH clause again each time that it is named.
CREATE TEMP TABLE troubled_cables AS
SELECT *,
    (SELECT name FROM known_nodes WHERE guid = a_guid) || '/' || a_port || ' - ' ||
    (SELECT name FROM known_nodes WHERE guid = b_guid) || '/' || b_port AS ends,
    (SELECT type FROM known_nodes WHERE guid = a_guid) = 'switch' AND
    (SELECT type FROM known_nodes WHERE guid = b_guid) = 'switch' AS trunk,
    coalesce((SELECT built_into FROM known_nodes WHERE guid = a_guid),
             (SELECT built_into FROM known_nodes WHERE guid = b_guid)) IS NOT NULL AS internal,
    drained OR (SELECT drained FROM known_nodes WHERE guid = a_guid)
            OR (SELECT drained FROM known_nodes WHERE guid = b_guid) AS planned
FROM cables WHERE troubled;
