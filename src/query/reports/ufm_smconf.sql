-- UFM's smconf, with a stand-in for each key: its default, or all ones if it has been set.
SELECT (SELECT prefix FROM subnet) AS subnet_prefix,
       iif(instr(keys_set, 'm_key,') = 1, '0xffffffffffffffff', '0x0000000000000000') AS m_key,
       iif(instr(keys_set, 'sm_key,'), '0xffffffffffffffff', '0x0000000000000001') AS sm_key,
       iif(instr(keys_set, 'sa_key,'), '0xffffffffffffffff', '0x0000000000000001') AS sa_key
FROM (SELECT keys_set || ',' AS keys_set FROM daemon WHERE keys_set <> '');
