-- How the cables differ from the plan in force, less those that are merely down.
CREATE TEMP TABLE miscabling (kind, expected, found);
