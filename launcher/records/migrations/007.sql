-- What a check gave, for whoever next asks about the same files with the same settings. The oldest rows are dropped.
CREATE TABLE check_results (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    fingerprint TEXT NOT NULL UNIQUE,                         -- a hash of the tree and the settings
    ok          INTEGER NOT NULL,
    log         TEXT NOT NULL
);

-- Each thread's latest check, whether it was run or remembered.
CREATE TABLE last_checks (
    thread_id   INTEGER PRIMARY KEY REFERENCES threads ON DELETE CASCADE,
    ok          INTEGER NOT NULL,
    commit_id   TEXT NOT NULL,
    log         TEXT NOT NULL,
    remembered  INTEGER NOT NULL
);
