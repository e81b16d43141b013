-- Each switch's place in a map, in the order of tier and name.
CREATE TEMP TABLE tiers (switch_guid TEXT PRIMARY KEY, tier, box, short_name);
