"""Verbs on a thread that exists."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from launcher.contract import views
from launcher.contract.params import Dollars, OnThread, Page, Params
from launcher.contract.phrases import some_of
from launcher.contract.refusal import InvalidRequest, NotFound, Refusal, Unavailable
from launcher.engine.clones.take_backs import TakeBacks
from launcher.engine.keys import Keys
from launcher.engine.runs.plan.planner import Planner
from launcher.engine.scheduler.continuation import cut_off_turn, failed_turn, turn_ended_by_a_budget
from launcher.engine.scheduler.limits import check_has_price, exhausted
from launcher.engine.scheduler.scheduler import Scheduler
from launcher.engine.views.threads import Views, turn_row
from launcher.features.threads.budget_notes import BudgetNotes
from launcher.features.threads.remove import Removal
from launcher.records import Records
from launcher.records.threads import Thread
from launcher.records.turns import Turn
from launcher.rpc.access import DEFAULT_PROJECT, Access
from launcher.rpc.calls import Call
from launcher.rpc.dispatch import verb


class Listing(Params, frozen=True):
    project: str | None = None


class Unfinished(Listing, frozen=True):
    thread: str | None = None


class Remove(OnThread, frozen=True):
    force: bool = False
    purge: bool = False


class Budget(OnThread, frozen=True):
    usd: Dollars


class Choice(OnThread, frozen=True):
    model: str | None = None
    effort: str | None = None


@dataclass(frozen=True)
class ThreadVerbs:
    records: Records
    scheduler: Scheduler
    removal: Removal
    take_backs: TakeBacks
    budget_notes: BudgetNotes
    shown: Views
    planner: Planner
    keys: Keys

    @verb("thread.list", Access.READ)
    async def list_threads(self, call: Call, params: Listing) -> list[views.Thread]:
        """All threads, or one project's, oldest first."""
        return await self.shown.threads(self.records.threads.all(params.project))

    @verb("thread.get", Access.READ)
    async def get(self, call: Call, params: OnThread) -> views.Thread:
        """One thread."""
        return await self.shown.thread(self.records.threads.named(params.thread))

    @verb("thread.stop", Access.WRITE)
    async def stop(self, call: Call, params: OnThread) -> views.Thread:
        """Ends the run and fails the queued requests. Returns once the workspace lock is free."""
        await self.scheduler.stop(thread := self.records.threads.named(params.thread))
        return await self.shown.thread(thread)

    @verb("thread.resume", Access.WRITE)
    async def resume(self, call: Call, params: OnThread) -> views.Thread:
        """Starts a run on the default session, unless one is up. A thread that waits for its provider tries it now."""
        await self.scheduler.resume(thread := self.records.threads.named(params.thread))
        return await self.shown.thread(thread)

    @verb("thread.interrupt", Access.WRITE)
    async def interrupt(self, call: Call, params: OnThread) -> views.Thread:
        """Aborts the turn, if there is one."""
        thread = self.records.threads.named(params.thread)
        await self.scheduler.interrupt(thread)
        return await self.shown.thread(thread)

    @verb("thread.budget", Access.WRITE)
    async def budget(self, call: Call, params: Budget) -> views.Thread:
        """Sets what the thread, its forks and their teams may spend in all. The turns that the old budget has ended go
        on, and so do the results that it held up."""
        records, thread = self.records, self.records.threads.named(params.thread)
        held_up = [each for each in records.threads.all(thread.project) if exhausted(records, each)]
        with records.transaction():
            records.threads.set_budget(thread, params.usd)
            going_on = [each.name for each in held_up if self.scheduler.go_on(each, turn_ended_by_a_budget)]
        self.scheduler.reconsider(*records.threads.all(thread.project))
        if going_on:
            await call.note(f"Told {some_of(going_on)} to go on.")
        if why := exhausted(records, thread):
            await call.note(f"{thread.name} cannot go on yet: {why}.")
        await self.budget_notes.tell(call, thread)
        return await self.shown.thread(thread)

    @verb("thread.remove", Access.WRITE, waits=True)
    async def remove(self, call: Call, params: Remove) -> dict[str, list[str]]:
        """Deletes a thread that is not running and holds no work that was not pulled, or with `force` any.
        `purge` deletes its conversation too, also that of a thread which was removed earlier."""
        records, name = self.records, params.thread
        thread_id = records.history.last_removed(name) if params.purge and not records.threads.find(name) else None
        if thread_id is None:
            thread = records.threads.named(name)
            await (self.removal.remove(thread) if params.force else self.removal.remove_if_safe(thread))
            thread_id = thread.id
        if params.purge:
            await self.removal.purge(thread_id)
            if others := records.conversations.shared_with(thread_id):
                await call.note(
                    f"What {name} said to {some_of(others)} or heard from there stays, until that is purged too."
                )
        return {"removed": [name]}

    @verb("thread.remove_merged", Access.WRITE, waits=True)
    async def remove_merged(self, call: Call, params: Listing) -> dict[str, list[str]]:
        """Deletes each thread, of all projects or of one, that is not working and whose work is on the source's branch
        now, if it holds no more. A connection that has picked a project, or is in a repository, keeps to its own."""
        caller = call.caller
        is_in_a_repository = caller.cwd and any((each / ".git").exists() for each in (caller.cwd, *caller.cwd.parents))
        picked = caller.project if caller.project != DEFAULT_PROJECT or is_in_a_repository else None
        threads, removed = self.records.threads.all(params.project or picked), []
        for project in dict.fromkeys(thread.project for thread in threads):
            await self.take_backs.look(project, at_once=True)
        for thread in threads:
            try:
                if await self.removal.remove_if_merged(thread):
                    removed.append(thread.name)
            except Unavailable:
                raise
            except Refusal as refusal:
                await call.note(f"{thread.name} is kept: {refusal}")
        return {"removed": removed}

    @verb("thread.resume_interrupted", Access.WRITE)
    async def resume_interrupted(self, call: Call, params: Unfinished) -> list[views.Thread]:
        """Tells each thread whose turn a shutdown or a reboot has cut off, or only `thread`, to go on."""
        return await self._continue_turns(call, params, cut_off_turn)

    @verb("thread.resume_failed", Access.WRITE)
    async def resume_failed(self, call: Call, params: Unfinished) -> list[views.Thread]:
        """Tells each thread whose last turn has failed and that is not stopped, or only `thread`, to go on."""
        return await self._continue_turns(call, params, failed_turn)

    @verb("event.list", Access.READ)
    async def events(self, call: Call, params: Page) -> list[views.Event]:
        """The next page of the thread's launch log and audit trail after the id `after`. An empty page is the end."""
        return self.records.events.of(self.records.threads.named(params.thread), params.after)

    @verb("turn.list", Access.READ)
    async def turns(self, call: Call, params: Page) -> list[views.Turn]:
        """The next page of the thread's turns after the number `after`. An empty page is the end."""
        turns = self.records.turns.of(self.records.threads.named(params.thread), params.after)
        return [turn_row(turn, self.records) for turn in turns]

    @verb("thread.set", Access.WRITE, waits=True)
    async def set_choice(self, call: Call, params: Choice) -> views.Thread:
        """Changes the model, the effort or both, from the thread's next message on. Its memory stays. Refuses, and
        changes nothing, if a run could not start with them."""
        if params.model is None and params.effort is None:
            raise InvalidRequest("Give a model, an effort or both.")
        records = self.records
        thread = records.threads.named(params.thread)
        given = {name: value for name in ("model", "effort") if (value := getattr(params, name)) is not None}
        plan = self.planner.plan(replace(thread, **given), records.sessions.default(thread))
        if plan.model and params.model is not None and records.spend.payers(thread):
            await check_has_price(records, plan.model)
        if plan.secret and params.model is not None:
            await self.keys.read(plan.secret)
        records.threads.set_model_and_effort(thread, params.model, params.effort)
        thread = records.threads.get(thread.id)
        self.scheduler.reconsider(thread)
        return await self.shown.thread(thread)

    async def _continue_turns(
        self, call: Call, params: Unfinished, choose: Callable[[Records, Thread], Turn | None]
    ) -> list[views.Thread]:
        if params.thread is not None:
            if not await self.scheduler.continue_turn(thread := self.records.threads.named(params.thread), choose):
                advice = (
                    f"`mosaic turns {thread.name}` shows how each has ended, and `mosaic send` gives it more to do."
                )
                raise NotFound(f"{thread.name} is stopped, or has no such turn to go on with. {advice}")
            return [await self.shown.thread(thread)]
        resumed = []
        for thread in self.records.threads.all(params.project):
            try:
                if await self.scheduler.continue_turn(thread, choose):
                    resumed.append(thread)
            except Refusal as refusal:
                await call.note(f"{thread.name} was not resumed: {refusal}")
        return [await self.shown.thread(thread) for thread in resumed]
