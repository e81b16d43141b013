-- A complaint about a file quotes it, and it may have been the wrong file.
SELECT error, path FROM main.document WHERE error IS NOT NULL
UNION SELECT error, path FROM main.document_past WHERE error IS NOT NULL;
