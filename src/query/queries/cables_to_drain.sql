-- The bad cables that sqlsm-perfd may drain, worst first, each with what is left of its budget. It
-- knows its own drains by their reason. A cable that anybody has undrained is left alone for 30 days.
WITH undrained AS MATERIALIZED (
    SELECT guid, port FROM main.edited_hardware_past
    WHERE kind = 'drain' AND ifnull((SELECT at FROM change WHERE id = until), '')
        > strftime('%Y-%m-%dT%H:%M:%fZ', :now_ms / 1000, 'unixepoch', '-30 days')
)
SELECT a_guid, a_port, cable, 'bad cable: ' || faults,
       (SELECT drain_limit FROM thresholds)
       - (SELECT count(*) FROM hardware_edits WHERE kind = 'drain' AND reason GLOB 'bad cable: *')
FROM cable_verdicts v CROSS JOIN cables c USING (a_guid, a_port, b_guid, b_port)
CROSS JOIN known_nodes a ON a.guid = v.a_guid CROSS JOIN known_nodes b ON b.guid = v.b_guid
WHERE verdict = 'bad' AND c.live AND a.type = 'switch' AND b.type = 'switch'
    AND NOT (c.drained OR a.drained OR b.drained)
    AND (a_guid, a_port) NOT IN undrained AND (b_guid, b_port) NOT IN undrained
    AND (SELECT routing_engine FROM subnet) IS NOT 'another SM'
ORDER BY error_rate DESC, errors DESC, link_downs DESC, cable;
