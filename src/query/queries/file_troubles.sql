-- What is wrong with the files of this copy. The kinds are unwritable, stale (for so many seconds),
-- log held and set aside (with a path).
CREATE TEMP TABLE file_troubles (kind, detail);
