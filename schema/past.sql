-- A template, run for each table that has a `since` column. {table} is its name, and
-- {SET|TEXT|SEPARATOR} repeats TEXT for each column of a set, with $ for its name and ^ for its
-- type. The sets are `all`, `key`, `rest` (all but the key), `node` (that column, if it is there)
-- and `shown` (the rest, less `since` and the raw_ columns).

-- A row here held from the end of change `since` until just before the end of change `until`.
CREATE TABLE IF NOT EXISTS {table}_past (
    {all|$ ^|, }, until INTEGER NOT NULL,
    PRIMARY KEY ({key|$|, }, until)
) STRICT, WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS {table}_past_until ON {table}_past (until);

-- What one change writes twice has no past.
CREATE TRIGGER {table}_superseded AFTER UPDATE ON {table} WHEN old.since <> new.since
BEGIN
    INSERT INTO {table}_past ({all|$|, }, until) VALUES ({all|old.$|, }, new.since);
END;
CREATE TRIGGER {table}_deleted AFTER DELETE ON {table}
BEGIN
    INSERT INTO {table}_past ({all|$|, }, until)
    SELECT {all|old.$|, }, id FROM (SELECT max(id) AS id FROM change) WHERE id <> old.since;
END;

-- A row for each row that a change wrote: its key, then old_ and new_ of every other column.
CREATE VIEW {table}_edit AS
-- Superseded or deleted. What came next is live, or is the next row of the past.
SELECT t.change, c.at, c.cause, t.node_guid, {key|p.$|, },
       {rest|p.$ AS old_$, coalesce(l.$, q.$) AS new_$|, }
FROM touch t JOIN change c ON c.id = t.change
CROSS JOIN {table}_past p INDEXED BY {table}_past_until
    ON p.until = t.change {node|AND p.$ = t.$|}
LEFT JOIN {table} l ON {key|l.$ = p.$| AND } AND l.since = t.change
LEFT JOIN {table}_past q ON {key|q.$ = p.$| AND } AND q.since = t.change AND q.until =
    (SELECT min(until) FROM {table}_past n WHERE {key|n.$ = p.$| AND } AND n.until > p.until)
WHERE t.source = '{table}'
UNION ALL
-- Added, and still live.
SELECT t.change, c.at, c.cause, t.node_guid, {key|l.$|, }, {rest|NULL, l.$|, }
FROM touch t JOIN change c ON c.id = t.change
CROSS JOIN {table} l ON likelihood(l.since = t.change, 0.000001) {node|AND l.$ = t.$|}
WHERE t.source = '{table}' AND t.added AND NOT EXISTS
    (SELECT 1 FROM {table}_past p WHERE {key|p.$ = l.$| AND } AND p.until = t.change)
UNION ALL
-- Added, and superseded since.
SELECT t.change, c.at, c.cause, t.node_guid, {key|l.$|, }, {rest|NULL, l.$|, }
FROM touch t JOIN change c ON c.id = t.change
CROSS JOIN {table}_past l ON likelihood(l.since = t.change, 0.000001) {node|AND l.$ = t.$|}
WHERE t.source = '{table}' AND t.added AND NOT EXISTS
    (SELECT 1 FROM {table}_past p WHERE {key|p.$ = l.$| AND } AND p.until = t.change);

-- The same, with a row for each column that differs. Zero and empty text count as nothing.
CREATE VIEW {table}_diff AS
SELECT e.*, f.value AS field,
       nullif(CASE f.value {shown|WHEN '$' THEN old_$| } END, '') AS old,
       nullif(CASE f.value {shown|WHEN '$' THEN new_$| } END, '') AS new
FROM {table}_edit e CROSS JOIN json_each('[{shown|"$"|,}]') f
WHERE coalesce(old, 0) IS NOT coalesce(new, 0);
