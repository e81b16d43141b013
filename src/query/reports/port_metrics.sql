-- The ports' counters and cables in Prometheus's text format, as infiniband_exporter names them.
-- Each row is a port with a live cable. The columns after `labels` are metrics, named
-- infiniband_DEVICE_COLUMN. One that ends in _info has the value 1, and holds its labels.
WITH lane_rates (speed, data, signalling) AS (VALUES -- In Gb/s. Up to NDR, as the exporter has them.
    ('SDR', 2, 2.5), ('DDR', 4, 5), ('QDR', 8, 10), ('FDR', 13.64, 14.0625), ('EDR', 25, 25.78125),
    ('HDR', 50, 50), ('NDR', 100, 100), ('XDR', 200, 200)
),
devices AS MATERIALIZED (
    SELECT node, guid, lid, type = 'switch' AS is_switch, iif(type = 'switch', 'switch', 'hca') AS device,
           replace(replace(iif(name IS NULL OR name = guid, description, name), '\', '\\'), '"', '\"') AS name,
           iif(type = 'switch', (SELECT min(port) FROM port WHERE node = n.node AND raw_live), NULL) AS first_port
    FROM node n WHERE present
),
ends AS (
    SELECT n.device, n.guid AS node_guid, p.port, n.name, p.lanes, p.speed, n.first_port,
           iif(n.is_switch, n.guid, p.guid) AS guid, ifnull(iif(n.is_switch, n.lid, p.lid), 0) AS lid,
           'uplink="' || m.name || '",uplink_guid="' || iif(m.is_switch, m.guid, q.guid)
               || '",uplink_lid="' || ifnull(iif(m.is_switch, m.lid, q.lid), 0)
               || '",uplink_port="' || p.raw_peer_port
               || iif(m.is_switch, '",uplink_type="SW"', '",uplink_type="CA"') AS uplink
    FROM devices n CROSS JOIN port p ON p.node = n.node CROSS JOIN devices m ON m.node = p.raw_peer_node
    LEFT JOIN port q ON NOT m.is_switch AND q.node = m.node AND q.port = p.raw_peer_port
    WHERE p.raw_live
)
SELECT e.device,
       'guid="' || e.guid || '",port="' || e.port || '"' AS labels,
       iif(e.port = ifnull(e.first_port, e.port),
           printf('guid="%s",%s="%s",lid="%d"', e.guid, e.device, e.name, e.lid), NULL) AS info,
       'guid="' || e.guid || '",port="' || e.port || '",' || e.device || '="' || e.name || '",' || e.uplink
           AS uplink_info,
       CAST(round(r.data * e.lanes * 125000000) AS INTEGER) AS rate_bytes_per_second,
       CAST(round(r.signalling * e.lanes * 125000000) AS INTEGER) AS raw_rate_bytes_per_second,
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
FROM ends e LEFT JOIN lane_rates r USING (speed) LEFT JOIN port_counters c USING (node_guid, port)
WHERE e.guid IS NOT NULL;
