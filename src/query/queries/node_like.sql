SELECT guid, NULL, type, n_ports, name || iif(present, '', ' (missing)')
FROM known_nodes WHERE instr(lower(name || ' ' || description), lower(:name))
ORDER BY name, guid;
