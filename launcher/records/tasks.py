"""The tasks table: a project's local tasks, and the last whole snapshot of its tracker."""

import json
import re
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from itertools import count

from adapters.protocol.prompt import now
from launcher.contract import views
from launcher.contract.events import EventKind
from launcher.contract.refusal import NotFound
from launcher.contract.tasks import BY_ID, LOCAL, Origin, Snapshot, Task, TaskState
from launcher.contract.tools import MAX_BODY, MAX_TITLE
from launcher.records.events import Events
from launcher.records.storage.database import Database
from launcher.records.threads import HUMAN

STATE_CAP = 50

_TO_DO = "state = 'open' AND done IS NULL AND NOT held"
_NOT_DONE = "state IN ('open', 'left-out') AND done IS NULL"


@dataclass(frozen=True)
class Untrusted:
    """The migration that makes the table `untrusted_issues` explains each field."""

    left_out: int
    in_doubt: list[str]
    edited: list[str]
    since: str


@dataclass(frozen=True)
class Pending:
    """As much of a task that is not done as it takes to put the tasks in order."""

    ref: str
    after: Sequence[str] = ()
    is_free: bool = True
    """False if it is held, or left out."""
    added: str | None = None


class Tasks:
    def __init__(self, database: Database, events: Events) -> None:
        self._database = database
        self._events = events

    def open(self, project: str) -> views.OpenTasks:
        where = f"FROM tasks WHERE project = ? AND {_TO_DO}"
        rows = self._database.rows(f"SELECT * {where} ORDER BY ref LIMIT ?", project, STATE_CAP)
        return {
            "open": self.in_brief(project, [_task(row) for row in rows]),
            "total": self._database.value(f"SELECT count(*) {where}", project),
            "cap": STATE_CAP,
        }

    def in_brief(self, project: str, tasks: Sequence[Task]) -> list[views.OpenTask]:
        waits = self.waits_for(project, tasks)
        return [
            {"task_ref": task.ref, "title": " ".join(task.title.split()), "after": waits[task.ref]} for task in tasks
        ]

    def waits_for(self, project: str, tasks: Sequence[Task]) -> dict[str, list[str]]:
        """For each of these, the tasks before it that are not done yet."""
        earlier = json.dumps([ref for task in tasks for ref in task.after])
        query = f"SELECT ref FROM tasks WHERE project = ? AND ref IN (SELECT value FROM json_each(?)) AND {_NOT_DONE}"
        not_done = {ref for (ref,) in self._database.rows(query, project, earlier)}
        return {task.ref: [] if task.is_done else [ref for ref in task.after if ref in not_done] for task in tasks}

    def order(self, project: str) -> dict[str, list[str]]:
        """The tasks that each open one comes after, if any. It is much quicker to read than the tasks are."""
        query = "SELECT ref, after FROM tasks WHERE project = ? AND state = 'open' AND done IS NULL AND after != '[]'"
        return {ref: json.loads(after) for ref, after in self._database.rows(query, project)}

    def taken(self, project: str, refs: Sequence[str]) -> set[str]:
        """Those of the references that a task has, other than a tombstone."""
        query = (
            "SELECT ref FROM tasks WHERE project = ? AND ref IN (SELECT value FROM json_each(?)) AND state IN (?, ?)"
        )
        rows = self._database.rows(query, project, json.dumps(refs), TaskState.OPEN, TaskState.CLOSED)
        return {ref for (ref,) in rows}

    def unblocked(self, project: str) -> list[Task]:
        """The tasks that agents may take up: they are still to do, and wait for no other."""
        return self._unblocked(project, "1")

    def _unblocked(self, project: str, condition: str, *values: object) -> list[Task]:
        waits = f"SELECT 1 FROM json_each(t.after) JOIN tasks ON project = t.project AND ref = value WHERE {_NOT_DONE}"
        query = f"SELECT * FROM tasks t WHERE project = ? AND {_TO_DO} AND {condition} AND NOT EXISTS ({waits})"
        return [_task(row) for row in self._database.rows(f"{query} ORDER BY ref", project, *values)]

    def pending(self, project: str) -> list[Pending]:
        """In the order in which they were added."""
        query = f"SELECT ref, after, {_TO_DO}, added FROM tasks WHERE project = ? AND {_NOT_DONE} ORDER BY added, rowid"
        rows = self._database.rows(query, project)
        return [Pending(ref, json.loads(after), bool(is_free), added) for ref, after, is_free, added in rows]

    def last_added(self, project: str) -> str | None:
        added: str | None = self._database.value("SELECT max(added) FROM tasks WHERE project = ?", project)
        return added

    def count_to_do(self, project: str, only: Sequence[str] = ()) -> int:
        """Held ones count too."""
        among = "(?2 = '[]' OR ref IN (SELECT value FROM json_each(?2)))"
        query = f"SELECT count(*) FROM tasks WHERE project = ?1 AND state = 'open' AND done IS NULL AND {among}"
        return int(self._database.value(query, project, json.dumps(only)))

    def count_done_since(self, project: str, since: str) -> int:
        """One that was closed with nothing landed does not count."""
        landed = "SELECT 1 FROM landings WHERE project = ?1 AND task = ref AND state = 'landed'"
        query = f"SELECT count(*) FROM tasks WHERE project = ?1 AND done >= ?2 AND EXISTS ({landed})"
        return int(self._database.value(query, project, since))

    def held(self) -> list[tuple[str, Task]]:
        """The open tasks that agents have to leave, each with its project."""
        rows = self._database.rows("SELECT * FROM tasks WHERE held AND state = 'open' ORDER BY project, ref")
        return [(row["project"], _task(row)) for row in rows]

    def is_held(self, project: str, ref: str | None) -> bool:
        return bool(ref and (task := self.find(project, ref)) and task.held)

    def has_ended(self, project: str, ref: str | None) -> bool:
        """Whether it is done, or is left out."""
        query = "SELECT 1 FROM tasks WHERE project = ? AND ref = ? AND (state != 'open' OR done IS NOT NULL)"
        return bool(self._database.row(query, project, ref))

    def all(self, project: str) -> list[Task]:
        return [task for task in self.with_left_out(project) if task.state is not TaskState.LEFT_OUT]

    def with_left_out(self, project: str) -> list[Task]:
        rows = self._database.rows("SELECT * FROM tasks WHERE project = ? ORDER BY ref", project)
        return [_task(row) for row in rows]

    def untrusted(self, project: str) -> Untrusted | None:
        row = self._database.row("SELECT * FROM untrusted_issues WHERE project = ?", project)
        if row is None:
            return None
        return Untrusted(row["left_out"], json.loads(row["in_doubt"]), json.loads(row["edited"]), row["since"])

    def projects(self) -> list[str]:
        return [project for (project,) in self._database.rows("SELECT DISTINCT project FROM tasks")]

    def find(self, project: str, ref: str) -> Task | None:
        query = "SELECT * FROM tasks WHERE project = ? AND ref = ? AND state != ?"
        row = self._database.row(query, project, ref, TaskState.LEFT_OUT)
        return _task(row) if row else None

    def get(self, project: str, ref: str) -> Task:
        """A tracker's `#12` may be given as `12`, which a shell does not take for a comment."""
        if task := self.find(project, ref) or self.find(project, f"#{ref}") or self._find_by_id(project, ref):
            return task
        raise NotFound(f"The project {project} has no task {ref[:80]!r}.")

    def add(self, project: str, tasks: Sequence[Task], agent_id: int | None = None) -> list[Task]:
        """Returns them as they are stored. Each may take the reference of a task that is done, but none of its past."""
        stored = [_following(None, task) for task in tasks]
        with self._database.transaction():
            self._retire(project, [task.ref for task in tasks])
            self._put(project, stored, agent_id)
        return stored

    def edit(self, project: str, task: Task) -> None:
        """Stores what a person can change of it."""
        lists = {"after": task.after, "accept": task.accept, "accept_files": task.accept_files, "listed": task.listed}
        encoded = {name: json.dumps(value) for name, value in lists.items()}
        self._set(project, task.ref, title=task.title, body=task.body, **encoded)

    def keep_file(self, content: bytes) -> str:
        """Returns the digest by which a task names it, in the same transaction."""
        digest = sha256(content).hexdigest()
        self._database.change("INSERT OR IGNORE INTO accept_files VALUES (?, ?)", digest, content)
        return digest

    def files_of(self, task: Task) -> dict[str, bytes]:
        query = "SELECT content FROM accept_files WHERE digest = ?"
        return {path: self._database.value(query, digest) for path, digest in task.accept_files.items()}

    def prune_files(self) -> None:
        in_use = "SELECT value FROM tasks, json_each(tasks.accept_files)"
        self._database.change(f"DELETE FROM accept_files WHERE digest NOT IN ({in_use})")

    def added_since_a_person_wrote(self, agent_id: int) -> int:
        wrote = "SELECT max(at) FROM messages WHERE recipient_id = ?1 AND sender = ?2 AND kind = 'REQUEST'"
        query = f"SELECT count(*) FROM tasks WHERE added_by = ?1 AND added >= coalesce(({wrote}), '')"
        return int(self._database.value(query, agent_id, HUMAN))

    def end(self, project: str, task: Task, state: TaskState) -> list[Task]:
        """Mark it as done, in this state. Returns the tasks that this frees."""
        self._set(project, task.ref, state=state, done=task.done if task.is_done else now())
        return [] if task.is_done else self._unblocked(project, "? IN (SELECT value FROM json_each(t.after))", task.ref)

    def finish(self, project: str, ref: str) -> list[Task]:
        """The task's work has landed. Returns the tasks that this frees. A tracker's task stays open."""
        task = self.find(project, ref)
        if task is None or task.is_done:
            return []
        with self._database.transaction():
            self._set(project, ref, reverted=None, held=False)
            return self.end(project, task, TaskState.CLOSED if task.origin == LOCAL else TaskState.OPEN)

    def reopen(self, project: str, ref: str) -> None:
        self._set(project, ref, state=TaskState.OPEN, done=None, held=False)

    def take_back(self, project: str, ref: str) -> None:
        """The task's work is off the branch again. It is open, but held."""
        if (task := self.find(project, ref)) and task.state is not TaskState.DELETED:
            self._set(project, ref, state=TaskState.OPEN, done=None, reverted=now(), held=True)

    def release(self, project: str, ref: str) -> None:
        self._set(project, ref, held=False)

    def _set(self, project: str, ref: str, **columns: object) -> None:
        statement = f"UPDATE tasks SET {', '.join(f'{name} = ?' for name in columns)} WHERE project = ? AND ref = ?"
        with self._database.transaction():
            self._database.change(statement, *columns.values(), project, ref)
            self._events.add_to_project(project, EventKind.CHANGED)

    def take_snapshot(self, project: str, origin: Origin, snapshot: Snapshot) -> list[str]:
        """Tasks of the tracker that are not mentioned stay as they are. Those of any earlier tracker go.

        Returns those that were to do, and that the tracker has closed, deleted or left out.
        """
        with self._database.transaction():
            everything = self.with_left_out(project)
            gone = {task.ref: None for task in everything if task.origin not in (LOCAL, origin)}
            known = {
                task.ref: task for task in everything if task.origin == origin and task.ref not in snapshot.renamed
            }
            known |= {snapshot.renamed[task.ref]: task for task in everything if task.ref in snapshot.renamed}
            if gone or snapshot.renamed:
                self._reorder(project, everything, {**gone, **snapshot.renamed})
                self._retire(project, [*gone])
                self._rename(project, snapshot.renamed)
            tasks = [_following(known.get(read.ref), replace(read, origin=origin)) for read in snapshot.tasks]
            self._put(project, [task for task in tasks if task != known.get(task.ref) or snapshot.renamed])
            self._keep_untrusted(project, snapshot)
        return [task.ref for task in tasks if task.is_done and task.ref in known and not known[task.ref].is_done]

    def _keep_untrusted(self, project: str, snapshot: Snapshot) -> None:
        before = self.untrusted(project) or Untrusted(0, [], [], now())
        since = now() if snapshot.in_doubt and not before.in_doubt else before.since
        after = Untrusted(snapshot.left_out, list(snapshot.in_doubt), list(snapshot.edited), since)
        if after != before:
            columns = (project, after.left_out, json.dumps(after.in_doubt), json.dumps(after.edited), since)
            self._database.change("INSERT OR REPLACE INTO untrusted_issues VALUES (?, ?, ?, ?, ?)", *columns)
            self._events.add_to_project(project, EventKind.CHANGED)

    def _put(self, project: str, tasks: Sequence[Task], added_by: int | None = None) -> None:
        statement = (
            "INSERT OR REPLACE INTO tasks (project, added_by, ref, origin, origin_address, origin_repo, state, title,"
            " url, body, added, done, labelling, reverted, held, after, accept, accept_files, listed)"
            f" VALUES ({', '.join('?' * 19)})"
        )
        with self._database.transaction():
            self._database.change_each(statement, [(project, added_by, *_columns(task)) for task in tasks])
            if tasks:
                self._events.add_to_project(project, EventKind.CHANGED)

    def _reorder(self, project: str, tasks: Sequence[Task], changes: Mapping[str, str | None]) -> None:
        """Drops the tasks with these references. Those that come after one follow its new reference, if it has one."""
        for task in tasks:
            if task.ref in changes:
                self._database.change("DELETE FROM tasks WHERE project = ? AND ref = ?", project, task.ref)
            elif changes.keys() & task.after:
                after = json.dumps([new for old in task.after if (new := changes.get(old, old))])
                self._database.change(
                    "UPDATE tasks SET after = ? WHERE project = ? AND ref = ?", after, project, task.ref
                )

    def _retire(self, project: str, refs: Sequence[str]) -> None:
        """Frees the references for other tasks. One that was closed or worked on goes on as `REF~1`, with its past."""
        has_a_past = (
            "SELECT task FROM roster WHERE project = ?1 AND task IN (SELECT value FROM json_each(?2)) UNION"
            " SELECT ref FROM tasks JOIN json_each(?2) ON ref = value WHERE project = ?1 AND state = 'closed'"
        )
        is_used = (
            "SELECT 1 FROM tasks WHERE project = ?1 AND ref = ?2"
            " UNION SELECT 1 FROM roster WHERE project = ?1 AND task = ?2"
        )
        retired = {}
        for (ref,) in self._database.rows(has_a_past, project, json.dumps(refs)):
            names = (f"{ref}~{number}" for number in count(1))
            retired[ref] = next(name for name in names if not self._database.row(is_used, project, name))
            self._database.change("UPDATE tasks SET ref = ? WHERE project = ? AND ref = ?", retired[ref], project, ref)
        self._rename(project, retired)

    def _rename(self, project: str, renamed: Mapping[str, str]) -> None:
        """Gives threads, removed ones too, and landings the new references. Each row changes once, as they may swap."""
        for table in ("roster", "threads", "landings") if renamed else ():
            for row_id, old in self._database.rows(f"SELECT id, task FROM {table} WHERE project = ?", project):
                if old in renamed:
                    self._database.change(f"UPDATE {table} SET task = ? WHERE id = ?", renamed[old], row_id)

    def _find_by_id(self, project: str, ref: str) -> Task | None:
        """`#id-N` still finds a task that has its number by now, because an agent may have been told that name."""
        if not (match := re.fullmatch(rf"{BY_ID}([0-9]{{1,20}})", "#" + ref.removeprefix("#"))):
            return None
        row = self._database.row("SELECT * FROM tasks WHERE project = ? AND url LIKE ?", project, f"%/tasks/{match[1]}")
        return _task(row) if row else None


