-- The change in force at a time.
SELECT id FROM changes WHERE at <= :at ORDER BY id DESC LIMIT 1;
