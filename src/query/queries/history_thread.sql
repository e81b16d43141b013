-- The last change and its term's id; then whether :change, of the term :term_id, is in this history.
WITH known AS NOT MATERIALIZED (SELECT id, term_id FROM change JOIN term USING (term))
SELECT id, term_id,
    ifnull((SELECT term_id = :term_id FROM known WHERE id = :change),
           :change < id AND :term_id IN (SELECT term_id FROM term))
FROM (SELECT ifnull(max(id), 0) AS id FROM change) LEFT JOIN known USING (id);
