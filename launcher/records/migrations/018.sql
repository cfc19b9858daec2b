-- The pull requests that Mosaic has opened. Each outlasts its thread.
CREATE TABLE pull_requests (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    project      TEXT NOT NULL,
    thread_id    INTEGER NOT NULL,
    repository   TEXT NOT NULL,                               -- the forge's address and the repository there
    branch       TEXT NOT NULL,
    number       INTEGER,                                     -- NULL while it is being opened
    url          TEXT,
    state        TEXT NOT NULL,
    why          TEXT,                                        -- what it waits for, in words
    since        TEXT NOT NULL,
    head         TEXT,                                        -- the branch's last commit that the mirror has
    pushed_at    TEXT,                                        -- when that was first seen there
    ours         TEXT,                                        -- Mosaic's last commit. It is written before the push
    theirs       TEXT,                                        -- the last that another has pushed. No push may drop it
    tip          TEXT,                                        -- the thread's commit for which `ours` was pushed
    checked      INTEGER,                                     -- what the description says of the check of `ours`
    evidence_id  INTEGER,
    summary      TEXT,                                        -- the agent's answer, as the description quotes it
    heard        TEXT NOT NULL,                               -- JSON: the remarks that its author was given
    red_head     TEXT,                                        -- the last head of whose red CI its author was told
    rounds       INTEGER NOT NULL,                            -- how often it went back since a person last asked
    answer_to    INTEGER,                                     -- the request whose answer is still to be posted
    answer_key   TEXT,                                        -- a random word in that answer, so it is posted once
    merge_commit TEXT
);
CREATE INDEX pull_requests_by_thread ON pull_requests (thread_id);
CREATE INDEX followed_pull_requests ON pull_requests (project) WHERE state NOT IN ('merged', 'closed');

ALTER TABLE landings ADD COLUMN via_forge INTEGER NOT NULL DEFAULT 0;      -- it lands by a pull request
ALTER TABLE landings ADD COLUMN pull_request_id INTEGER;                   -- once it has been in one
ALTER TABLE landings ADD COLUMN earlier_tries INTEGER NOT NULL DEFAULT 0;  -- those before its last push count no more
ALTER TABLE landings ADD COLUMN is_protected INTEGER NOT NULL DEFAULT 0;   -- it changes protected files
