-- The time that --at means, the change in force then, and the changes on either side of it.
SELECT strftime('%Y-%m-%dT%H:%M:%fZ', to_ms / 1000.0, 'unixepoch') AS at, c.id AS change,
       c.at AS changed_at, cause, who, why,
       (SELECT max(id) FROM main.change WHERE id < :as_of AND id >= :pruned_to) AS previous,
       (SELECT min(id) FROM main.change WHERE id > :as_of) AS next
FROM judged_period JOIN changes c ON c.id = :as_of;
