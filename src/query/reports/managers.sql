-- The subnet managers that the master knows of, and which of them keeps this database.
SELECT (SELECT name FROM known_nodes WHERE guid = node_guid) AS name, node_guid, port, guid, state,
       priority,
       (SELECT CASE sms.guid WHEN d.guid THEN iif(alive, 'this one', 'this one, not running')
                             WHEN partner_guid THEN 'its partner' || iif(alive, ', ' || replication, '')
               END FROM daemon d) AS pair
FROM sms
ORDER BY state <> 'master', priority DESC, guid;
