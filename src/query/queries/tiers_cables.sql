SELECT node, port, raw_peer_node, raw_peer_port FROM port WHERE raw_peer_node >= node;
