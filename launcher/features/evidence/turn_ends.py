"""Begins the evidence for a thread's work when its turn has ended, so that it is ready when the work is to land."""

from contextlib import suppress
from functools import partial

import trio

from adapters.protocol.prompt import now
from launcher.config.load import LiveSettings
from launcher.contract.failures import result_or_refusal
from launcher.contract.outcomes import Outcome
from launcher.contract.refusal import StorageError
from launcher.features.evidence.gathering import Gathering
from launcher.records import Records
from launcher.records.threads import Thread

_BURST_SECONDS = 1
"""Within this time the next turn may begin, or the queue ask for the evidence itself."""


class TurnEnds:
    def __init__(self, settings: LiveSettings, records: Records, gathering: Gathering) -> None:
        self._settings = settings
        self._records = records
        self._gathering = gathering
        self._began = now()
        self._seen: dict[int, tuple[int, int]] = {}
        """For each thread, its last turn that was looked at, and when its clone's HEAD had last moved by then."""
        self._readers = trio.CapacityLimiter(2)

    async def follow_forever(self) -> None:
        for record in self._records.evidence.unfinished_of_landings():
            self._gathering.resume(record)
        with self._records.feed.watch() as watcher:
            async with trio.open_nursery() as nursery:
                while True:
                    for thread_id in {notice.thread_id for notice in await watcher.next_burst(_BURST_SECONDS)}:
                        with suppress(StorageError):  # The queue begins whatever was not begun here.
                            if (thread := self._records.threads.by_id(thread_id)) and self._has_new_work(thread):
                                nursery.start_soon(self._begin, thread)

    def _has_new_work(self, thread: Thread) -> bool:
        project = self._settings.current.config.project(thread.project)
        if not thread.has_clone or project.land.evidence == "off" or not (project.check or project.tests):
            return False
        turn = self._records.turns.last(thread)
        if not turn or turn.outcome is not Outcome.ANSWERED or (turn.ended or "") < self._began:
            return False
        seen, moved = self._seen.get(thread.id), _head_moved_at(thread)
        self._seen[thread.id] = turn.number, moved
        return not seen or (turn.number != seen[0] and moved != seen[1])

    async def _begin(self, thread: Thread) -> None:
        async with self._readers:
            await result_or_refusal(partial(self._gathering.of_present_work, thread, after_turn=True))


def _head_moved_at(thread: Thread) -> int:
    """This only spares the reading of a clone after each turn, so it does no harm that the agent can set it."""
    with suppress(OSError):
        return (thread.workspace / ".git/logs/HEAD").lstat().st_mtime_ns
    return 0
