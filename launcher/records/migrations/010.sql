-- JSON: the threads whose changes were last checked as one, in their order, this one among them. Empty if it was alone.
-- Each has its own `base` and `merged`, and one's `merged` is the next one's `base`. Only the last `merged` was checked.
ALTER TABLE landings ADD COLUMN batch TEXT NOT NULL DEFAULT '[]';
