"""The wishes table: the hosts and the provider's tools that each thread was denied, until a person settles them."""

import sqlite3
from dataclasses import dataclass

from adapters.protocol.prompt import now
from launcher.config.hosts import WEB_PORTS, HostPort, is_allowed, parse_place
from launcher.records.storage.database import Database
from launcher.records.threads import Thread

MAX_OPEN = 100
"""A thread has at most this many wishes that nobody has settled."""


@dataclass(frozen=True)
class Wish:
    host: str
    at: str

    def is_met_by(self, rules: list[HostPort]) -> bool:
        """A wish without a port stands for both web ports, so a rule for either of them meets it."""
        place = parse_place(self.host)
        return any(
            is_allowed(rules, HostPort(place.host, port)) for port in ([place.port] if place.port else WEB_PORTS)
        )


class Wishes:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, thread: Thread, place: HostPort) -> None:
        """The agent chooses the name, and a person may allow it with one key. So it cannot be a pattern or a flag."""
        if not place.host.startswith(("*", "-")):
            self._add(thread, str(place), is_tool=False)

    def add_server_tool(self, thread: Thread, name: str) -> None:
        self._add(thread, name, is_tool=True)

    def open(self, thread: Thread) -> list[Wish]:
        return [Wish(*row) for row in self._open(thread, is_tool=False)]

    def open_server_tools(self, thread: Thread) -> dict[str, str]:
        """When each was first denied, by its name."""
        return {row["host"]: row["at"] for row in self._open(thread, is_tool=True)}

    def remove(self, thread: Thread, wish: Wish) -> None:
        self._database.change("DELETE FROM wishes WHERE thread_id = ? AND host = ?", thread.id, wish.host)

    def dismiss(self, thread: Thread, host: str) -> None:
        self._database.change("INSERT OR REPLACE INTO wishes VALUES (?, ?, ?, 1, 0)", thread.id, host, now())

    def _add(self, thread: Thread, name: str, *, is_tool: bool) -> None:
        if len(self._open(thread, is_tool=is_tool)) < MAX_OPEN:
            statement = "INSERT OR IGNORE INTO wishes (thread_id, host, at, is_tool) VALUES (?, ?, ?, ?)"
            self._database.change(statement, thread.id, name, now(), is_tool)

    def _open(self, thread: Thread, *, is_tool: bool) -> list[sqlite3.Row]:
        query = "SELECT host, at FROM wishes WHERE thread_id = ? AND is_tool = ? AND NOT dismissed ORDER BY at"
        return self._database.rows(query, thread.id, is_tool)
