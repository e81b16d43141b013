-- Every name of the period. A description counts beside a mapped name.
SELECT node, name, type = 'switch', since, until FROM every_name WHERE since <= :to AND until > :from
UNION ALL
SELECT node, description, type = 'switch', since, until FROM every_node
WHERE since <= :to AND until > :from AND raw_name IS NOT NULL;
