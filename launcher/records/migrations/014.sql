-- Each time that a check was run, or that an earlier result was used in its place.
CREATE TABLE check_runs (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    thread_id   INTEGER,                                      -- the row outlasts its thread, since others reuse the result
    purpose     TEXT NOT NULL,
    commit_id   TEXT NOT NULL,
    fingerprint TEXT,                                         -- a hash of the tree and the settings
    outcome     TEXT NOT NULL,
    is_final    INTEGER NOT NULL,                             -- whether the outcome holds for as long as the fingerprint does
    remembered  INTEGER NOT NULL,                             -- nothing was run, and the rest is that of an earlier row
    began       TEXT,                                         -- NULL in a row from before this table, as is `seconds`
    seconds     REAL,
    log_file    TEXT,                                         -- its name in `check-logs`
    old_log     TEXT                                          -- a row from before this table holds its log itself
);
CREATE INDEX check_runs_by_fingerprint ON check_runs (fingerprint) WHERE NOT remembered;
CREATE INDEX check_runs_by_thread ON check_runs (thread_id);

INSERT INTO check_runs (purpose, commit_id, fingerprint, outcome, is_final, remembered, old_log)
SELECT 'asked', '', fingerprint, iif(ok, 'passed', 'failed'), 1, 0, log FROM check_results ORDER BY id;
INSERT INTO check_runs (thread_id, purpose, commit_id, outcome, is_final, remembered, old_log)
SELECT thread_id, 'asked', commit_id, iif(ok, 'passed', 'failed'), 0, remembered, log FROM last_checks;
DROP TABLE check_results;
DROP TABLE last_checks;
