-- The rows of `problems`, then those of `status` that are not about them. Exits as `status` does.
--
-- One look at the problems so serves both. The rows of `status` follow these, with no subject.
SELECT * FROM problems;
DELETE FROM problems;
