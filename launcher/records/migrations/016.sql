ALTER TABLE check_runs ADD COLUMN project TEXT;               -- NULL in a row from before this column
ALTER TABLE check_runs ADD COLUMN failing TEXT NOT NULL DEFAULT '[]';  -- JSON: place and name of each test that failed
CREATE INDEX check_runs_by_project ON check_runs (project);

-- The tests that have both failed and passed on one tree.
CREATE TABLE flakes (
    project TEXT NOT NULL,
    place   TEXT NOT NULL,
    name    TEXT NOT NULL,
    failed  INTEGER NOT NULL,
    passed  INTEGER NOT NULL,
    at      TEXT NOT NULL,                                    -- when that was last seen
    PRIMARY KEY (project, place, name)
);

-- The branches whose check has failed with no change on them, and has not passed since.
CREATE TABLE red_branches (
    project   TEXT NOT NULL,
    source    TEXT NOT NULL,
    branch    TEXT NOT NULL,
    commit_id TEXT NOT NULL,
    rules     TEXT NOT NULL,                                  -- a hash of the settings that it was checked with
    outcome   TEXT NOT NULL,
    failing   TEXT NOT NULL,                                  -- as in check_runs
    since     TEXT NOT NULL,
    task      TEXT,                                           -- the local task to mend it
    PRIMARY KEY (project, source, branch)
);

-- What was found by running a change's tests. A row outlasts its thread if a landing refers to it.
CREATE TABLE evidence (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    thread_id INTEGER NOT NULL,
    thread    TEXT NOT NULL,
    key       TEXT NOT NULL,                                  -- a hash of the change, which a rebase leaves as it is
    tip       TEXT NOT NULL,                                  -- the thread's commit that last had this key
    base      TEXT,
    merged    TEXT NOT NULL,                                  -- the change that was examined is from base to merged
    stage     INTEGER NOT NULL,                               -- how far the runs have come
    gathered  TEXT NOT NULL,                                  -- JSON: what they have shown so far
    at        TEXT NOT NULL                                   -- when the thread last had this change
);
CREATE INDEX evidence_by_thread ON evidence (thread_id);

-- What agents want the person to know.
CREATE TABLE flags (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    thread_id INTEGER NOT NULL,                               -- whose work it is about. A reviewer flags the author's
    sender_id INTEGER NOT NULL,
    sender    TEXT NOT NULL,
    turn      INTEGER NOT NULL,                               -- the sender's
    text      TEXT NOT NULL,
    gives_up  INTEGER NOT NULL,
    at        TEXT NOT NULL
);
CREATE INDEX flags_by_thread ON flags (thread_id);
CREATE INDEX flags_by_sender ON flags (sender_id);

ALTER TABLE landings ADD COLUMN evidence_id INTEGER;          -- NULL at each new tip, until its merge has passed
ALTER TABLE landings ADD COLUMN was_doubted INTEGER NOT NULL DEFAULT 0;  -- its evidence has sent it back once
ALTER TABLE landings ADD COLUMN is_slow INTEGER NOT NULL DEFAULT 0;      -- its check ran far longer than is usual

DROP TRIGGER landing_moves;
CREATE TRIGGER landing_moves AFTER UPDATE OF state ON landings WHEN NEW.state != OLD.state BEGIN
    UPDATE spans SET ended = NEW.since
    WHERE thread_id = NEW.thread_id AND kind IN ('queue', 'check', 'blocked', 'review', 'approval') AND ended IS NULL;
    INSERT INTO spans SELECT NEW.thread_id, column2, NEW.since, NULL FROM (
        VALUES ('queued', 'queue'), ('checking', 'check'), ('moving', 'check'),
               ('blocked', 'blocked'), ('move-blocked', 'blocked'), ('awaits-branch', 'blocked'),
               ('finding-reviewer', 'review'), ('in-review', 'review'), ('needs-approval', 'approval')
    ) WHERE column1 = NEW.state
    ON CONFLICT DO UPDATE SET ended = NULL;
END;
