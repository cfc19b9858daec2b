-- Turns become rows, results get an outcome, and the events table becomes the one log.

-- Turns outlive their threads, as messages do.
CREATE TABLE turns (
    thread_id  INTEGER NOT NULL,
    number     INTEGER NOT NULL,                              -- from 1, within the thread
    kind       TEXT NOT NULL,
    message    INTEGER REFERENCES messages,                   -- NULL: no message asked for this turn
    session    TEXT,                                          -- NULL, like run, in a turn from format 1
    run        INTEGER,
    continues  INTEGER,                                       -- the number of the turn that this one goes on with
    began      TEXT NOT NULL,
    ended      TEXT,                                          -- NULL, like outcome, while it is under way
    outcome    TEXT,
    input      INTEGER,                                       -- NULL, like the next four, if no usage is known
    output     INTEGER,
    cacheRead  INTEGER,
    cacheWrite INTEGER,
    cost       REAL,
    PRIMARY KEY (thread_id, number)
) WITHOUT ROWID;
CREATE INDEX turns_by_message ON turns (message) WHERE message IS NOT NULL;
CREATE UNIQUE INDEX one_continuation ON turns (thread_id, continues) WHERE continues IS NOT NULL;

-- Format 1 did not record how a turn failed, apart from each thread's last one that was cut off.
ALTER TABLE messages ADD COLUMN outcome TEXT;                 -- NULL in a REQUEST
UPDATE messages SET outcome = CASE
    WHEN ok THEN 'answered'
    WHEN reply_to IN (SELECT cut_off FROM threads WHERE cut_off IS NOT NULL) THEN 'cut-off'
    ELSE 'failed'
END WHERE kind = 'RESULT';

-- Nor did it record when a turn began, so the time of its message stands in. The turn under way comes last.
INSERT INTO turns (thread_id, number, kind, message, began, ended, outcome, input, output, cacheRead, cacheWrite, cost)
SELECT m.recipient_id,
       row_number() OVER (PARTITION BY m.recipient_id ORDER BY u.message_id IS NOT NULL, m.id),
       'message', m.id, m.at,
       CASE WHEN u.message_id IS NULL THEN coalesce(result.at, m.at) END,
       CASE WHEN u.message_id IS NULL THEN coalesce(result.outcome, CASE WHEN t.id THEN 'cut-off' END, 'answered') END,
       s.input, s.output, s.cacheRead, s.cacheWrite, s.cost
FROM messages m
LEFT JOIN messages result ON result.reply_to = m.id
LEFT JOIN unread u ON u.message_id = m.id AND u.begun
LEFT JOIN turn_spend s ON s.id = m.id
LEFT JOIN threads t ON t.id = m.recipient_id AND t.cut_off = m.id
WHERE m.recipient_id IS NOT NULL AND coalesce(result.id, u.message_id, s.id, t.id) IS NOT NULL;
DROP TABLE turn_spend;

-- From here on, cut_off is the number of a turn and not the id of a message.
UPDATE threads SET cut_off = (SELECT number FROM turns WHERE message = threads.cut_off) WHERE cut_off IS NOT NULL;

-- The messages that their recipient has not finished with. One has begun if it has a turn that has not ended.
CREATE TABLE new_unread (
    message_id   INTEGER PRIMARY KEY REFERENCES messages,
    sender_id    INTEGER,
    recipient_id INTEGER,                                     -- NULL: it is in the inbox
    continues    INTEGER                                      -- the turn that this message's turn will go on with
);
INSERT INTO new_unread SELECT message_id, sender_id, recipient_id, NULL FROM unread;
DROP TABLE unread;
ALTER TABLE new_unread RENAME TO unread;
CREATE INDEX unread_by_recipient ON unread (recipient_id);
CREATE INDEX inbox_by_sender ON unread (sender_id) WHERE recipient_id IS NULL;

-- Events outlive their threads too.
CREATE TABLE new_events (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    at        TEXT NOT NULL,
    project   TEXT NOT NULL,
    thread_id INTEGER,                                        -- NULL: of the project as a whole
    run       INTEGER,
    kind      TEXT NOT NULL,
    shelf     TEXT NOT NULL,
    details   TEXT NOT NULL
);
INSERT INTO sqlite_sequence SELECT 'new_events', seq FROM sqlite_sequence WHERE name = 'events';
INSERT INTO new_events SELECT id, at, project, thread_id, run, kind, 'launch', details FROM events;
DROP TABLE events;
ALTER TABLE new_events RENAME TO events;
CREATE INDEX events_by_thread ON events (thread_id) WHERE shelf != 'news';
CREATE INDEX events_of_projects ON events (project, kind) WHERE thread_id IS NULL;
