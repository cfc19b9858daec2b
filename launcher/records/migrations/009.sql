-- What the report is made from. All of it outlives its thread, and triggers write most of it, so no code can forget to.

-- Every thread that there has been.
CREATE TABLE roster (
    id          INTEGER PRIMARY KEY,                          -- the thread's
    project     TEXT NOT NULL,
    name        TEXT NOT NULL,
    role        TEXT NOT NULL,
    task        TEXT,
    reviews     INTEGER,                                      -- the thread whose change it was asked to review
    removed     INTEGER NOT NULL DEFAULT 0,
    compactions INTEGER NOT NULL DEFAULT 0,                   -- of all its sessions, as counted when it was removed
    is_exact    INTEGER NOT NULL DEFAULT 0                    -- whether that count was exact
);
CREATE INDEX roster_by_project ON roster (project);
INSERT INTO roster (id, project, name, role, task) SELECT id, project, name, role, task FROM threads;

CREATE TRIGGER thread_joins_roster AFTER INSERT ON threads BEGIN
    INSERT INTO roster (id, project, name, role, task) VALUES (NEW.id, NEW.project, NEW.name, NEW.role, NEW.task);
END;
CREATE TRIGGER thread_changes_task AFTER UPDATE OF task ON threads BEGIN
    UPDATE roster SET task = NEW.task WHERE id = NEW.id;
END;
CREATE TRIGGER thread_is_removed AFTER DELETE ON threads BEGIN
    UPDATE roster SET removed = 1 WHERE id = OLD.id;
END;
CREATE TRIGGER thread_reviews AFTER UPDATE OF reviewer_id ON landings BEGIN
    UPDATE roster SET reviews = NEW.thread_id WHERE id = NEW.reviewer_id;
END;

-- Each model request's cost, or with a subscription each turn's. Earlier releases kept only the sum of a turn.
CREATE TABLE charges (
    thread_id INTEGER NOT NULL,
    at        TEXT NOT NULL,
    cost      REAL                                            -- NULL: the model has no price
);
CREATE INDEX charges_by_thread ON charges (thread_id, at);
INSERT INTO charges SELECT thread_id, coalesce(ended, began), cost FROM turns WHERE input IS NOT NULL;

-- A stretch of time in which a thread, or its change, waited for something. The roster has the thread's project.
CREATE TABLE spans (
    thread_id INTEGER NOT NULL,
    kind      TEXT NOT NULL,
    began     TEXT NOT NULL,
    ended     TEXT,                                           -- NULL: it still waits
    PRIMARY KEY (thread_id, kind, began)
) WITHOUT ROWID;
INSERT INTO spans SELECT thread_id, 'provider', strftime('%Y-%m-%dT%H:%M:%fZ', since, 'unixepoch'), NULL FROM waits;
INSERT OR IGNORE INTO spans SELECT thread_id, 'answer', at, NULL FROM questions WHERE answer IS NULL;

-- A wait's row is replaced at each try, and keeps its beginning. That opens the same span again.
CREATE TRIGGER wait_begins AFTER INSERT ON waits BEGIN
    INSERT INTO spans VALUES (NEW.thread_id, 'provider', strftime('%Y-%m-%dT%H:%M:%fZ', NEW.since, 'unixepoch'), NULL)
    ON CONFLICT DO UPDATE SET ended = NULL;
END;
CREATE TRIGGER wait_is_answered AFTER UPDATE OF until ON waits WHEN NEW.until IS NULL BEGIN
    UPDATE spans SET ended = strftime('%Y-%m-%dT%H:%M:%fZ')
    WHERE thread_id = OLD.thread_id AND kind = 'provider' AND ended IS NULL;
END;
CREATE TRIGGER wait_ends AFTER DELETE ON waits BEGIN
    UPDATE spans SET ended = strftime('%Y-%m-%dT%H:%M:%fZ')
    WHERE thread_id = OLD.thread_id AND kind = 'provider' AND ended IS NULL;
END;

-- A question counts as a wait for a person unless an agent turns out to answer it.
CREATE TRIGGER question_begins AFTER INSERT ON questions BEGIN
    INSERT INTO spans VALUES (NEW.thread_id, 'answer', NEW.at, NULL) ON CONFLICT DO UPDATE SET ended = NULL;
END;
CREATE TRIGGER question_is_answered AFTER UPDATE OF answer ON questions BEGIN
    UPDATE spans SET ended = strftime('%Y-%m-%dT%H:%M:%fZ'), kind = iif(NEW.answerer = 'human', 'answer', 'owner')
    WHERE thread_id = OLD.thread_id AND kind = 'answer' AND began = OLD.at AND ended IS NULL;
END;
CREATE TRIGGER question_ends AFTER DELETE ON questions BEGIN
    UPDATE spans SET ended = strftime('%Y-%m-%dT%H:%M:%fZ')
    WHERE thread_id = OLD.thread_id AND kind = 'answer' AND began = OLD.at AND ended IS NULL;
END;

-- A change that was sent back waits for nothing: its author is at work.
CREATE TRIGGER landing_begins AFTER INSERT ON landings BEGIN
    INSERT INTO spans VALUES (NEW.thread_id, 'queue', NEW.at, NULL) ON CONFLICT DO UPDATE SET ended = NULL;
END;
CREATE TRIGGER landing_moves AFTER UPDATE OF state ON landings WHEN NEW.state != OLD.state BEGIN
    UPDATE spans SET ended = NEW.since
    WHERE thread_id = NEW.thread_id AND kind IN ('queue', 'check', 'blocked', 'review', 'approval') AND ended IS NULL;
    INSERT INTO spans SELECT NEW.thread_id, column2, NEW.since, NULL FROM (
        VALUES ('queued', 'queue'), ('checking', 'check'), ('moving', 'check'), ('blocked', 'blocked'),
               ('in-review', 'review'), ('needs-approval', 'approval')
    ) WHERE column1 = NEW.state
    ON CONFLICT DO UPDATE SET ended = NULL;
END;
