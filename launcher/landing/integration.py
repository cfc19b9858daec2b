"""One try at landing: merge onto the branch as it stands, check the result, get a verdict, and move the branch."""

import hashlib
from contextlib import suppress

import trio

from launcher.config.settings import Land, LiveSettings, Project
from launcher.contract.refusal import Refusal
from launcher.jobs.checks import Checks
from launcher.jobs.mirrors import Mirrors
from launcher.landing.outcomes import Outcomes, queue_at, quoted
from launcher.records import Records
from launcher.records.landings import Landing, Stage
from launcher.records.threads import HUMAN, Thread
from launcher.room import check_room
from launcher.workspaces import advancing, combining
from launcher.workspaces.clone import is_local
from launcher.workspaces.furnishing import some_of
from launcher.workspaces.mirror import LANDED, QUEUED
from launcher.workspaces.objects import list_refs

LOG_CHARACTERS = 4000
"""This much of a red check's log goes to the author."""


def is_held(records: Records, landing: Landing) -> bool:
    """What an agent has queued stays where it is while launches are revoked."""
    return bool(landing.asker_id) and records.events.launch_switch(landing.project)["state"] == "revoked"


def verdict_wanted(land: Land, protected: list[str], approved_by: str | None) -> tuple[Stage, str] | None:
    """Whose verdict a change still lacks, and why. A person's approval stands for every other."""
    if approved_by == HUMAN:
        return None
    if land.review == "agent" and not approved_by:
        return Stage.IN_REVIEW, "an agent reviews it"
    if protected:
        return Stage.NEEDS_APPROVAL, f"it changes protected files: {some_of([repr(name) for name in protected])}"
    if land.review == "human":
        return Stage.NEEDS_APPROVAL, "a person reviews each change in this project"
    return None


def _rules_of(project: Project) -> str:
    """A hash of the settings that decide whether a change may land, and in what form."""
    land = project.land
    rules = (project.check, project.prepare, project.setup, project.copy, land.method, land.review, land.protect)
    return hashlib.sha256(ascii(rules).encode()).hexdigest()


