SELECT node, max(n_ports), max(type = 'switch'), (SELECT ifnull(max(last_lid), 0) FROM job_port)
FROM every_node WHERE since <= :to AND until > :from
GROUP BY node ORDER BY node DESC;
