"""The threads table."""

import difflib
import re
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from launcher.contract.refusal import InvalidRequest, NotFound
from launcher.records.storage.database import Database
from launcher.system.paths import DataRoot, ThreadFolder

HUMAN = "human"

_NAME = re.compile(r"(?![.-])(?!.*\.\.)[A-Za-z0-9._-]{1,64}(?<!\.)(?<!\.lock)")
_SELECT = (
    "SELECT t.*, o.name AS owner, o.team_hosts AS owners_hosts FROM threads t LEFT JOIN threads o ON o.id = t.owner_id"
)
_FIRST = "coalesce((SELECT forked_from FROM roster WHERE id = ?1), ?1)"
FORKS = f"SELECT {_FIRST} UNION ALL SELECT id FROM roster WHERE forked_from = {_FIRST}"
"""The ids of the threads that share a budget with the thread `?1`, removed ones too."""


class Standing(StrEnum):
    """Whether a thread takes messages. Unlike what its run is doing, this survives a restart."""

    ACTIVE = "active"
    STOPPED_BY_HUMAN = "stopped-by-human"
    STOPPED_BY_OWNER = "stopped-by-owner"
    FAILED = "failed"


@dataclass(frozen=True)
class Thread:
    id: int
    name: str
    project: str
    role: str
    owner_id: int | None
    owner: str
    harness: str
    adapter: str
    """The adapter of its latest run. The config may by now name another for its harness."""
    model: str | None
    effort: str | None
    folder: ThreadFolder
    workspace: Path
    source: str | None
    task: str | None
    allow_hosts: tuple[str, ...]
    team_hosts: tuple[str, ...]
    """What was allowed for its whole team. They are kept with the PM, so later launches have them too."""
    key: str | None
    budget: float | None
    needs_setup: bool
    cut_off: int | None
    """The number of the turn that a supervisor's end cut off. A new request or a stop clears it."""
    standing: Standing
    why: str | None
    team_branch: str | None
    """The branch on which the threads that it launches begin. Empty if it has none, and None if it launches none."""
    payer_id: int | None
    """For a fork or a reviewer that no agent owns: the PM or the coder of `mosaic work` whose budgets cover it."""

    @property
    def active(self) -> bool:
        return self.standing is Standing.ACTIVE

    @property
    def stopped(self) -> bool:
        return self.standing in (Standing.STOPPED_BY_HUMAN, Standing.STOPPED_BY_OWNER)

    @property
    def hosts(self) -> tuple[str, ...]:
        """What it may reach beyond the config's hosts."""
        return tuple(dict.fromkeys([*self.allow_hosts, *self.team_hosts]))

    @property
    def private(self) -> bool:
        """Whether its workspace lies in its own folder, and is not one that a person has shared with it."""
        return self.workspace == self.folder.workspace

    @property
    def has_clone(self) -> bool:
        """A thread with a shared workspace may have a source too, for the threads that it launches."""
        return self.private and self.source is not None


def check_name(what: str, name: str) -> None:
    if not _NAME.fullmatch(name):
        raise InvalidRequest(
            f"{name[:80]!r} cannot name a {what}. Use 1 to 64 letters, digits, '.', '_' and '-', as in a git "
            "branch: no '.' or '-' first, no '.' or '.lock' last, and no '..'.",
        )


