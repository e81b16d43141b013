-- How many changes there were in each of 120 equal parts of the history, or of a period.
-- usage: timeline [--from MOMENT:time] [--to MOMENT:time] [--limit N:integer]
--
-- The limit is the number of parts. `in_gap` is 1 where some of the time has no record.
WITH RECURSIVE
period AS MATERIALIZED (
    SELECT from_ms, max(to_ms - from_ms, 0) + 1 AS ms, max(min(ifnull(:limit, 120), 10000), 1) AS parts
    FROM (SELECT ifnull(:from, (SELECT CAST(round((julianday(at) - 2440587.5) * 86400000) AS INTEGER)
                                FROM changes WHERE id > :pruned_to ORDER BY id)) AS from_ms,
                 ifnull(:to, to_ms) AS to_ms
          FROM judged_period)
    WHERE from_ms NOTNULL
),
nth (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM nth, period WHERE n + 1 < parts),
parts AS MATERIALIZED (
    SELECT strftime('%Y-%m-%dT%H:%M:%fZ', (from_ms + ms * n / parts) / 1000.0, 'unixepoch') AS from_at,
           strftime('%Y-%m-%dT%H:%M:%fZ', (from_ms + ms * (n + 1) / parts - 1) / 1000.0, 'unixepoch') AS to_at
    FROM period, nth
),
lacking AS MATERIALIZED (SELECT from_at, until_at FROM gaps)
SELECT from_at AS "from", to_at AS "to",
       (SELECT count(*) FROM changes WHERE at BETWEEN from_at AND to_at) AS changes,
       EXISTS (SELECT 1 FROM lacking g WHERE g.from_at < to_at AND g.until_at > parts.from_at) AS in_gap
FROM parts;
