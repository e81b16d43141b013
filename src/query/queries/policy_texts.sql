SELECT (SELECT text FROM policy WHERE kind = 'options'),
       (SELECT text FROM policy WHERE kind = 'partitions');
