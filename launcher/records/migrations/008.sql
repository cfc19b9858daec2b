ALTER TABLE tasks ADD COLUMN after TEXT NOT NULL DEFAULT '[]'; -- JSON: the references of the tasks that come before it
ALTER TABLE tasks ADD COLUMN added TEXT;                      -- NULL: an earlier release added it
ALTER TABLE tasks ADD COLUMN added_by INTEGER;                -- the agent's thread. NULL: a person or the tracker
ALTER TABLE tasks ADD COLUMN done TEXT;                       -- when it was closed or deleted, or its work landed

-- How often a PM has been reminded of ready tasks since its team last made progress.
CREATE TABLE reminders (
    thread_id INTEGER PRIMARY KEY REFERENCES threads ON DELETE CASCADE,
    count     INTEGER,                                        -- NULL: it gets none before there is progress
    progress  TEXT NOT NULL,                                  -- when the last progress before the first of them was made
    gave_up   TEXT                                            -- when the person was told. NULL: not yet
);
-- An upgrade must not wake a PM that has long been left alone.
INSERT INTO reminders SELECT id, NULL, strftime('%Y-%m-%dT%H:%M:%fZ'), NULL FROM threads;
