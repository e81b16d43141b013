-- The last sweep of the judged period. Windows end there, so no problem clears just because nobody
-- is looking. `trouble` says why the counters cannot be relied on.
CREATE TEMP VIEW counter_freshness AS
SELECT from_ms, to_ms, ifnull(s.at_ms, to_ms) AS end_ms, s.at, s.ports, s.unread,
       CASE WHEN file_trouble IS NOT NULL THEN file_trouble
            WHEN to_ms - s.at_ms > 3 * max(s.interval_ms, s.took_ms) + 2000
                THEN 'no counters have been read since ' || s.at || '; is sqlsm-perfd running?'
       END AS trouble
FROM judged_period
LEFT JOIN sweep s ON s.id = (SELECT max(id) FROM sweep WHERE at_ms <= to_ms);
