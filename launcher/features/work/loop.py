"""Follows the event log, and for each project's shift starts the steps that are due."""

import math
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

import trio

from launcher.contract.failures import as_refusal
from launcher.contract.refusal import (
    CalledOff,
    Forbidden,
    InvalidConfig,
    LaunchRevoked,
    Refusal,
    StorageError,
    Temporary,
)
from launcher.features.work.backlog import Backlog
from launcher.features.work.coders import Coders
from launcher.features.work.decisions import Begin, Failure, OnCoder, Turn, decide
from launcher.features.work.steps import Steps
from launcher.records import Records
from launcher.records.attempts import AttemptState
from launcher.records.feed import Moved, Watcher
from launcher.records.shifts import Shift, ShiftState
from launcher.system.clock import wall_time

BURST_SECONDS = 0.02
RETRY_SECONDS = 2
CLOCK_SECONDS = 60
"""`--until` goes by the wall clock, which may jump, so that is looked at this often."""
_WAITED_OUT = (Temporary, StorageError, InvalidConfig, LaunchRevoked)
"""These are no attempt's fault, and each has a need of its own if it lasts."""


class WorkLoop:
    def __init__(self, records: Records, coders: Coders, steps: Steps) -> None:
        self._records = records
        self._coders = coders
        self._steps = steps
        self._under_way = defaultdict[str, list[Begin | OnCoder]](list)
        self._backlogs: dict[str, Backlog] = {}
        """A backlog may be long, so it is read again only after an event of a project as a whole."""

    async def work_forever(self) -> None:
        with self._records.feed.watch() as watcher:
            async with trio.open_nursery() as nursery:
                while True:
                    try:
                        seconds = min(
                            (self._look(each, nursery, watcher) for each in self._records.shifts.all()),
                            default=math.inf,
                        )
                    except StorageError:  # The disk may be full, and no event tells when there is room again.
                        seconds = RETRY_SECONDS
                    notices = await watcher.next_burst(BURST_SECONDS, trio.current_time() + seconds)
                    if watcher.fell_behind or any(notice.thread_id is None for notice in notices):
                        watcher.fell_behind = False
                        self._backlogs.clear()

    def _look(self, shift: Shift, nursery: trio.Nursery, watcher: Watcher) -> float:
        """Returns the seconds after which to look again if nothing happens."""
        project, is_running = shift.project, shift.state is ShiftState.RUNNING
        if not (is_running or self._records.attempts.live(project)):
            return math.inf
        if project not in self._backlogs:
            self._backlogs[project] = Backlog.of(self._records.tasks.pending(project))
        situation = self._coders.situation(shift, self._backlogs[project])
        for step in decide(replace(situation, under_way=self._under_way[project])):
            if isinstance(step, Turn):
                self._steps.turn(shift, step.to)
            else:
                self._under_way[project].append(step)
                nursery.start_soon(self._take, shift, step, watcher)
        if is_running and shift.terms.until and not situation.is_past_its_time:
            return min(CLOCK_SECONDS, datetime.fromisoformat(shift.terms.until).timestamp() - wall_time())
        return math.inf

    async def _take(self, shift: Shift, step: Begin | OnCoder, watcher: Watcher) -> None:
        """A step that has failed stays under way during its pause, so it is not decided again before that is over."""
        try:
            await (self._steps.begin(shift, step) if isinstance(step, Begin) else self._steps.take(step))
        except CalledOff:
            await trio.sleep(BURST_SECONDS)
        except Exception as error:
            if not isinstance(refusal := as_refusal(error), _WAITED_OUT):
                with suppress(StorageError):
                    self._blame(shift, step, refusal)
            await trio.sleep(RETRY_SECONDS)
        finally:
            self._under_way[shift.project].remove(step)
            watcher.put(Moved(0))

    def _blame(self, shift: Shift, step: Begin | OnCoder, refusal: Refusal) -> None:
        if isinstance(step, Begin):
            self._steps.note_breakdown(shift.project, refusal.message)
        else:
            state = AttemptState.FAILED if isinstance(refusal, Forbidden) else AttemptState.BROKEN
            self._steps.fail(replace(step.coder, failure=Failure(state, refusal.message)))
