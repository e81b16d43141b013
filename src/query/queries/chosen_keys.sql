-- The keys that the SM had chosen, for partitions whose file gave none, at the end of a change.
SELECT raw_name, pkey FROM main.partition WHERE key_chosen AND since <= :change
UNION ALL
SELECT raw_name, pkey FROM main.partition_past WHERE key_chosen AND since <= :change AND until > :change;
