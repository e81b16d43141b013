-- TEMP stand-ins that make a connection answer as of the end of change {change}. A view in `main`
-- would ignore them, so those of views.sql are made again as TEMP, but for any that is made here.

-- name: table
-- For each table with history; see past.sql for the braces.
CREATE TEMP VIEW {table} AS
SELECT {all|$|, } FROM main.{table} WHERE since <= {change}
UNION ALL
SELECT {all|$|, } FROM main.{table}_past WHERE since <= {change} AND +until > {change};
CREATE TEMP VIEW {table}_past AS SELECT * FROM main.{table}_past WHERE until <= {change};

-- name: table_with_no_later_past
-- The same for less: a query need not copy out a union to aggregate over it.
CREATE TEMP VIEW {table} AS SELECT * FROM main.{table} WHERE since <= {change};

-- name: views
CREATE TEMP VIEW change AS SELECT * FROM main.change WHERE id <= {change};
CREATE TEMP VIEW touch AS SELECT * FROM main.touch WHERE change <= {change};
CREATE TEMP VIEW history AS SELECT * FROM main.history WHERE change <= {change};

-- Seeks each block, since a union of all blocks is too large to copy out.
CREATE TEMP VIEW routes AS
SELECT * FROM (
    SELECT n.guid AS switch_guid, s.n AS lid, instr((SELECT bytes FROM octets), substr(coalesce(
        (SELECT data FROM main.lft_block
         WHERE node = n.node AND block = s.n / 64 AND since <= {change}),
        (SELECT iif(since <= {change}, data, NULL) FROM main.lft_block_past
         WHERE node = n.node AND block = s.n / 64 AND until > {change} ORDER BY until LIMIT 1)
    ), s.n % 64 + 1, 1)) - 1 AS port
    FROM node n CROSS JOIN number s
    WHERE n.type = 'switch' AND n.present AND s.n <= n.lft_top
) WHERE port <> 255;
