-- The daemon that uses this copy of the database. All but `alive` is NULL if none ever has.
CREATE TEMP TABLE daemon (
    alive, role, guid, master_guid, partner_guid, replication, lag,
    subnet_up, own_link_down, disk_failing, policy_differs, clock_trouble, keys_set
);
