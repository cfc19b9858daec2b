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

-- What Mosaic has stopped a thread for, until a person writes to it.
CREATE TABLE alerts (
    thread_id INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    kind      TEXT NOT NULL,
    at        TEXT NOT NULL,
    detail    TEXT NOT NULL,
    PRIMARY KEY (thread_id, kind)
) WITHOUT ROWID;
CREATE TRIGGER person_ends_alerts AFTER INSERT ON messages WHEN NEW.sender = 'human' BEGIN
    DELETE FROM alerts WHERE thread_id = NEW.recipient_id;
END;

-- The id of the forge's event in which a trusted person labelled a stranger's issue. The task has its text of then.
ALTER TABLE tasks ADD COLUMN labelling INTEGER;

-- What the last poll of each project's tracker did not take as it stood.
CREATE TABLE untrusted_issues (
    project  TEXT PRIMARY KEY,
    left_out INTEGER NOT NULL,                                -- how many open issues are no tasks
    in_doubt TEXT NOT NULL,                                   -- JSON: the people of whom the token cannot tell if they may write
    edited   TEXT NOT NULL,                                   -- JSON: the tasks whose issues were edited after their label
    since    TEXT NOT NULL                                    -- when the present doubt began
);
