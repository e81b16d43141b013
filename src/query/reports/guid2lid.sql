-- The LIDs as OpenSM's guid2lid file, those of missing ports included.
-- output: lines
SELECT iif(blank, '', printf('%s 0x%04x 0x%04x', port_guid, lid, lid + (1 << lmc) - 1)) AS line
FROM known_ports CROSS JOIN (SELECT 0 AS blank UNION ALL SELECT 1)
WHERE port_guid IS NOT NULL AND lid > 0
ORDER BY lid, blank;
