-- Run it before going back to the period's end: that may be in a gap, which is then out of sight.
CREATE TEMP TABLE job_gap AS SELECT * FROM gaps;
