SELECT text FROM policy WHERE kind = 'options';
