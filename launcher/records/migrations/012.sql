-- The branch on which the threads that it launches begin. Empty if it began on none. NULL until it may launch any.
ALTER TABLE threads ADD COLUMN team_branch TEXT;

-- 'raised' if it went back for a secret or the like, and 'waived' once a person has called that harmless. NULL at each new tip.
ALTER TABLE landings ADD COLUMN alarm TEXT;
-- JSON: id and subject of each commit under the thread's work that was not its own, and did not land with it.
ALTER TABLE landings ADD COLUMN left_out TEXT NOT NULL DEFAULT '[]';
-- JSON: the landings that this one takes off the branch, oldest first. Its thread exists only for that.
ALTER TABLE landings ADD COLUMN reverts TEXT NOT NULL DEFAULT '[]';
-- When its work was first seen to be off the branch again.
ALTER TABLE landings ADD COLUMN reverted TEXT;
-- JSON: a folder of the person's, and the files in it that lack the landed change.
ALTER TABLE landings ADD COLUMN behind TEXT NOT NULL DEFAULT '{}';
CREATE INDEX landings_that_revert ON landings (thread_id) WHERE reverts != '[]';
CREATE INDEX landings_with_files_behind ON landings (id) WHERE behind != '{}';

-- When its landed work was taken off the branch. NULL again once it has landed anew.
ALTER TABLE tasks ADD COLUMN reverted TEXT;
-- No agent may take it up until a person says so.
ALTER TABLE tasks ADD COLUMN held INTEGER NOT NULL DEFAULT 0;
CREATE INDEX held_tasks ON tasks (project) WHERE held;
