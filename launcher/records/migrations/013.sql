-- `origin` was the tracker's kind, address and repo, joined by spaces. It is now only the kind, or 'local'.
ALTER TABLE tasks ADD COLUMN origin_address TEXT NOT NULL DEFAULT '';
ALTER TABLE tasks ADD COLUMN origin_repo TEXT NOT NULL DEFAULT '';
UPDATE tasks SET origin = substr(origin, 1, instr(origin, ' ') - 1), origin_address = substr(origin, instr(origin, ' ') + 1)
WHERE origin != 'local';
-- Trimming all characters other than a space from the right leaves the text up to its last space.
UPDATE tasks SET
    origin_repo = substr(origin_address, length(rtrim(origin_address, replace(origin_address, ' ', ''))) + 1),
    origin_address = rtrim(rtrim(origin_address, replace(origin_address, ' ', '')))
WHERE origin != 'local';

-- Deleting a message looks for the rows that refer to it.
CREATE INDEX landings_by_message ON landings (message) WHERE message IS NOT NULL;
