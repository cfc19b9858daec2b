"""Verbs on a thread that exists."""

from launcher.contract import views
from launcher.contract.refusal import Code, Refusal
from launcher.jobs.mirrors import Mirrors
from launcher.records import Records
from launcher.rpc.access import Access
from launcher.rpc.dispatch import Call, Params, verb
from launcher.scheduler.creation import Creation
from launcher.scheduler.scheduler import Scheduler
from launcher.verbs.params import Dollars, OnThread, Page, checked_hosts
from launcher.verbs.views import Views


class Listing(Params, frozen=True):
    project: str | None = None


class Remove(OnThread, frozen=True):
    force: bool = False


class Budget(OnThread, frozen=True):
    usd: Dollars


class Allow(OnThread, frozen=True):
    host: str


class ThreadVerbs:
    def __init__(
        self, records: Records, scheduler: Scheduler, creation: Creation, mirrors: Mirrors, shown: Views
    ) -> None:
        self._records = records
        self._scheduler = scheduler
        self._creation = creation
        self._mirrors = mirrors
        self._views = shown

    @verb("thread.list", Access.READ)
    async def list_threads(self, call: Call, params: Listing) -> list[views.Thread]:
        """All threads, or one project's, oldest first."""
        return await self._views.threads(self._records.threads.all(params.project))

    @verb("thread.get", Access.READ)
    async def get(self, call: Call, params: OnThread) -> views.Thread:
        """One thread."""
        return await self._views.thread(self._records.threads.named(params.thread))

    @verb("thread.stop", Access.WRITE)
    async def stop(self, call: Call, params: OnThread) -> views.Thread:
        """Ends the run and fails the queued requests. Returns once the workspace lock is free."""
        await self._scheduler.stop(thread := self._records.threads.named(params.thread))
        return await self._views.thread(thread)

    @verb("thread.resume", Access.WRITE)
    async def resume(self, call: Call, params: OnThread) -> views.Thread:
        """Starts a run on the default session, unless one is up."""
        await self._scheduler.resume(thread := self._records.threads.named(params.thread))
        return await self._views.thread(thread)

    @verb("thread.interrupt", Access.WRITE)
    async def interrupt(self, call: Call, params: OnThread) -> views.Thread:
        """Aborts the turn, if there is one."""
        thread = self._records.threads.named(params.thread)
        if run := self._scheduler.of(thread).live:
            await run.interrupt()
        return await self._views.thread(thread)

    @verb("thread.allow", Access.WRITE)
    async def allow(self, call: Call, params: Allow) -> views.Thread:
        """Lets the thread reach a host, at once and from now on."""
        self._records.threads.allow(thread := self._records.threads.named(params.thread), *checked_hosts(params.host))
        return await self._views.thread(thread)

    @verb("thread.budget", Access.WRITE)
    async def budget(self, call: Call, params: Budget) -> views.Thread:
        """Sets what the thread and those that it launches may spend in all, and lets waiting results go on."""
        self._records.threads.set_budget(thread := self._records.threads.named(params.thread), params.usd)
        for member in (thread, *self._records.threads.owned_by(thread)):
            self._scheduler.of(member).poke()
        return await self._views.thread(thread)

    @verb("thread.remove", Access.WRITE)
    async def remove(self, call: Call, params: Remove) -> dict[str, list[str]]:
        """Deletes a thread that is not running and holds no work that was not pulled, or with `force` any."""
        thread = self._records.threads.named(params.thread)
        keeper = self._scheduler.of(thread)

        def check_at_rest() -> None:
            if keeper.run and keeper.thread.active:
                raise Refusal(Code.THREAD_RUNNING, f"{thread.name} is running. Run `mosaic stop {thread.name}` first.")

        async with keeper.control:
            if not params.force:
                check_at_rest()
                await self._mirrors.check_nothing_is_lost(thread)
                check_at_rest()  # A result may have woken it meanwhile.
            await self._creation.remove(keeper.thread)
        return {"removed": [thread.name]}

    @verb("thread.remove_merged", Access.WRITE)
    async def remove_merged(self, call: Call, params: Listing) -> dict[str, list[str]]:
        """Deletes each thread that is not working and whose commits the source's branch has, if it holds no more."""
        removed = []
        for thread in self._records.threads.all(params.project):
            keeper = self._scheduler.of(thread)
            async with keeper.control:
                if thread.private and thread.source and not (keeper.in_use or self._records.threads.owned_by(thread)):
                    try:
                        last = self._records.messages.latest(thread)
                        if await self._mirrors.is_merged(thread) and self._records.messages.latest(thread) == last:
                            await self._creation.remove(keeper.thread)
                            removed.append(thread.name)
                    except Refusal as refusal:
                        await call.note(f"{thread.name} is kept: {refusal}")
        return {"removed": removed}

    @verb("thread.resume_interrupted", Access.WRITE)
    async def resume_interrupted(self, call: Call, params: Listing) -> list[views.Thread]:
        """Tells each thread whose turn was cut off by a shutdown or a reboot to check its state and go on."""
        resumed = []
        for thread in self._records.threads.all(params.project):
            if thread.cut_off and thread.active:
                try:
                    await self._scheduler.continue_turn(thread, self._records.messages.get(thread.cut_off))
                    resumed.append(thread)
                except Refusal as refusal:
                    await call.note(f"{thread.name} was not resumed: {refusal}")
        return [await self._views.thread(thread) for thread in resumed]

    @verb("event.list", Access.READ)
    async def events(self, call: Call, params: Page) -> list[views.Event]:
        """The next page of the thread's launch log after the id `after`. An empty page is the end."""
        return self._records.events.of(self._records.threads.named(params.thread), params.after)
