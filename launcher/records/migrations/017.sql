ALTER TABLE tasks ADD COLUMN accept TEXT NOT NULL DEFAULT '[]';        -- JSON: lines for sh that its work has to pass
ALTER TABLE tasks ADD COLUMN accept_files TEXT NOT NULL DEFAULT '{}';  -- JSON: the digest of each file, by its path
ALTER TABLE tasks ADD COLUMN listed TEXT NOT NULL DEFAULT '[]';        -- JSON: title and digest of its item in a list

-- The files that only the sandbox of an acceptance line gets.
CREATE TABLE accept_files (
    digest  TEXT PRIMARY KEY,
    content BLOB NOT NULL
);

-- A thread that worked before its task was added had an earlier task with that reference.
CREATE INDEX roster_by_task ON roster (project, task);
CREATE INDEX threads_by_task ON threads (project, task);
CREATE INDEX landings_by_task ON landings (project, task);
CREATE TEMPORARY TABLE earlier AS
SELECT r.id FROM roster r JOIN tasks t ON t.project = r.project AND t.ref = r.task
WHERE EXISTS (SELECT 1 FROM turns WHERE thread_id = r.id AND kind != 'lost' AND began < t.added)
   OR EXISTS (SELECT 1 FROM landings WHERE thread_id = r.id AND at < t.added);
UPDATE roster SET task = task || '~0' WHERE id IN earlier;
UPDATE threads SET task = task || '~0' WHERE id IN earlier;
UPDATE landings SET task = task || '~0' WHERE thread_id IN earlier;
DROP TABLE earlier;

ALTER TABLE landings ADD COLUMN is_extra INTEGER NOT NULL DEFAULT 0;   -- it is to land although its task is done
UPDATE landings SET is_extra = 1 WHERE EXISTS (
    SELECT 1 FROM tasks WHERE project = landings.project AND ref = landings.task AND done < landings.at
);

ALTER TABLE threads ADD COLUMN payer_id INTEGER;                       -- whose budgets cover it, if not its owner's
CREATE INDEX threads_by_payer ON threads (payer_id) WHERE payer_id IS NOT NULL;
ALTER TABLE roster ADD COLUMN forked_from INTEGER;                     -- the first of the threads that share its budget
CREATE INDEX roster_by_origin ON roster (forked_from) WHERE forked_from IS NOT NULL;

-- Each project's latest run of `mosaic work`.
CREATE TABLE shifts (
    project      TEXT PRIMARY KEY,
    source       TEXT NOT NULL,
    branch       TEXT NOT NULL,
    terms        TEXT NOT NULL,                               -- JSON: its options
    state        TEXT NOT NULL,
    began        TEXT NOT NULL,
    ended        TEXT,                                        -- when it last ended or was stopped
    horizon      TEXT,                                        -- once it has ended, it takes no task added after this
    spent        REAL NOT NULL,
    is_estimate  INTEGER NOT NULL,
    is_metered   INTEGER NOT NULL,                            -- whether all its coders have a model with a price
    breakdowns   INTEGER NOT NULL,                            -- how many coders in a row could not work at all
    problem      TEXT                                         -- why the last of those could not
);

-- The coders that `mosaic work` has started. The roster has each one's task, and both outlast the thread.
CREATE TABLE attempts (
    thread_id    INTEGER PRIMARY KEY,
    coder        TEXT NOT NULL,                               -- its harness and its model, in words
    round        INTEGER NOT NULL,                            -- 2 for the attempt of `--then`
    place        INTEGER NOT NULL,                            -- among those of its round, from 0
    places       INTEGER NOT NULL,                            -- how many attempts its round has
    state        TEXT NOT NULL,
    since        TEXT NOT NULL,
    why          TEXT,                                        -- why it has failed, or was not chosen
    result       INTEGER NOT NULL,                            -- the coder's last result when it was scored or failed
    was_reminded INTEGER NOT NULL,
    score        TEXT,                                        -- JSON: how it compares with the others of its task
    spent        REAL NOT NULL                                -- with its reviewers and forks, in the latest shift
);
CREATE INDEX live_attempts ON attempts (state) WHERE state != 'over';
