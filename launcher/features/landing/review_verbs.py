"""Verbs for a client on which a person reviews a thread's work."""

from contextlib import suppress

from launcher.contract import views
from launcher.contract.params import OnThread
from launcher.contract.refusal import NotFound
from launcher.engine.clones.mirrors import UNREADABLE, Mirrors
from launcher.engine.scheduler.scheduler import Scheduler
from launcher.git.clone.create import BASE, TIP
from launcher.git.mirror import patches
from launcher.git.mirror.patches import DIFF_BYTES
from launcher.records import Records
from launcher.records.threads import Thread
from launcher.rpc.access import Access
from launcher.rpc.calls import Call
from launcher.rpc.dispatch import AtRestart, verb


class Landed(OnThread, frozen=True):
    stat: bool = False
    every: bool = False


class ReviewVerbs:
    def __init__(self, records: Records, scheduler: Scheduler, mirrors: Mirrors) -> None:
        self._records = records
        self._scheduler = scheduler
        self._mirrors = mirrors

    @verb("thread.review", Access.READ, waits=True, at_restart=AtRestart.PUT_OFF)
    async def review(self, call: Call, params: OnThread) -> views.Review:
        """The thread's last known commit, and its latest check as it is on record. It is cheap to repeat: the clone is
        read only between turns, and only if something has run in it."""
        thread = self._records.threads.named(params.thread)
        base, tip = await self._base_and_tip(thread) if thread.has_clone else (None, None)
        return {
            "hasClone": thread.has_clone,
            "base": base,
            "tip": tip,
            "check": self._last_check(thread),
            "hasLanded": self._records.landings.last_landed(thread.id) is not None,
        }

    @verb("landing.diff", Access.READ, waits=True, at_restart=AtRestart.PUT_OFF)
    async def landed(self, call: Call, params: Landed) -> views.Diff:
        """What the thread put on the branch when it last landed, or with `every` each time."""
        if not self._records.threads.find(params.thread):
            earlier = self._records.landings.of_removed_thread(params.thread, call.caller.project)
            if commits := [name[:10] for each in earlier if each.has_landed for name in each.subjects]:
                advice = f"`git show {' '.join(commits)}` shows what it has landed."
                raise NotFound(f"{params.thread} was removed. {advice}")
        thread = self._records.threads.named(params.thread)
        if not (landings := [each for each in self._records.landings.of_thread(thread.id) if each.has_landed]):
            advice = f"`mosaic diff {thread.name}` shows its work."
            raise NotFound(f"{thread.name} has not landed. {advice}")
        spans = tuple(each.span for each in (landings if params.every else landings[-1:]))

        async def work() -> views.Diff:
            async with self._mirrors.exclusive(thread) as mirror:
                return await patches.diff_landings(mirror.git, spans, params.stat, DIFF_BYTES)

        return await self._mirrors.job("diff", thread, work, "landed", spans, params.stat)

    async def _base_and_tip(self, thread: Thread) -> tuple[str | None, str | None]:
        if not (self._mirrors.is_current(thread) or self._scheduler.status(thread).turn_started):
            with suppress(*UNREADABLE):  # A clone that cannot be read still has a check and a landing to show.
                await self._mirrors.tip(thread)
        with self._mirrors.opened(thread) as (mirror, _):
            return await mirror.git.commit(BASE), await mirror.git.commit(TIP)

    def _last_check(self, thread: Thread) -> views.RecordedCheck | None:
        if not (check := self._records.checks.last_of(thread.id)):
            return None
        landing = self._records.landings.last_of(thread.id)
        is_merge = landing and landing.checked and any(line.startswith(check.commit) for line in landing.commits[-1:])
        return {
            "ok": check.ok,
            "commit": check.commit,
            "log": check.log,
            "remembered": check.remembered,
            "mergeOf": landing.tip if landing and is_merge else None,
        }
