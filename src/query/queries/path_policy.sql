SELECT (SELECT text FROM policy WHERE kind = 'options'),
       (SELECT text FROM policy WHERE kind = 'partitions'), text
FROM policy WHERE kind = 'qos_policy' AND text IS NOT NULL;
