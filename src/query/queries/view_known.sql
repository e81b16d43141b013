SELECT count(*) FROM (SELECT view FROM schema_help UNION ALL SELECT view FROM own_tables)
WHERE view = lower(:name);
