-- The ports' counters and cables in Prometheus's text format, as infiniband_exporter names them.
-- Each row is a port with a live cable. Its labels come first; each column after uplink_type is a
-- metric, named infiniband_DEVICE_COLUMN.
WITH lane_rates (speed, data, signalling) AS (VALUES -- In kb/s. Up to NDR, as the exporter has them.
    ('SDR', 2000000, 2500000), ('DDR', 4000000, 5000000), ('QDR', 8000000, 10000000),
    ('FDR', 13640000, 14062500), ('EDR', 25000000, 25781250), ('HDR', 50000000, 50000000),
    ('NDR', 100000000, 100000000), ('XDR', 200000000, 200000000)
)
SELECT iif(n.type = 'switch', 'switch', 'hca') AS device,
       iif(n.type = 'switch', n.guid, p.guid) AS guid,
       p.port,
       coalesce(nullif(n.name, n.guid), n.description) AS name,
       ifnull(iif(n.type = 'switch', n.lid, p.lid), 0) AS lid,
       coalesce(nullif(m.name, m.guid), m.description) AS uplink,
       iif(m.type = 'switch', m.guid, q.guid) AS uplink_guid,
       ifnull(iif(m.type = 'switch', m.lid, q.lid), 0) AS uplink_lid,
       p.raw_peer_port AS uplink_port,
       iif(m.type = 'switch', 'SW', 'CA') AS uplink_type,
       125 * r.data * p.lanes AS rate_bytes_per_second,
       125 * r.signalling * p.lanes AS raw_rate_bytes_per_second,
       -- Data is counted in words of 4 bytes, and a counter's top bit is stored as a sign.
       4 * iif(c.PortXmitData < 0, c.PortXmitData + 18446744073709551616.0, c.PortXmitData)
           AS port_transmit_data_bytes_total,
       4 * iif(c.PortRcvData < 0, c.PortRcvData + 18446744073709551616.0, c.PortRcvData)
           AS port_receive_data_bytes_total,
       c.PortXmitPkts AS port_transmit_packets_total,
       c.PortRcvPkts AS port_receive_packets_total,
       c.PortUnicastXmitPkts AS port_unicast_transmit_packets_total,
       c.PortUnicastRcvPkts AS port_unicast_receive_packets_total,
       c.PortMulticastXmitPkts AS port_multicast_transmit_packets_total,
       c.PortMulticastRcvPkts AS port_multicast_receive_packets_total,
       c.SymbolErrorCounter AS port_symbol_error_total,
       c.LinkErrorRecoveryCounter AS port_link_error_recovery_total,
       c.LinkDownedCounter AS port_link_downed_total,
       c.PortRcvErrors AS port_receive_errors_total,
       c.PortRcvRemotePhysicalErrors AS port_receive_remote_physical_errors_total,
       c.PortRcvSwitchRelayErrors AS port_receive_switch_relay_errors_total,
       c.PortXmitDiscards AS port_transmit_discards_total,
       c.PortXmitConstraintErrors AS port_transmit_constraint_errors_total,
       c.PortRcvConstraintErrors AS port_receive_constraint_errors_total,
       c.LocalLinkIntegrityErrors AS port_local_link_integrity_errors_total,
       c.ExcessiveBufferOverrunErrors AS port_excessive_buffer_overrun_errors_total,
       c.VL15Dropped AS port_vl15_dropped_total,
       c.QP1Dropped AS port_qp1_dropped_total,
       c.PortXmitWait AS port_transmit_wait_total
FROM node n CROSS JOIN port p ON p.node = n.node CROSS JOIN node m ON m.node = p.raw_peer_node
LEFT JOIN port q ON q.node = iif(m.type = 'switch', NULL, m.node) AND q.port = p.raw_peer_port
LEFT JOIN lane_rates r ON r.speed = p.speed
LEFT JOIN port_counters c ON c.node_guid = n.guid AND c.port = p.port
WHERE n.present AND p.raw_live AND (n.type = 'switch' OR p.guid IS NOT NULL)
ORDER BY n.node;
