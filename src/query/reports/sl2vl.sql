-- A node's SL-to-VL maps: the VLs of SL 0 to 15, for each output port.
-- usage: sl2vl NODE:node
WITH maps AS (
    SELECT out_port, in_port, group_concat(vl, ',') AS vls
    FROM (SELECT * FROM sl2vl WHERE node_guid = :node AND out_port = ifnull(:node_port, out_port)
          ORDER BY out_port, in_port, sl)
    GROUP BY out_port, in_port
), runs AS (
    SELECT *, in_port - row_number() OVER (PARTITION BY out_port, vls ORDER BY in_port) AS run
    FROM maps
)
SELECT out_port, min(in_port) || iif(count(*) > 1, '-' || max(in_port), '') AS in_ports, vls
FROM runs
GROUP BY out_port, vls, run
ORDER BY out_port, min(in_port);