class Integration:
    def __init__(
        self, settings: LiveSettings, records: Records, mirrors: Mirrors, checks: Checks, outcomes: Outcomes
    ) -> None:
        self._settings = settings
        self._records = records
        self._mirrors = mirrors
        self._checks = checks
        self._outcomes = outcomes

    async def present_tip(self, thread: Thread, owner: int | None = None) -> str | None:
        """The thread's last commit. The mirror keeps it, whatever the agent does to its branch afterwards."""
        if tip := await self._mirrors.tip(thread, owner):
            async with self._mirrors.exclusive(thread) as mirror:
                await mirror.git("update-ref", f"{QUEUED}/{tip}", tip)
        return tip

    async def is_on_branch(self, landing: Landing, thread: Thread) -> bool:
        """Whether the branch still holds what has landed. A person may have taken it off again."""
        await self._mirrors.fetch(thread)
        with self._mirrors.opened(thread) as (mirror, _):
            return bool(await mirror.held_by(landing.branch, [landing.merged or ""]))

    async def attempt(self, landing: Landing, thread: Thread) -> None:
        """Takes it to its next resting state. The caller sees to it that a branch has one attempt at a time."""
        if not landing.merged:
            await self._prepare(landing, thread)
        if (landing := self._records.landings.get(landing.id)).merged:
            with trio.CancelScope(shield=True):  # Once the branch may have moved, the outcome has to be recorded.
                await self._mirrors.job("landing", thread, lambda: self._move(landing, thread), landing.id)

    async def _prepare(self, landing: Landing, thread: Thread) -> None:
        """If nothing is left but to move the branch, the landing has its `merged` commit afterwards."""
        landings, project = self._records.landings, self._settings.current.config.project(landing.project)
        if landing.asker_id and not project.check:
            self._outcomes.give_up(landing, "the project no longer has a check, so only a person may land it.")
            return
        # The queue asks again each second, so this comes before the fetch and the merge, which also take room.
        check_room(self._records.root.path, self._settings.current.config.min_free_mib, "landing")
        if landing.state is not Stage.BLOCKED:  # A person is not told anew at each try of one that stays blocked.
            landing = landings.move(landing, Stage.CHECKING)
        await self._mirrors.fetch(thread)
        if await self._lacks_branch(landing, thread):
            advice = f"Create it, or set projects.{landing.project}.land.branch to another. Then land it again."
            self._outcomes.give_up(landing, f"the source has no such branch. {advice}")
            return
        try:
            combined, protected = await self._combine(landing, thread, project.land)
        except combining.Conflict as conflict:
            self._outcomes.send_back(landing, str(conflict), checked=None)
            return
        if not combined.commits:
            self._outcomes.give_up(landing, "it has no commit that the branch lacks.", Stage.WITHDRAWN)
            return
        checked = await self._checks.of_commit(thread, combined.commit) if project.check else None
        if checked and not checked.ok:
            log = quoted(checked.log[-LOG_CHARACTERS:])
            why = f"the check failed on its merge with {landing.branch}.\nThe check is `{project.check}`. Its log ends:"
            self._outcomes.send_back(landing, f"{why}\n{log}", checked=False)
            return
        # A person may have approved it meanwhile. That verdict, too, is void if the thread has moved on since.
        tip = await self.present_tip(thread) if landings.get(landing.id).approved_by else None
        landing = landings.get(landing.id)
        found = {"checked": checked.ok if checked else None, "base": combined.base, "commits": combined.commits}
        if tip and tip != landing.tip:
            queue_at(self._records, landing, tip)
        elif wanted := verdict_wanted(project.land, protected, landing.approved_by):
            landings.move(landing, wanted[0], wanted[1], **found)
        elif is_held(self._records, landing):
            landings.move(landing, Stage.QUEUED, **found)
        else:
            cleared = {"merged": combined.commit, "originals": combined.originals, "rules": _rules_of(project)}
            landings.move(landing, Stage.MOVING, **cleared, **found)

    async def _lacks_branch(self, landing: Landing, thread: Thread) -> bool:
        """Only a source without any commit gets a new branch. Elsewhere that would hide a misspelt name."""
        with self._mirrors.opened(thread) as (mirror, _):
            branches = await list_refs(mirror.git, "refs/heads")
        return bool(branches) and f"refs/heads/{landing.branch}" not in branches

    async def _combine(self, landing: Landing, thread: Thread, land: Land) -> tuple[combining.Combined, list[str]]:
        """Also returns the protected files that it changes."""
        task = self._records.tasks.find(landing.project, landing.task) if landing.task else None
        wording = combining.Wording(thread.name, task.title if task else None, task.closing_line if task else None)
        earlier = self._records.landings.landed_commits(landing)

        async def work() -> tuple[combining.Combined, list[str]]:
            async with self._mirrors.exclusive(thread) as mirror:
                kept = await mirror.held_by(landing.branch, list(earlier))
                landed = [commit for merged, commits in earlier.items() if merged in kept for commit in commits]
                combined = await combining.combine(mirror, landing.branch, landing.tip, land.method, wording, landed)
                return combined, await combining.matching(mirror, combined, land.protect)

        return await self._mirrors.job("merge", thread, work, landing.id)

    async def _move(self, landing: Landing, thread: Thread) -> None:
        """An earlier try may have been killed at any point, so the branch is asked first."""
        assert landing.merged
        step = (landing.branch, landing.base, landing.merged)
        # The person's folder is not left half moved. A remote moves all at once, and may never answer.
        with self._mirrors.opened(thread) as (mirror, _), trio.CancelScope(shield=is_local(mirror.source)):
            try:
                if not await advancing.has_arrived(mirror, *step):
                    if landing.rules != _rules_of(self._settings.current.config.project(landing.project)):
                        queue_at(self._records, landing, landing.tip)  # The config changed during its check or wait.
                        return
                    await advancing.advance(mirror, *step)
            except advancing.BranchMoved:
                queue_at(self._records, landing, landing.tip)
            except advancing.InTheWay as obstacle:
                self._records.landings.move(landing, Stage.BLOCKED, str(obstacle))
            else:
                with suppress(Refusal):  # It only spares `rm` a question.
                    await mirror.git("update-ref", LANDED, landing.tip)
                self._outcomes.landed(landing)
