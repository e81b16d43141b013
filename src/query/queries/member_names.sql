SELECT guid, present, type = 'switch', name, description FROM known_nodes;
