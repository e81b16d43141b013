-- Each rate that a live link has, and whether any link at it has been faster. A row or two often
-- shows that a search of every port would find nothing.
CREATE TEMP TABLE link_rates AS
SELECT DISTINCT mbps, lanes, mbps < cable_best_mbps AS has_slowed
FROM (SELECT mbps, lanes, cable_best_mbps FROM port WHERE raw_live LIMIT -1); -- See census.sql.
