-- The options by which cables are judged, from the policy in force.
CREATE TEMP TABLE thresholds (
    error_rate, error_rate_hdr, window_ms, link_downs, wait_percent, discards, recoveries, drain_limit
);
