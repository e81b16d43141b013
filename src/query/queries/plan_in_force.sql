SELECT path, text FROM policy WHERE kind = 'cabling_plan' AND text IS NOT NULL;
