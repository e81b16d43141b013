SELECT (SELECT text FROM document_text WHERE sha256 = d.sha256)
FROM (SELECT sha256, in_force, kind, since FROM main.document
      UNION ALL SELECT sha256, in_force, kind, since FROM main.document_past) d
WHERE in_force AND kind = 'partitions' AND since = :change;
