"""Verbs that go back to a checkpoint."""

from launcher.contract import views
from launcher.contract.params import Id, OnThread
from launcher.contract.refusal import InvalidRequest
from launcher.engine.views.threads import Views
from launcher.features.threads.create import NewThread
from launcher.features.threads.undo import Undoer
from launcher.git.mirror.patches import DIFF_BYTES
from launcher.records import Records
from launcher.records.feed import Output
from launcher.rpc.access import Access
from launcher.rpc.calls import Call
from launcher.rpc.dispatch import AtRestart, verb


class Undo(OnThread, frozen=True):
    to: Id | None = None
    saved: Id | None = None
    before: Id | None = None


class Fork(OnThread, frozen=True):
    name: str
    at: Id | None = None
    model: str | None = None


class TurnDiff(OnThread, frozen=True):
    turn: Id
    stat: bool = False


class UndoVerbs:
    def __init__(self, records: Records, undoer: Undoer, shown: Views) -> None:
        self._threads = records.threads
        self._undoer = undoer
        self._views = shown

    @verb("thread.undo", Access.WRITE, at_restart=AtRestart.PUT_OFF)
    async def undo(self, call: Call, params: Undo) -> views.Undone:
        """Puts files, commits and memory back to before the last turn, to the end of the turn `to`, to the start of
        the turn `before`, or to a state that an earlier undo has `saved`."""
        if [params.to, params.saved, params.before].count(None) < 2:
            raise InvalidRequest("Give only one turn or saved state to go to.")
        thread = self._threads.named(params.thread)
        undone = await self._undoer.undo(thread, params.to, params.saved, params.before)
        return {
            "turn": undone.target.last_turn,
            "saved": undone.saved.id,
            "session": await self._views.session(thread, undone.session),
            "warnings": undone.warnings,
        }

    @verb("thread.fork", Access.WRITE, waits=True, at_restart=AtRestart.PUT_OFF)
    async def fork(self, call: Call, params: Fork) -> views.Thread:
        """Starts the thread `name` with this thread's files and memory, as they are or as the turn `at` left them."""

        async def show(output: Output) -> None:
            await call.notify(output.method, **output.params)

        thread = self._threads.named(params.thread)
        new = NewThread(
            params.name,
            thread.project,
            thread.role,
            thread.harness,
            params.model or thread.model,
            thread.source,
            effort=thread.effort,
            budget=thread.budget,
            allow_hosts=thread.hosts,
        )
        return await self._views.thread(await self._undoer.fork(thread, new, params.at, call.note, show))

    @verb("turn.diff", Access.READ, waits=True, at_restart=AtRestart.PUT_OFF)
    async def diff(self, call: Call, params: TurnDiff) -> views.Diff:
        """What one turn changed in the files, committed or not, and the commits that it made."""
        return await self._undoer.diff(self._threads.named(params.thread), params.turn, params.stat, DIFF_BYTES)
