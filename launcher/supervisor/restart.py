"""The verb that hands the instance over to the installed version."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import trio

from launcher import __version__
from launcher.config.load import LiveSettings
from launcher.contract import views
from launcher.contract.params import AbsolutePath, Params
from launcher.contract.refusal import StorageError, StorageFailed, Unavailable
from launcher.engine.scheduler.scheduler import Scheduler
from launcher.records import Records
from launcher.rpc.access import Access
from launcher.rpc.calls import Call
from launcher.rpc.clients import Clients
from launcher.rpc.dispatch import AtRestart, verb
from launcher.rpc.lifetime import Lifetime, Successor
from launcher.supervisor.rehearsal import rehearse, supervisor_command
from launcher.system.disk import MAKE_ROOM

LOOK_SECONDS = 0.05
REHEARSAL_LASTS_SECONDS = 30
"""After a longer wait the rehearsal is done again, because the config or the package may have changed meanwhile."""


class Restart(Params, frozen=True):
    now: bool = False
    python: AbsolutePath | None = None


@dataclass(frozen=True)
class RestartVerbs:
    settings: LiveSettings
    records: Records
    scheduler: Scheduler
    lifetime: Lifetime
    clients: Clients

    @verb("supervisor.restart", Access.WRITE, waits=True, at_restart=AtRestart.REPEAT)
    async def restart(self, call: Call, params: Restart) -> views.Leaving:
        """Has the Mosaic that is installed for `python`, by default the supervisor's own, check the config and the
        migration. Then parks or waits for every turn, unless `now`, answers, and lets that version take over.
        Leaving before the answer calls it off. Every connection is notified `restarting`, with the ids of its calls
        that have `begun` and are not safe to repeat, and is then closed. Any other call can be made again on a new
        connection."""
        command = supervisor_command(params.python and str(params.python))
        await self._rehearse(command)
        with self.scheduler.holding_turns():
            try:
                while not params.now and await self._wait_for_quiet(call) > REHEARSAL_LASTS_SECONDS:
                    await self._rehearse(command)
            finally:
                self.clients.puts_off_slow_calls = False
            # No other task runs from the last look to here, so no turn or call can have begun since.
            await self._give_way()
            self._check_no_answer_is_lost()
            self.lifetime.successor = Successor(command, self.settings.current.environment)
            self.clients.accepting.cancel()
            self.scheduler.hold_for_good()
            self.lifetime.ending.set()
            return {"previous": __version__, "cutOff": self.scheduler.in_turns()}

    async def _rehearse(self, command: list[str]) -> None:
        settings = self.settings.current
        work = partial(rehearse, command, str(settings.path), str(settings.root), settings.environment)
        await trio.to_thread.run_sync(work, abandon_on_cancel=True)

    async def _wait_for_quiet(self, call: Call) -> float:
        """Returns how many seconds it took. Only what holds it up for two looks in a row is worth a note."""
        began, told, before = trio.current_time(), list[str](), list[str]()
        while work := [*self.scheduler.at_work(), *map("a call of {}".format, self.clients.at_work())]:
            await self._give_way()
            self.clients.puts_off_slow_calls = not self.scheduler.at_work()
            if work == before != told:
                told = work
                await call.note(f"The restart waits for {', '.join(work)}. Ctrl-C calls it off.")
            before = work
            await trio.sleep(LOOK_SECONDS)
        return trio.current_time() - began

    def _check_no_answer_is_lost(self) -> None:
        """Only `now` gets here with an answer that is held in memory."""
        database = self.records.database
        with suppress(StorageError):
            if database.unwritten_answers():
                database.urgently(lambda: None)
        if names := ", ".join(answer["thread"] for answer in database.unwritten_answers()):
            problem = f"The disk has no room for an answer of {names}, which a restart would lose."
            raise StorageFailed(f"{problem} {MAKE_ROOM} Or run `mosaic shutdown`, which prints it.")

    async def _give_way(self) -> None:
        """Returns at once, without a checkpoint, unless a shutdown or another restart has got there first."""
        if self.lifetime.successor:
            await trio.sleep_forever()  # The client asks the next supervisor.
        if self.lifetime.ending.is_set():
            raise Unavailable("The supervisor is on its way out already. Try again in a moment.")
