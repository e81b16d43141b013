-- The key of a partition that exists or once had a member. A name wins over a number.
SELECT coalesce(
    (SELECT pkey FROM partitions WHERE name = :name COLLATE NOCASE ORDER BY name <> :name),
    (SELECT pkey FROM partitions WHERE pkey = :key),
    (SELECT pkey FROM membership_history WHERE pkey = :key),
    (SELECT pkey FROM membership_history WHERE name = :name COLLATE NOCASE ORDER BY since DESC));
