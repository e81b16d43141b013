SELECT (SELECT text FROM policy WHERE kind = 'options'),
       (SELECT text FROM policy WHERE kind = 'partitions'), text,
       EXISTS (SELECT 1 FROM member_edits)
FROM policy WHERE kind = 'qos_policy' AND text IS NOT NULL;
