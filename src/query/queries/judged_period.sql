-- The time that cable_verdicts and congested_ports are about: one row, which a report may update.
-- With no from_ms they tell how things stand at to_ms; with one, the worst that it was in between.
CREATE TEMP TABLE judged_period (from_ms, to_ms, file_trouble);
