-- The gap that holds a time, at which :change was in force. That change's own moment is known.
SELECT since, from_at, until, until_at, cause FROM gaps
WHERE since <= :change AND :change < until
    AND :at_ms > round((julianday(from_at) - 2440587.5) * 86400000)
LIMIT 1;
