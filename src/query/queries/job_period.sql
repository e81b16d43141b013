-- Has the cables judged over the job's period, and says whether there are counters.
UPDATE judged_period SET from_ms = :from_ms;
CREATE INDEX temp.job_spell_by_port ON job_spell (kind, node, port);
CREATE INDEX temp.job_node_by_guid ON job_node (guid);
SELECT EXISTS (SELECT 1 FROM sweep);
