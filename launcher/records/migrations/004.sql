-- A Vikunja task was named #ID, by its global id, and is now named #INDEX, by its number in its project. Only Vikunja
-- knows that number, and the two kinds collide. So each old reference becomes #id-ID until a poll learns the number.
UPDATE threads SET task = '#id-' || substr(task, 2)
WHERE (project, task) IN (SELECT project, ref FROM tasks WHERE origin LIKE 'vikunja %');

UPDATE tasks SET ref = '#id-' || substr(ref, 2) WHERE origin LIKE 'vikunja %';
