"""Verbs that follow the event log, and push what has changed to a chat, a dashboard or the console."""

from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass

import trio

from launcher.contract import views
from launcher.contract.events import EventKind
from launcher.contract.params import Id, Params
from launcher.contract.refusal import NotFound
from launcher.engine.scheduler.scheduler import Scheduler
from launcher.engine.views.threads import Views, log_row
from launcher.features.work.coders import Coders
from launcher.features.work.view import shift_view
from launcher.records import Records
from launcher.records.events import Changes
from launcher.records.feed import Logged, Output, Watcher
from launcher.records.shifts import ShiftState
from launcher.records.threads import Thread
from launcher.rpc.access import Access, Who
from launcher.rpc.calls import Call
from launcher.rpc.dispatch import AtRestart, verb
from launcher.rpc.lifetime import Lifetime


class Watch(Params, frozen=True):
    thread: str | None = None
    history: Id = 0
    present: bool = False


class Follow(Params, frozen=True):
    after: Id


@dataclass(frozen=True)
class WatchVerbs:
    records: Records
    scheduler: Scheduler
    shown: Views
    coders: Coders
    lifetime: Lifetime

    @verb("watch", Access.READ, waits=True, at_restart=AtRestart.REPEAT)
    async def watch(self, call: Call, params: Watch) -> None:
        """Notifies `threads` at once and at every change, until the caller leaves. For one `thread` it also notifies
        its last `history` messages and each new one as `row`, and all that the turn under way has put out from its
        start. With `present` a person is there: the thread does not sleep, and what is shown counts as seen."""
        if params.thread is None:
            await self._watch_all(call)
        else:
            thread = self.records.threads.named(params.thread)
            present = params.present and call.caller.who is Who.HUMAN
            with self.scheduler.kept_awake(thread) if present else nullcontext():
                await self._watch_one(call, thread, params.history, present)

    @verb("event.follow", Access.READ, waits=True, at_restart=AtRestart.REPEAT)
    async def follow(self, call: Call, params: Follow) -> None:
        """Notifies `changed` with the log's `cursor` and the `threads` that have changed since the cursor `after`, at
        once and then until the caller leaves. `threads` is null if anything may have changed, such as a task."""

        async def tell(changes: Changes) -> None:
            threads = [self.records.threads.by_id(thread_id) for thread_id in changes.threads]
            names = [thread.name for thread in threads if thread] if changes.is_complete and all(threads) else None
            await call.notify("changed", cursor=changes.cursor, threads=names)

        await self._follow_log(params.after, tell)

    async def _watch_all(self, call: Call) -> None:
        screen = _Screen(call, self.records, self.shown, self.coders)

        async def show(changes: Changes) -> None:
            ids = set(filter(None, changes.threads))
            if not (changes.is_complete and screen.shown):
                ids |= {*screen.shown, *(thread.id for thread in self.records.threads.all())}
            await screen.refresh(ids, with_teams=True)

        await self._follow_log(self.records.events.newest(), show)

    async def _follow_log(self, cursor: int, tell: Callable[[Changes], Awaitable[None]]) -> None:
        """Tell what has changed in any thread, at once and then after each burst of changes."""
        with self.records.feed.watch() as watcher:
            while True:
                changes = self.records.events.changes_since(cursor, watcher)
                cursor = changes.cursor
                await tell(changes)
                await self._next_burst(watcher, 0.1)

    async def _watch_one(self, call: Call, thread: Thread, history: int, present: bool) -> None:
        records, screen = self.records, _Screen(call, self.records, self.shown, self.coders)
        # The owner is watched too, because its budget shows in the thread's `why`.
        with records.feed.watch(thread.id, *filter(None, [thread.owner_id])) as watcher:
            cursor = records.events.newest()
            for message in records.messages.recent(thread, history):
                await self._show_message(call, message, present)
            while True:
                await screen.refresh({thread.id})
                records.threads.get(thread.id)  # This refuses once the thread is removed.
                await self._next_burst(watcher, 0.02)
                # The notices keep the order between what a turn says and the messages before and after it.
                for notice in (each for each in watcher.take() if each.thread_id == thread.id):
                    if isinstance(notice, Output):
                        await call.notify(notice.method, **notice.params)
                    elif isinstance(notice, Logged):
                        for entry in records.events.between(cursor, notice.event_id, thread.id):
                            if entry.kind == EventKind.MESSAGE:
                                await self._show_message(call, entry.details["message"], present)
                        cursor = notice.event_id

    async def _next_burst(self, watcher: Watcher, pause: float) -> None:
        await trio.sleep(pause)  # Changes come in bursts, and each burst is shown once.
        await self.lifetime.unless_over(watcher.wait)

    async def _show_message(self, call: Call, message_id: int, present: bool) -> None:
        message = self.records.messages.get(message_id)
        await call.notify("row", **log_row(message, self.records))
        if present and self.records.messages.unseen(message.id):
            self.records.messages.mark_seen([message])


class _Screen:
    """What one watcher has been shown of the threads, so that it is sent only what differs."""

    def __init__(self, call: Call, records: Records, shown: Views, coders: Coders) -> None:
        self.shown: dict[int, views.Thread] = {}
        self._of_projects: dict[str, object] = {}
        self._coders = coders
        self._call = call
        self._records = records
        self._views = shown

    async def refresh(self, ids: set[int], *, with_teams: bool = False) -> None:
        """With `with_teams`, also refresh the threads that share the budget of one of these."""
        records, found = self._records, {}
        for thread_id in ids:
            with suppress(NotFound):
                thread = found[thread_id] = records.threads.get(thread_id)
                if with_teams and thread.budget is not None:
                    found |= {member.id: member for member in records.threads.owned_by(thread)}
                elif with_teams:  # Whether a question is the person's to answer depends on the asker's owner.
                    found |= {asker: records.threads.get(asker) for asker in records.questions.askers_of(thread)}
        removed = [self.shown.pop(gone)["name"] for gone in sorted(ids - found.keys()) if gone in self.shown]
        order = sorted(found)
        fresh = zip(order, await self._views.threads([found[each] for each in order]), strict=True)
        changed = {thread_id: view for thread_id, view in fresh if view != self.shown.get(thread_id)}
        launches: dict[str, str] = {
            project: records.events.launch_switch(project)["state"] for project in records.threads.projects()
        }
        work = [shift_view(self._coders, each) for each in records.shifts.all() if each.state is ShiftState.RUNNING]
        of_projects: dict[str, object] = {
            "launches": launches,
            "projectNeeds": self._views.project_needs(),
            "work": work,
        }
        if changed or removed or of_projects != self._of_projects:
            self.shown, self._of_projects = self.shown | changed, of_projects
            news = {"threads": list(changed.values()), "removed": removed}
            await self._call.notify("threads", **news, **of_projects)
