SELECT 'smq' AS item, :version AS value
UNION ALL SELECT 'schema', user_version FROM pragma_user_version
UNION ALL SELECT 'SQLite', sqlite_version()
UNION ALL SELECT 'system', :system
UNION ALL SELECT 'as of change', :as_of
UNION ALL SELECT 'names and GUIDs', iif(:anonymous, 'replaced', 'real')
UNION ALL
SELECT printf('%s, vendor 0x%x, device 0x%x', type, vendor_id, device_id), count(*)
FROM nodes GROUP BY type, vendor_id, device_id;
