-- A thread that waits for its provider. The row lasts until the provider has given a whole answer, or the message has
-- its result, so the wait goes on through a parked turn and through a restart.
CREATE TABLE waits (
    thread_id INTEGER PRIMARY KEY REFERENCES threads ON DELETE CASCADE,
    message   INTEGER REFERENCES unread ON DELETE CASCADE,    -- NULL: no message asked for the work that waits
    provider  TEXT NOT NULL,
    since     REAL NOT NULL,                                  -- seconds since the epoch, like until
    until     REAL,                                           -- NULL: an answer has begun
    words     TEXT NOT NULL,
    reason    TEXT NOT NULL,
    can_park  INTEGER NOT NULL,
    told      INTEGER NOT NULL
);
