-- A session can be asked to hand off, and keeps the note that it wrote for its successor.
ALTER TABLE sessions ADD COLUMN handing_off INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN note TEXT;
