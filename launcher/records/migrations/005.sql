-- A clone's files and its thread's memory at one moment.
CREATE TABLE checkpoints (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    thread_id INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    turn      INTEGER NOT NULL,                               -- the thread's latest turn at the time, or 0
    moment    TEXT NOT NULL,
    last_turn INTEGER NOT NULL,                               -- the latest turn in it that was not undone, or 0
    snapshot  TEXT,                                           -- a commit in the mirror. NULL: it could not be taken
    left_out  TEXT NOT NULL,                                  -- one place to a line, or why it could not be taken
    session   TEXT NOT NULL,
    place     TEXT                                            -- in the transcript, as JSON. NULL: there was none yet
);
CREATE INDEX checkpoints_by_thread ON checkpoints (thread_id);

-- Files that an undo or a fork has yet to put in place. No run starts before that is done.
CREATE TABLE restorations (
    thread_id INTEGER PRIMARY KEY REFERENCES threads ON DELETE CASCADE,
    present   TEXT,                                           -- NULL: the clone has no files
    target    TEXT NOT NULL,
    branch    TEXT                                            -- NULL: the one that the target was on
);

-- What an agent ran in each turn. Unlike turns these go with their thread, because they quote its workspace.
CREATE TABLE tool_calls (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    thread_id INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    turn      INTEGER NOT NULL,
    position  INTEGER NOT NULL,                               -- from 1, within the turn
    began     TEXT NOT NULL,
    name      TEXT NOT NULL,
    summary   TEXT NOT NULL,
    input     TEXT NOT NULL,
    ended     TEXT,                                           -- NULL, like the next two, if no end was reported
    failed    INTEGER,
    output    TEXT,
    UNIQUE (thread_id, turn, position)
);
CREATE INDEX tool_calls_by_thread ON tool_calls (thread_id);

ALTER TABLE threads ADD COLUMN effort TEXT;                   -- NULL: the harness's own default

-- A session can be asked to hand off, and keeps the note that it wrote for its successor.
ALTER TABLE sessions ADD COLUMN handing_off INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN note TEXT;

-- A request that was sent with `now` goes to the front of the queue, and from there into the turn that is under way.
ALTER TABLE unread ADD COLUMN urgent INTEGER NOT NULL DEFAULT 0;
ALTER TABLE unread ADD COLUMN joins INTEGER;                  -- the message whose turn it was given to
ALTER TABLE unread ADD COLUMN heard INTEGER NOT NULL DEFAULT 0;
ALTER TABLE unread ADD COLUMN images TEXT;                    -- JSON: each image's media type by its path in the sandbox

-- What an agent asked while it worked on a message. The row lasts until that message has its result.
CREATE TABLE questions (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    thread_id INTEGER NOT NULL,
    turn      INTEGER NOT NULL,
    message   INTEGER NOT NULL REFERENCES unread ON DELETE CASCADE,
    notice    INTEGER NOT NULL REFERENCES messages,           -- the message that put it to the thread's owner
    at        TEXT NOT NULL,
    text      TEXT NOT NULL,
    options   TEXT NOT NULL,                                  -- a JSON list
    answer    TEXT,                                           -- NULL, like answerer, while it is open
    answerer  TEXT,
    UNIQUE (thread_id, turn)
);
CREATE INDEX questions_by_message ON questions (message);

-- An owner who has not yet begun to read a question is spared it when it is withdrawn.
CREATE TRIGGER question_withdrawn AFTER DELETE ON questions WHEN OLD.answer IS NULL BEGIN
    DELETE FROM unread
    WHERE message_id = OLD.notice AND NOT EXISTS (SELECT 1 FROM turns WHERE message = OLD.notice);
END;

-- The hosts that a thread was denied, until a person allows them.
CREATE TABLE wishes (
    thread_id INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    host      TEXT NOT NULL,                                  -- as `mosaic allow` takes it
    at        TEXT NOT NULL,
    dismissed INTEGER NOT NULL DEFAULT 0,                     -- a person has said no, and is not asked again
    PRIMARY KEY (thread_id, host)
);

-- The hosts that this thread and all that it owns may reach, separated by spaces.
ALTER TABLE threads ADD COLUMN team_hosts TEXT NOT NULL DEFAULT '';
