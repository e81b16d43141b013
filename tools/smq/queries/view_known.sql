SELECT count(*) FROM schema_help WHERE view = lower(:name);
