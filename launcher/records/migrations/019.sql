-- A turn's steps are its tool calls, and the passages of text that its agent writes between them.
ALTER TABLE tool_calls RENAME TO steps;
ALTER TABLE steps ADD COLUMN text TEXT;  -- NULL in a call. In a passage, the columns of a call are empty
DROP INDEX tool_calls_by_thread;
CREATE INDEX steps_by_thread ON steps (thread_id);
CREATE INDEX calls_by_thread ON steps (thread_id, id) WHERE text IS NULL;

ALTER TABLE messages ADD COLUMN by_mosaic INTEGER NOT NULL DEFAULT 0;  -- Mosaic wrote this news in its sender's name
ALTER TABLE messages ADD COLUMN dropped INTEGER NOT NULL DEFAULT 0;    -- the request of this result had no turn
UPDATE messages SET by_mosaic = 1 WHERE kind = 'RESULT' AND id IN (SELECT message FROM landings);

ALTER TABLE check_runs ADD COLUMN merge_of TEXT;  -- the thread's commit, if this run is of its merge with the branch
UPDATE check_runs SET merge_of = (
    SELECT l.tip FROM landings l, json_each(l.commits) c
    WHERE l.thread_id = check_runs.thread_id AND c.key = check_runs.commit_id AND l.checked
) WHERE purpose != 'asked';

-- A session that an undo or a fork has begun from a checkpoint. The row outlasts both threads, as their turns do.
CREATE TABLE memory_copies (
    session     TEXT PRIMARY KEY,
    thread_id   INTEGER NOT NULL,
    origin_id   INTEGER NOT NULL,                             -- the same thread after an undo
    last_turn   INTEGER NOT NULL,                             -- the origin's latest turn whose work it has
    of_session  TEXT                                          -- NULL if there was no memory to copy
) WITHOUT ROWID;
CREATE INDEX forks ON memory_copies (thread_id) WHERE thread_id != origin_id;
