-- The key of a partition that exists or once had a member, and its name if it was asked for by
-- that. A name wins over a number, and one in the same letter case over any other.
WITH known AS (
    SELECT name, pkey, NULL AS until FROM partitions
    WHERE name = :name COLLATE NOCASE OR pkey = :key
    UNION
    SELECT name, pkey, until FROM membership_history
    WHERE name = :name COLLATE NOCASE OR pkey = :key
)
SELECT pkey, iif(name = :name COLLATE NOCASE, name, NULL) AS named FROM known
ORDER BY named IS NULL, name <> :name, until DESC NULLS FIRST
LIMIT 1;
