SELECT guid FROM main.node_name
UNION SELECT guid FROM main.node_name_past
UNION SELECT system_guid FROM main.node
UNION SELECT system_guid FROM main.node_past
UNION SELECT guid FROM main.port
UNION SELECT guid FROM main.port_past
UNION SELECT port_guid FROM main.edited_member
UNION SELECT port_guid FROM main.edited_member_past;
