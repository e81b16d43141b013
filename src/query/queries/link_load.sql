-- The host-to-host routes on each direction of each live cable between switches.
CREATE TEMP TABLE link_load (switch_guid, port, peer_guid, peer_port, routes);
