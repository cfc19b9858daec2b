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
