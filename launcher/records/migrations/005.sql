-- A session can be asked to hand off, and keeps the note that it wrote for its successor.
ALTER TABLE sessions ADD COLUMN handing_off INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN note TEXT;

-- A request that was sent with `now` goes to the front of the queue, and from there into the turn that is under way.
ALTER TABLE unread ADD COLUMN urgent INTEGER NOT NULL DEFAULT 0;
ALTER TABLE unread ADD COLUMN joins INTEGER;                  -- the message whose turn it was given to
ALTER TABLE unread ADD COLUMN heard INTEGER NOT NULL DEFAULT 0;
ALTER TABLE unread ADD COLUMN images TEXT;                    -- JSON: each image's media type by its path in the sandbox
