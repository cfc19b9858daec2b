-- AUTOINCREMENT throughout: ids are shown to people and agents, so one is never used twice.

CREATE TABLE threads (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    name      TEXT NOT NULL UNIQUE,
    project   TEXT NOT NULL,
    role      TEXT NOT NULL,
    owner_id  INTEGER REFERENCES threads ON DELETE SET NULL,  -- NULL: a human
    harness   TEXT NOT NULL,
    adapter   TEXT NOT NULL,
    model     TEXT,
    folder    TEXT NOT NULL,                                  -- under threads/
    workspace TEXT,                                           -- NULL: a private one in the folder
    source    TEXT,                                           -- the repository that it, or its launches, clone
    task      TEXT,
    allow_hosts TEXT NOT NULL,                                -- separated by spaces
    key       TEXT,                                           -- makes its start idempotent
    budget    REAL,
    needs_setup INTEGER NOT NULL,
    cut_off   INTEGER,                                        -- the message whose turn a supervisor's end cut off
    standing  TEXT NOT NULL,
    why       TEXT
);
CREATE INDEX threads_by_owner ON threads (owner_id);

CREATE TABLE sessions (
    number            INTEGER PRIMARY KEY AUTOINCREMENT,
    id                TEXT NOT NULL UNIQUE,
    thread_id         INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    at                TEXT NOT NULL,
    name              TEXT NOT NULL,
    predecessor       TEXT,
    adopted           TEXT UNIQUE,                            -- NULL: the store is in the thread's folder
    transcript        TEXT NOT NULL,
    cwd               TEXT NOT NULL,
    is_default        INTEGER NOT NULL,
    retired           INTEGER NOT NULL DEFAULT 0,
    clearing          INTEGER NOT NULL DEFAULT 0,
    collection_failed INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX sessions_by_thread ON sessions (thread_id);
CREATE UNIQUE INDEX one_default_session ON sessions (thread_id) WHERE is_default;

CREATE TABLE announcements (
    session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    entry      TEXT NOT NULL,
    PRIMARY KEY (session_id, entry)
);

-- Messages outlive their threads, so that a sender can still read a result.
CREATE TABLE messages (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    at           TEXT NOT NULL,
    sender_id    INTEGER,                                     -- NULL: a human
    sender       TEXT NOT NULL,
    recipient_id INTEGER,
    recipient    TEXT NOT NULL,
    kind         TEXT NOT NULL,
    reply_to     INTEGER UNIQUE,                              -- so that no request gets two results
    key          TEXT,                                        -- makes its sending idempotent
    ok           INTEGER NOT NULL,
    text         TEXT NOT NULL
);
CREATE UNIQUE INDEX messages_by_key ON messages (key) WHERE key IS NOT NULL;
CREATE INDEX messages_by_sender ON messages (sender_id);
CREATE INDEX messages_by_recipient ON messages (recipient_id);

-- The messages that their recipient has not finished with. Apart, so that no text is ever rewritten.
CREATE TABLE unread (
    message_id   INTEGER PRIMARY KEY REFERENCES messages,
    sender_id    INTEGER,
    recipient_id INTEGER,                                     -- NULL: it is in the inbox
    begun        INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX unread_by_recipient ON unread (recipient_id);
CREATE INDEX inbox_by_sender ON unread (sender_id) WHERE recipient_id IS NULL;

CREATE TABLE runs (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    thread_id INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    session   TEXT NOT NULL,
    processes TEXT NOT NULL DEFAULT '[]'
);  -- Only those with no recorded exit.

CREATE TABLE events (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    at        TEXT NOT NULL,
    project   TEXT NOT NULL,
    thread_id INTEGER REFERENCES threads ON DELETE CASCADE,   -- NULL: of the project as a whole
    run       INTEGER,
    kind      TEXT NOT NULL,
    details   TEXT NOT NULL
);
CREATE INDEX events_by_thread ON events (thread_id);
CREATE INDEX events_of_projects ON events (project, kind) WHERE thread_id IS NULL;

CREATE TABLE tasks (
    project TEXT NOT NULL,
    ref     TEXT NOT NULL,
    origin  TEXT NOT NULL,                                    -- 'local', or the tracker's kind, URL and repo
    state   TEXT NOT NULL,                                    -- 'open', 'closed' or 'deleted'
    title   TEXT NOT NULL,
    url     TEXT,
    body    TEXT NOT NULL,
    PRIMARY KEY (project, ref)
);
CREATE INDEX open_tasks ON tasks (project, ref) WHERE state = 'open';

-- Outlives its thread, so that removing a coder gives no budget back.
CREATE TABLE session_spend (
    id            TEXT PRIMARY KEY,                           -- the session's
    thread_id     INTEGER NOT NULL,
    launched_by   INTEGER,
    input         INTEGER NOT NULL DEFAULT 0,
    output        INTEGER NOT NULL DEFAULT 0,
    cacheRead     INTEGER NOT NULL DEFAULT 0,
    cacheWrite    INTEGER NOT NULL DEFAULT 0,
    cost          REAL,                                       -- NULL: none was reported
    reported_cost REAL,                                       -- the last running total, from a harness that gives one
    context       INTEGER,
    window        INTEGER
);
CREATE INDEX spend_by_thread ON session_spend (thread_id);
CREATE INDEX spend_by_launcher ON session_spend (launched_by);

CREATE TABLE turn_spend (
    id         INTEGER PRIMARY KEY REFERENCES messages,
    input      INTEGER NOT NULL DEFAULT 0,
    output     INTEGER NOT NULL DEFAULT 0,
    cacheRead  INTEGER NOT NULL DEFAULT 0,
    cacheWrite INTEGER NOT NULL DEFAULT 0,
    cost       REAL
);
