-- The cables that are down, avoided or slow, or that have had errors in the last day, by GUID.
--
-- A row with no GUID says that the errors of every cable are unknown, and why.
UPDATE judged_period SET from_ms = (SELECT end_ms FROM counter_freshness) - 86400000;

SELECT NULL AS a_guid, NULL AS a_port, NULL AS state, 'unknown' AS verdict, NULL AS errors,
       ifnull(trouble, 'no counters have been read; start sqlsm-perfd') AS evidence
FROM counter_freshness WHERE trouble IS NOT NULL OR at IS NULL;

SELECT a_guid, a_port, ifnull(max(state), 'live') AS state, max(verdict) AS verdict,
       max(errors) AS errors, max(evidence) AS evidence
FROM (SELECT a_guid, a_port, iif(state = 'live' AND mbps < best_mbps, 'slow', state) AS state,
             NULL AS verdict, NULL AS errors, NULL AS evidence
      FROM cables WHERE troubled AND (state <> 'live' OR mbps < best_mbps)
      UNION ALL
      SELECT a_guid, a_port, NULL, verdict, errors, evidence FROM cable_verdicts)
GROUP BY a_guid, a_port;
