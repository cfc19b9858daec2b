"""Verbs on the landing queue, and verdicts on what is in it."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from launcher.config.load import LiveSettings
from launcher.contract import tools, views
from launcher.contract.params import CommitId, Id, OnThread, Params
from launcher.contract.phrases import some_of
from launcher.contract.refusal import Forbidden, InvalidRequest, NotFound, Refusal, Unavailable
from launcher.engine.scheduler.access import actor_of, reach
from launcher.engine.views.threads import landing_row
from launcher.features.landing.requests import LandingRequests
from launcher.features.landing.reverts import Reverts
from launcher.features.threads.verbs.threads import Listing
from launcher.records import Records
from launcher.records.landings import Landing, LandingState
from launcher.records.messages import check_text
from launcher.rpc.access import Access, Who
from launcher.rpc.calls import Call
from launcher.rpc.dispatch import AtRestart, verb
from launcher.rpc.lifetime import Lifetime


class OnLanding(Params, frozen=True):
    landing: Id


class OnCommit(OnThread, frozen=True):
    commit: CommitId | None = None


class Add(OnCommit, frozen=True):
    again: bool = False


class OnThreads(Params, frozen=True):
    threads: Annotated[list[str], Meta(min_length=1, max_length=1000)]
    again: bool = False


class Reject(OnThread, frozen=True):
    text: Annotated[str, Meta(max_length=tools.VERDICT_CHARACTERS)]


class Revert(Params, frozen=True):
    thread: str | None = None
    task: str | None = None


@dataclass(frozen=True)
class LandingVerbs:
    settings: LiveSettings
    records: Records
    requests: LandingRequests
    reverts: Reverts
    lifetime: Lifetime

    @verb("landing.add", Access.WRITE, waits=True, at_restart=AtRestart.PUT_OFF)
    async def add(self, call: Call, params: Add) -> views.Landing:
        """Queues the thread's commits for its project's branch. A repeat gives the landing that is there.
        Refuses if `commit` is not the thread's last. Only with `again` does a second thread of one task land."""
        (added,) = await self.requests.add_for_person([params.thread], params.commit, again=params.again)
        if isinstance(added, Refusal):
            raise added
        return await self._announce(call, *added)

    @verb("landing.add_all", Access.WRITE, waits=True, at_restart=AtRestart.PUT_OFF)
    async def add_all(self, call: Call, params: OnThreads) -> list[views.Queued]:
        """Queues several threads' commits at once, so that they can share a check. Each has a landing or an error."""
        results: list[views.Queued] = []
        queued = await self.requests.add_for_person(params.threads, again=params.again)
        for name, added in zip(params.threads, queued, strict=True):
            if not isinstance(added, Refusal):
                results.append({"thread": name, "landing": await self._announce(call, *added), "error": None})
            elif isinstance(added, Unavailable):  # The client asks the next supervisor.
                raise added
            else:
                error: views.Error = {"code": added.code, "message": added.message}
                results.append({"thread": name, "landing": None, "error": error})
        return results

    @verb("landing.revert", Access.WRITE, waits=True, at_restart=AtRestart.PUT_OFF)
    async def revert(self, call: Call, params: Revert) -> views.Landing:
        """Queues commits that take a thread's or a task's landed work off the branch. They need only the check. The
        task is then open, and held."""
        if params.thread is not None and params.task is None:
            landing = await self.reverts.of_thread(params.thread, call.caller.project)
        elif params.task is not None and params.thread is None:
            landing = await self.reverts.of_task(call.caller.project, params.task)
        else:
            raise InvalidRequest("Name either a thread or a task whose work to revert.")
        return await self._announce(call, landing, [])

    async def _announce(self, call: Call, landing: Landing, uncommitted: list[str]) -> views.Landing:
        if uncommitted:
            await call.note(f"Uncommitted files of {landing.thread} stay behind: {some_of(uncommitted)}")
        earlier = self.records.landings.last_landed(landing.thread_id)
        if earlier and earlier.reverted and earlier.tip != landing.tip:
            advice = f"`mosaic diff {landing.thread}` shows what lands now."
            await call.note(f"Earlier work of {landing.thread} was taken off {earlier.branch}. {advice}")
        if landing.is_open and not self.settings.current.config.project(landing.project).check:
            advice = f"`mosaic init` proposes one, as projects.{landing.project}.check."
            await call.note(f"{landing.thread} lands unchecked, because its project has no check. {advice}")
        return landing_row(landing, self.records)

    @verb(None, Access.WRITE, tool=tools.LAND, waits=True, at_restart=AtRestart.PUT_OFF)
    async def add_for_agent(self, call: Call, params: OnThread) -> views.Landing:
        thread = reach(call.caller, self.records.threads, params.thread)
        if not self.settings.current.config.project(thread.project).check:
            problem = f"An agent may land only in a project that has a check, and {thread.project} has none."
            raise Forbidden(f"{problem} The person can run `mosaic land {thread.name}`.")
        landing = await self.requests.add_for_agent(thread, actor_of(call, self.records.threads))
        return landing_row(landing, self.records)

    @verb("landing.wait", Access.READ, waits=True, at_restart=AtRestart.REPEAT)
    async def wait(self, call: Call, params: OnLanding) -> views.Landing:
        """The landing, once it has landed, failed or been withdrawn, or is in a pull request. Notifies `landing` with
        each state before that."""
        records, told = self.records, None
        if not (landing := records.landings.find(params.landing)):
            raise NotFound(f"There is no landing {params.landing}. `mosaic queue` lists them.")
        with records.feed.watch() as watcher:
            while (landing := records.landings.get(landing.id)).holds_its_thread:
                if (shown := landing_row(landing, records)) != told:
                    await call.notify("landing", **(told := shown))
                else:
                    await self.lifetime.unless_over(watcher.next_burst)
        if landing.message and call.caller.who is Who.HUMAN:
            records.messages.mark_seen([records.messages.get(landing.message)])
        return landing_row(landing, records)

    @verb("landing.list", Access.READ)
    async def list_queue(self, call: Call, params: Listing) -> list[views.Landing]:
        """The landings that are open or have failed, of all projects or of one, oldest first."""
        records = self.records
        latest = (records.landings.last_of(thread.id) for thread in records.threads.all(params.project))
        found = [each for each in latest if each and (each.is_open or each.state is LandingState.FAILED)]
        return [landing_row(landing, records) for landing in sorted(found, key=lambda landing: landing.id)]

    @verb("landing.withdraw", Access.WRITE)
    async def withdraw(self, call: Call, params: OnThread) -> views.Landing:
        """Takes the thread's landing out of the queue, or out of the needs if it has failed."""
        return landing_row(await self.requests.withdraw(self.records.threads.named(params.thread)), self.records)

    @verb("landing.approve", Access.WRITE, waits=True)
    async def approve(self, call: Call, params: OnCommit) -> views.Landing:
        """Approves the commit that is queued. Refuses if the thread has made another since, or `commit` is another.
        For one that was held back for a secret or the like, it calls that a false alarm."""
        thread = self.records.threads.named(params.thread)
        return landing_row(await self.requests.approve(thread, params.commit), self.records)

    @verb("landing.reject", Access.WRITE)
    async def reject(self, call: Call, params: Reject) -> views.Landing:
        """Sends the change back to its author with these words. It is queued again after the author's turn."""
        check_text(params.text)
        thread = self.records.threads.named(params.thread)
        return landing_row(await self.requests.reject(thread, params.text), self.records)

    @verb(None, Access.AGENT, tool=tools.VERDICT, waits=True)
    async def verdict(self, call: Call, params: tools.Verdict) -> dict[str, str]:
        check_text(params.text)
        await self.requests.give_verdict(actor_of(call, self.records.threads), params.approve, params.text)
        return {"next": "Your verdict is on record. End your turn."}