class Threads:
    def __init__(self, database: Database, root: DataRoot) -> None:
        self._database = database
        self._root = root

    def add(self, **columns: object) -> Thread:
        return self.get(self._database.insert("threads", standing=Standing.ACTIVE, **columns))

    def get(self, thread_id: int) -> Thread:
        if thread := self.by_id(thread_id):
            return thread
        raise NotFound("The thread was removed.")

    def by_id(self, thread_id: int | None) -> Thread | None:
        row = self._database.row(f"{_SELECT} WHERE t.id = ?", thread_id)
        return self._thread(row) if row else None

    def find(self, name: str) -> Thread | None:
        row = self._database.row(f"{_SELECT} WHERE t.name = ?", name)
        return self._thread(row) if row else None

    def started_with(self, name: str, key: str | None) -> Thread | None:
        """The thread that an earlier start with this name and this key has made."""
        thread = self.find(name)
        return thread if thread and key and thread.key == key else None

    def named(self, name: str) -> Thread:
        if thread := self.find(name):
            return thread
        names = [row["name"] for row in self._database.rows("SELECT name FROM threads")]
        near = difflib.get_close_matches(name[:80], names, n=1)
        hint = f"Did you mean {near[0]}?" if near else "`mosaic ls` lists them."
        raise NotFound(f"There is no thread {name[:80]!r}. {hint}")

    def all(self, project: str | None = None) -> list[Thread]:
        rows = self._database.rows(f"{_SELECT} WHERE t.project = coalesce(?, t.project) ORDER BY t.id", project)
        return [self._thread(row) for row in rows]

    def roles(self) -> list[str]:
        return [role for (role,) in self._database.rows("SELECT DISTINCT role FROM threads")]

    def with_role(self, role: str) -> list[Thread]:
        return [self._thread(row) for row in self._database.rows(f"{_SELECT} WHERE t.role = ? ORDER BY t.id", role)]

    def owned_by(self, owner: Thread) -> list[Thread]:
        rows = self._database.rows(f"{_SELECT} WHERE t.owner_id = ? ORDER BY t.id", owner.id)
        return [self._thread(row) for row in rows]

    def with_task(self, project: str, ref: str) -> list[Thread]:
        rows = self._database.rows(f"{_SELECT} WHERE t.project = ? AND t.task = ? ORDER BY t.id", project, ref)
        return [self._thread(row) for row in rows]

    def paid_by(self, payer: Thread) -> list[Thread]:
        rows = self._database.rows(f"{_SELECT} WHERE t.payer_id = ? ORDER BY t.id", payer.id)
        return [self._thread(row) for row in rows]

    def note_fork(self, fork: Thread, origin: Thread) -> None:
        first = "SELECT coalesce(forked_from, id) FROM roster WHERE id = ?"
        self._database.change(f"UPDATE roster SET forked_from = ({first}) WHERE id = ?", origin.id, fork.id)

    def set_standing(self, thread: Thread, standing: Standing, why: str | None = None) -> None:
        self._database.change(
            "UPDATE threads SET standing = ?, why = ?, cut_off = NULL WHERE id = ?", standing, why, thread.id
        )

    def mark_set_up(self, thread: Thread) -> None:
        self._database.change("UPDATE threads SET needs_setup = 0 WHERE id = ?", thread.id)

    def set_cut_off(self, thread: Thread, turn: int | None) -> None:
        self._database.change("UPDATE threads SET cut_off = ?1 WHERE id = ?2 AND cut_off IS NOT ?1", turn, thread.id)

    def set_adapter(self, thread: Thread, adapter: str) -> None:
        self._database.change("UPDATE threads SET adapter = ?1 WHERE id = ?2 AND adapter != ?1", adapter, thread.id)

    def set_model_and_effort(self, thread: Thread, model: str | None, effort: str | None) -> None:
        """None leaves a value as it is."""
        statement = "UPDATE threads SET model = coalesce(?, model), effort = coalesce(?, effort) WHERE id = ?"
        self._database.change(statement, model, effort, thread.id)

    def set_budget(self, thread: Thread, budget: float) -> None:
        self._database.change(f"UPDATE threads SET budget = ?2 WHERE id IN ({FORKS})", thread.id, budget)

    def set_team_branch(self, leader: Thread, branch: str) -> None:
        self._database.change("UPDATE threads SET team_branch = ? WHERE id = ?", branch, leader.id)

    def projects(self) -> list[str]:
        return [project for (project,) in self._database.rows("SELECT DISTINCT project FROM threads")]

    def set_hosts(self, thread: Thread, hosts: Iterable[str]) -> None:
        text = " ".join(dict.fromkeys(hosts))
        self._database.change("UPDATE threads SET allow_hosts = ? WHERE id = ?", text, thread.id)

    def set_team_hosts(self, leader: Thread, hosts: Iterable[str]) -> None:
        """The members' rows are written too, with nothing new, so that their watchers hear of the change."""
        statement = "UPDATE threads SET team_hosts = iif(id = ?2, ?1, team_hosts) WHERE ?2 IN (id, owner_id)"
        self._database.change(statement, " ".join(dict.fromkeys(hosts)), leader.id)

    def remove(self, thread: Thread) -> None:
        self._database.change("DELETE FROM threads WHERE id = ?", thread.id)

    def _thread(self, row: sqlite3.Row) -> Thread:
        folder = self._root.thread(row["folder"])
        columns = dict(row)
        converted: dict[str, Any] = {
            "owner": row["owner"] or HUMAN,
            "folder": folder,
            "workspace": Path(row["workspace"]) if row["workspace"] else folder.workspace,
            "allow_hosts": tuple(row["allow_hosts"].split()),
            "team_hosts": tuple((columns.pop("owners_hosts") or row["team_hosts"]).split()),
            "standing": Standing(row["standing"]),
        }
        return Thread(**(columns | converted))
