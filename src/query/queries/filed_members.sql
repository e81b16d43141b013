-- What the partitions file in force grants, whether or not a port has ever been seen.
CREATE TEMP TABLE filed_members (pkey INTEGER, port_guid TEXT, membership TEXT, index0 INTEGER);
