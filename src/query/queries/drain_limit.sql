SELECT drain_limit FROM thresholds;
