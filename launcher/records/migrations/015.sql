-- Two states were told apart from others only by a column that was NULL.
DROP TRIGGER landing_moves;
UPDATE landings SET state = 'move-blocked' WHERE state = 'blocked' AND merged IS NOT NULL;
UPDATE landings SET state = 'finding-reviewer' WHERE state = 'in-review' AND message IS NULL;
CREATE TRIGGER landing_moves AFTER UPDATE OF state ON landings WHEN NEW.state != OLD.state BEGIN
    UPDATE spans SET ended = NEW.since
    WHERE thread_id = NEW.thread_id AND kind IN ('queue', 'check', 'blocked', 'review', 'approval') AND ended IS NULL;
    INSERT INTO spans SELECT NEW.thread_id, column2, NEW.since, NULL FROM (
        VALUES ('queued', 'queue'), ('checking', 'check'), ('moving', 'check'),
               ('blocked', 'blocked'), ('move-blocked', 'blocked'),
               ('finding-reviewer', 'review'), ('in-review', 'review'), ('needs-approval', 'approval')
    ) WHERE column1 = NEW.state
    ON CONFLICT DO UPDATE SET ended = NULL;
END;

-- How many errors in a row it has met that are not its author's.
ALTER TABLE landings ADD COLUMN troubles INTEGER NOT NULL DEFAULT 0;

-- These were lists of lines "ID SUBJECT". They are now objects that give each commit's subject by its id, oldest first.
UPDATE landings SET
    commits = (
        SELECT json_group_object(substr(value, 1, instr(value || ' ', ' ') - 1), substr(value, instr(value || ' ', ' ') + 1))
        FROM json_each(landings.commits)
    ),
    left_out = (
        SELECT json_group_object(substr(value, 1, instr(value || ' ', ' ') - 1), substr(value, instr(value || ' ', ' ') + 1))
        FROM json_each(landings.left_out)
    );
