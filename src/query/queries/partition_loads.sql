-- The changes that put a partitions file in force.
SELECT since FROM document WHERE in_force AND kind = 'partitions'
UNION SELECT since FROM document_past WHERE in_force AND kind = 'partitions'
ORDER BY since;
