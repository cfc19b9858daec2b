"""Reads a great many records in a worker thread, so that the event loop goes on meanwhile."""

from collections.abc import Callable
from contextlib import closing
from typing import TypeVar

import trio

from launcher.records import Records
from launcher.records.attempts import Attempts
from launcher.records.events import Events
from launcher.records.evidence import EvidenceRecords
from launcher.records.feed import Feed
from launcher.records.flags import Flags
from launcher.records.history import History
from launcher.records.landings import Landings
from launcher.records.pull_requests import PullRequestRecords
from launcher.records.storage.database import Database
from launcher.records.tasks import Tasks

T = TypeVar("T")


class FrozenRecords:
    """The tables that grow with a project, as they were at one moment."""

    def __init__(self, database: Database) -> None:
        events = Events(database, Feed())
        self.history = History(database)
        self.tasks = Tasks(database, events)
        self.landings = Landings(database, events, self.tasks)
        self.pull_requests = PullRequestRecords(database, events)
        self.attempts = Attempts(database, events)
        self.flags = Flags(database)
        self.evidence = EvidenceRecords(database, self.flags)


async def read_frozen(records: Records, read: Callable[[FrozenRecords], T]) -> T:
    def work() -> T:
        with closing(Database(records.root.database, frozen=True)) as database:
            return read(FrozenRecords(database))

    with records.database.noticing_damage():
        return await trio.to_thread.run_sync(work, abandon_on_cancel=True)
