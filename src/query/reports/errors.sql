-- Cables with errors in the last day, or since a moment, worst first.
-- usage: errors [--since MOMENT:time]
--
-- A verdict is bad, slow, unknown, or ok for errors that are few or have an excuse.
UPDATE judged_period SET from_ms = ifnull(:since, (SELECT end_ms FROM counter_freshness) - 86400000);

SELECT 'unknown' AS verdict, 'every cable' AS cable, NULL AS errors, NULL AS error_rate,
       NULL AS link_downs, at AS last_at,
       ifnull(trouble, 'no counters have been read; start sqlsm-perfd') AS evidence
FROM counter_freshness WHERE trouble IS NOT NULL OR at IS NULL;

SELECT verdict, cable, errors, iif(error_rate, printf('%.1e', error_rate) + 0, NULL) AS error_rate,
       link_downs, last_at, evidence
FROM cable_verdicts;
