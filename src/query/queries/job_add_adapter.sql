INSERT INTO job_adapter VALUES (?, -1, ?, ?, ?)
ON CONFLICT DO UPDATE SET since = min(since, excluded.since), until = max(until, excluded.until);
