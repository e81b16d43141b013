SELECT kind, text FROM policy;
