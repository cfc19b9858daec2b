"""Queues the revert of landed work.

A revert gets a thread of its own, in which no agent runs. That gives it a mirror, a check and a place in the queue and
among the needs, also when the author has long been removed.
"""

from collections.abc import Sequence

from launcher.config.load import LiveSettings
from launcher.config.unknown_keys import Part
from launcher.contract.refusal import NotFound, ThreadRunning
from launcher.engine.clones.mirrors import Mirrors
from launcher.engine.clones.take_backs import TakeBacks
from launcher.engine.roles import DEFAULT_ROLE
from launcher.features.threads.create import Creation, NewThread, unheard
from launcher.features.threads.remove import Removal
from launcher.git.clone.create import START, Beginning, present_source
from launcher.records import Records
from launcher.records.landings import Landing
from launcher.records.threads import Standing, Thread


class Reverts:
    def __init__(
        self,
        settings: LiveSettings,
        records: Records,
        mirrors: Mirrors,
        creation: Creation,
        removal: Removal,
        take_backs: TakeBacks,
    ) -> None:
        self._settings = settings
        self._records = records
        self._mirrors = mirrors
        self._creation = creation
        self._removal = removal
        self._take_backs = take_backs

    async def of_thread(self, name: str, usual_project: str) -> Landing:
        """The thread may have been removed. A repeat gives the landing that the first call made."""
        landings, thread = self._records.landings, self._records.threads.find(name)
        found = landings.of_thread(thread.id) if thread else landings.of_removed_thread(name, usual_project)
        if not found:
            self._records.threads.named(name)
        return await self._queue(name, found)

    async def of_task(self, project: str, ref: str) -> Landing:
        task = self._records.tasks.get(project, ref)
        return await self._queue(task.ref, self._records.landings.of_task(project, task.ref))

    async def remove_spent_threads(self) -> None:
        """The thread of one that has failed stays, for as long as that is a need."""
        while thread := self._records.threads.by_id(self._records.landings.thread_of_an_ended_revert()):
            await self._removal.remove(thread)

    async def _queue(self, whose: str, landings: Sequence[Landing]) -> Landing:
        standing = await self._on_the_branch(whose, landings)
        last = standing[-1]
        self._settings.check_clear(last.project, Part.LAND)
        numbers = [each.id for each in standing if (each.source, each.branch) == (last.source, last.branch)]
        try:
            thread = await self._creation.create(self._thread_for(last), unheard)
        except NotFound:
            commits = " ".join(name[:10] for each in reversed(standing) for name in reversed([*each.commits]))
            problem = f"The branch {last.branch}, on which {whose} has landed, is gone."
            raise NotFound(f"{problem} Run `git revert {commits}` where it was merged.") from None
        with self._mirrors.opened(thread) as (mirror, _):
            start = await mirror.git("rev-parse", START)
        if (earlier := self._records.landings.last_of(thread.id)) and earlier.is_open:
            return earlier
        via_forge = last.via_forge or self._mirrors.forges.takes_the_work_of(thread)
        return self._records.landings.add(thread, last.branch, start, None, reverts=numbers, via_forge=via_forge)

    async def _on_the_branch(self, whose: str, landings: Sequence[Landing]) -> list[Landing]:
        if queued := next((each for each in landings if each.is_open), None):
            advice = f"Take it out first with `mosaic land --withdraw {queued.thread}`."
            raise ThreadRunning(f"{queued.thread} has more work in the landing queue. {advice}")
        if not (landed := [each for each in landings if each.has_landed and not each.reverts]):
            raise NotFound(f"Nothing of {whose} has landed. `mosaic report` shows what has.")
        await self._take_backs.look(landed[-1].project, at_once=True)
        present = [self._records.landings.get(each.id) for each in landed]
        if not (standing := [each for each in present if not each.reverted or self._take_backs.has_remains(each)]):
            last = landed[-1]
            way_back = f"`mosaic land {last.thread}` puts it back."
            if not self._records.threads.by_id(last.thread_id):
                way_back = f"It had landed up to {last.last_commit[:10]}, from which git can put it back."
            raise NotFound(f"The work of {whose} is off {last.branch} already. {way_back}")
        return standing

    def _thread_for(self, landing: Landing) -> NewThread:
        def keep_still(thread: Thread) -> None:
            self._records.threads.set_standing(thread, Standing.STOPPED_BY_HUMAN)

        author = self._records.threads.by_id(landing.thread_id)
        return NewThread(
            f"revert-{landing.thread[:40].rstrip('.')}-{landing.id}",
            landing.project,
            DEFAULT_ROLE,
            harness=author.harness if author else None,
            source=present_source(landing.source, author.folder.mirror) if author else landing.source,
            key=f"revert of {landing.id}",
            allow_hosts=author.hosts if author else (),
            beginning=Beginning(ref=landing.branch),
            on_record=keep_still,
            will_run=False,
        )