def _following(earlier: Task | None, task: Task) -> Task:
    """The task as it is stored, with the times of its earlier form. One that was opened again is no longer done.

    One that was reverted stays open here, although the commit that landed has closed it in the tracker.
    """
    if earlier:
        task = replace(task, accept=earlier.accept, accept_files=earlier.accept_files)
    if earlier and earlier.reverted:
        is_kept_open = earlier.state is TaskState.OPEN and task.state is TaskState.CLOSED
        state = TaskState.OPEN if is_kept_open else task.state
        task = replace(task, state=state, reverted=earlier.reverted, held=earlier.held)
    done = earlier.done if earlier else None
    was = earlier.state if earlier and earlier.state is not TaskState.LEFT_OUT else TaskState.OPEN
    if task.state not in (was, TaskState.LEFT_OUT):
        done = None if task.state is TaskState.OPEN else done or now()
    added = earlier.added if earlier else now()
    return replace(task, title=task.title[:MAX_TITLE], body=task.body[:MAX_BODY], added=added, done=done)


def _columns(task: Task) -> tuple[object, ...]:
    origin = task.origin
    named = (task.ref, origin.kind, origin.address, origin.repo, task.state, task.title, task.url, task.body)
    lists = map(json.dumps, (task.after, task.accept, task.accept_files, task.listed))
    return (*named, task.added, task.done, task.labelling, task.reverted, task.held, *lists)


def _task(row: sqlite3.Row) -> Task:
    plain = {name: row[name] for name in ("ref", "title", "body", "url", "added", "done", "labelling", "reverted")}
    origin = Origin(row["origin"], row["origin_address"], row["origin_repo"])
    plain |= {name: tuple(json.loads(row[name])) for name in ("after", "accept", "listed")}
    files = json.loads(row["accept_files"])
    return Task(state=TaskState(row["state"]), origin=origin, held=bool(row["held"]), accept_files=files, **plain)
