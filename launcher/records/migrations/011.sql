-- A sum of costs says whether it lacks some that had no price, and whether it holds an estimate.
ALTER TABLE charges ADD COLUMN estimated INTEGER NOT NULL DEFAULT 0;
ALTER TABLE session_spend ADD COLUMN unpriced INTEGER NOT NULL DEFAULT 0;
ALTER TABLE session_spend ADD COLUMN estimated INTEGER NOT NULL DEFAULT 0;
ALTER TABLE turns ADD COLUMN unpriced INTEGER NOT NULL DEFAULT 0;
ALTER TABLE turns ADD COLUMN estimated INTEGER NOT NULL DEFAULT 0;
UPDATE turns SET unpriced = 1 WHERE EXISTS (
    SELECT 1 FROM charges c
    WHERE c.thread_id = turns.thread_id AND c.at BETWEEN turns.began AND coalesce(turns.ended, c.at) AND c.cost IS NULL
);
-- A charge does not name its session, so each session of its thread that has used tokens may be the one.
UPDATE session_spend SET unpriced = 1
WHERE input + output > 0 AND (cost IS NULL OR thread_id IN (SELECT thread_id FROM charges WHERE cost IS NULL));

-- The providers that have stated a cost in an answer. A budget can hold their models without a price.
CREATE TABLE providers_that_state_costs (name TEXT PRIMARY KEY) WITHOUT ROWID;

-- With `is_tool`, `host` is the name of a tool of the provider's.
ALTER TABLE wishes ADD COLUMN is_tool INTEGER NOT NULL DEFAULT 0;
