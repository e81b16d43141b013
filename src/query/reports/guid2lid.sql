-- The LIDs as OpenSM's guid2lid file, those of missing ports included.
-- output: lines
WITH entry AS (
    SELECT port_guid, lid, lmc FROM known_ports WHERE port_guid IS NOT NULL AND lid > 0
    UNION ALL
    -- Imported for ports that have yet to be seen. A stale file may have named a LID twice. These
    -- have no history, so the past is given without them.
    SELECT min(guid), lid, lmc FROM imported_lid
    WHERE :as_of = (SELECT max(id) FROM main.change)
        AND lid NOT IN (SELECT lid FROM known_ports WHERE port_guid IS NOT NULL AND lid > 0)
    GROUP BY lid),
-- An imported LID is taken for the start of a range, unless another entry lies within that.
bounded AS (
    SELECT port_guid, lid,
        iif(lead(lid) OVER (ORDER BY lid) < lid + (1 << lmc), lid, lid + (1 << lmc) - 1) AS top
    FROM entry)
SELECT iif(blank, '', printf('%s 0x%04x 0x%04x', port_guid, lid, top)) AS line
FROM bounded CROSS JOIN (SELECT 0 AS blank UNION ALL SELECT 1)
ORDER BY lid, blank;
