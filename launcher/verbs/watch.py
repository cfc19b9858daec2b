"""`watch`: what a chat or a dashboard is pushed."""

from contextlib import nullcontext, suppress

import trio

from launcher.contract.refusal import Refusal
from launcher.records import Records
from launcher.records.feed import Notice
from launcher.rpc.access import Access, Who
from launcher.rpc.dispatch import Call, Params, verb
from launcher.scheduler.scheduler import Scheduler
from launcher.verbs.params import Id
from launcher.verbs.supervisor import Lifetime
from launcher.verbs.views import Views, log_row


class Watch(Params, frozen=True):
    thread: str | None = None
    history: Id = 0
    present: bool = False


class WatchVerbs:
    def __init__(self, records: Records, scheduler: Scheduler, shown: Views, lifetime: Lifetime) -> None:
        self._records = records
        self._scheduler = scheduler
        self._views = shown
        self._lifetime = lifetime

    @verb("watch", Access.READ, waits=True)
    async def watch(self, call: Call, params: Watch) -> None:
        """Notifies `threads` at once and at every change, until the caller leaves. For one `thread` it also notifies
        its last `history` messages and each new one as `row`, and `text` and `tool`. With `present` a person is
        there: the thread does not sleep, and what is shown counts as seen."""
        records = self._records
        chosen = records.threads.named(params.thread) if params.thread is not None else None
        present = params.present and call.caller.who is Who.HUMAN
        awake = self._scheduler.of(chosen).held() if chosen and present else nullcontext()
        with records.feed.watch(chosen.id if chosen else None) as watcher, awake:
            past = records.messages.recent(chosen, params.history) if chosen else []
            notices = [Notice(0, "message", {"message": number}) for number in past]
            names = {thread.id: thread.name for thread in ([chosen] if chosen else records.threads.all())}
            changed = set(names)
            while True:
                for notice in notices if chosen else ():
                    await self._pass_on(call, notice, present)
                await self._show(call, changed, names)
                if chosen:
                    records.threads.get(chosen.id)  # Refuses once it is removed.
                await trio.sleep(0.02 if chosen else 0.1)  # Changes come in bursts.
                await self._lifetime.unless_over(watcher.wait)
                notices = watcher.take()
                changed = {notice.thread_id for notice in notices if notice.kind not in ("text", "tool")}

    async def _pass_on(self, call: Call, notice: Notice, present: bool) -> None:
        if notice.kind in ("text", "tool", "progress"):
            await call.notify(notice.kind, **notice.details)
        elif notice.kind == "message":
            message = self._records.messages.get(notice.details["message"])
            await call.notify("row", **log_row(message, self._records))
            if present and self._records.messages.unseen(message.id):
                self._records.messages.mark_seen([message])

    async def _show(self, call: Call, changed: set[int], names: dict[int, str]) -> None:
        threads = []
        for thread_id in sorted(changed):
            with suppress(Refusal):
                threads.append(self._records.threads.get(thread_id))
        removed = [names.pop(gone) for gone in changed - {thread.id for thread in threads} if gone in names]
        names |= {thread.id: thread.name for thread in threads}
        if changed or not names:
            launches = {
                name: self._records.events.launch_switch(name)["state"] for name in self._records.threads.projects()
            }
            await call.notify("threads", threads=await self._views.threads(threads), removed=removed, launches=launches)
