-- What differs between two moments, or between one and now.
-- usage: diff FROM:moment [TO:moment]
WITH net AS (
    SELECT object, node_guid, key, row_number() OVER thing AS nth,
           first_value(old) OVER thing AS earlier, last_value(new) OVER thing AS later
    FROM history
    WHERE change > min(:from, ifnull(:to, :as_of)) AND change <= max(:from, ifnull(:to, :as_of))
    WINDOW thing AS (PARTITION BY object, node_guid, key ORDER BY change, old IS NULL
                     ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
)
SELECT object,
       -- Not name_history, which would be read whole for each row.
       coalesce((SELECT name FROM main.node_name
                 WHERE guid = net.node_guid AND since <= max(:from, ifnull(:to, :as_of))),
                (SELECT name FROM main.node_name_past
                 WHERE guid = net.node_guid AND since <= max(:from, ifnull(:to, :as_of))
                 ORDER BY since DESC), node_guid) AS node,
       key,
       iif(:from > :to, later, earlier) AS old,
       iif(:from > :to, earlier, later) AS new
FROM net
WHERE nth = 1 AND earlier IS NOT later
ORDER BY object, node, node_guid, length(key), key;
