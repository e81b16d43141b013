-- The files that have been in force, and whose names may be those of nothing in the fabric.
SELECT DISTINCT kind_number, CAST(text AS TEXT)
FROM (SELECT in_force, kind, kind_number, sha256 FROM main.document
      UNION SELECT in_force, kind, kind_number, sha256 FROM main.document_past)
JOIN main.document_text USING (sha256)
WHERE in_force AND kind IN ('drain', 'cabling_plan');
