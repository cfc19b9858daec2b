-- One request to put a thread's commits on a branch, from the queue to its end. It outlives its thread, for the report.
CREATE TABLE landings (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    project     TEXT NOT NULL,
    thread_id   INTEGER NOT NULL,
    thread      TEXT NOT NULL,
    task        TEXT,
    source      TEXT NOT NULL,
    branch      TEXT NOT NULL,
    asker_id    INTEGER,                                      -- NULL: a person asked for it
    at          TEXT NOT NULL,
    state       TEXT NOT NULL,
    since       TEXT NOT NULL,                                -- when it came into that state
    why         TEXT,                                         -- what it waits for, or why it was sent back or failed
    tip         TEXT NOT NULL,                                -- the thread's commit that is to land
    attempts    INTEGER NOT NULL,                             -- the number of the present try, from 1
    message     INTEGER REFERENCES messages,                  -- the request that it waits for, or the news of its end
    reviewer_id INTEGER,                                      -- the agent that was last asked for a verdict
    approved_by TEXT,                                         -- NULL, like the next two, at each new tip
    rejection   TEXT,
    checked     INTEGER,                                      -- whether the last check passed. NULL: none was run
    base        TEXT,                                         -- where the branch was when the tip was last merged
    merged      TEXT,                                         -- what that gave, once only the move of the branch is left
    rules       TEXT,                                         -- a hash of the settings that let `merged` through
    originals   TEXT NOT NULL DEFAULT '[]',                   -- JSON: the thread's commits that went into it
    commits     TEXT NOT NULL DEFAULT '[]'                    -- JSON: id and subject of each commit from base to merged
);
CREATE INDEX landings_by_thread ON landings (thread_id);
CREATE INDEX landings_by_project ON landings (project);
CREATE INDEX landings_by_reviewer ON landings (reviewer_id) WHERE reviewer_id IS NOT NULL;
CREATE UNIQUE INDEX one_open_landing ON landings (thread_id) WHERE state NOT IN ('landed', 'failed', 'withdrawn');
