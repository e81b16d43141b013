-- Lookups that are not by key, now and in the past.

CREATE INDEX IF NOT EXISTS change_by_time ON change (at);
CREATE INDEX IF NOT EXISTS touch_by_node ON touch (node_guid, change);

CREATE INDEX IF NOT EXISTS node_by_guid ON node (guid);
CREATE INDEX IF NOT EXISTS node_past_by_guid ON node_past (guid, until);
CREATE INDEX IF NOT EXISTS node_name_by_guid ON node_name (guid);
CREATE INDEX IF NOT EXISTS node_name_past_by_guid ON node_name_past (guid, until);

CREATE INDEX IF NOT EXISTS port_by_guid ON port (guid) WHERE guid IS NOT NULL;
CREATE INDEX IF NOT EXISTS port_past_by_guid ON port_past (guid, until) WHERE guid IS NOT NULL;
CREATE INDEX IF NOT EXISTS port_by_lid ON port (lid) WHERE lid IS NOT NULL;
CREATE INDEX IF NOT EXISTS port_past_by_lid ON port_past (lid, until) WHERE lid IS NOT NULL;

-- SQLite uses it only while this is `troubled` of the view `cables`, word for word.
CREATE INDEX IF NOT EXISTS port_with_troubled_cable ON port (cable_peer_guid)
WHERE cable_peer_guid IS NOT NULL AND (NOT raw_live OR cable_drained OR cable_damped
    OR cable_losses >= 3 OR cable_best_mbps > ifnull(mbps, 0));

CREATE INDEX IF NOT EXISTS partition_by_pkey ON partition (pkey);

CREATE INDEX IF NOT EXISTS mcast_group_by_mgid ON mcast_group (mgid);
CREATE INDEX IF NOT EXISTS mcast_member_by_mgid ON mcast_member (mgid, guid);
CREATE INDEX IF NOT EXISTS mcast_member_by_guid ON mcast_member (guid);

-- These rows belong to no node, so `history` has no other way to find the new ones.
CREATE INDEX IF NOT EXISTS mcast_group_by_since ON mcast_group (since);
CREATE INDEX IF NOT EXISTS mcast_group_past_by_since ON mcast_group_past (since);
CREATE INDEX IF NOT EXISTS partition_past_by_since ON partition_past (since);
CREATE INDEX IF NOT EXISTS document_past_by_since ON document_past (since);
CREATE INDEX IF NOT EXISTS edited_partition_by_since ON edited_partition (since);
CREATE INDEX IF NOT EXISTS edited_partition_past_by_since ON edited_partition_past (since);
CREATE INDEX IF NOT EXISTS edited_member_by_since ON edited_member (since);
CREATE INDEX IF NOT EXISTS edited_member_past_by_since ON edited_member_past (since);
CREATE INDEX IF NOT EXISTS edited_hardware_by_since ON edited_hardware (since);
CREATE INDEX IF NOT EXISTS edited_hardware_past_by_since ON edited_hardware_past (since);

-- A busy host has too many of these for `history` to look through them all.
CREATE INDEX IF NOT EXISTS mcast_member_by_since ON mcast_member (since, node);
CREATE INDEX IF NOT EXISTS mcast_member_past_by_since ON mcast_member_past (since, node);
CREATE INDEX IF NOT EXISTS mft_block_past_by_since ON mft_block_past (since, node);
CREATE INDEX IF NOT EXISTS service_past_by_since ON service_past (since, node);
CREATE INDEX IF NOT EXISTS subscription_past_by_since ON subscription_past (since, node);
CREATE INDEX IF NOT EXISTS note_past_by_since ON note_past (since, node);
