-- For `log -f`. The last change seen comes again if it has grown since.
SELECT id AS change, at, sm_guid, cause, who, why,
    (SELECT name FROM known_ports WHERE port_guid = sm_guid) AS sm_name
FROM changes
WHERE id >= :seen AND (id > :seen OR at > :seen_at)
    AND (:node_all IS NULL OR EXISTS (
        SELECT 1 FROM touch
        WHERE node_guid IN (SELECT value FROM json_each(:node_all)) AND change = changes.id))
ORDER BY id;
