"""Gathers what the records and the other threads know about a thread's commits, and has its proposal made from that."""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from itertools import takewhile

import trio

from adapters.protocol.prompt import now
from launcher.config.load import LiveSettings
from launcher.contract import views
from launcher.contract.phrases import some_of
from launcher.contract.refusal import NotFound, Refusal
from launcher.engine.clones.given_secrets import GivenSecrets
from launcher.engine.clones.mirrors import UNREADABLE, Mirrors
from launcher.engine.clones.take_backs import TakeBacks
from launcher.forges.drivers import closing_line
from launcher.git.clone.create import BASE, TIP, began_on
from launcher.git.commits import commit_names
from launcher.git.git import Git
from launcher.git.land.alarms import find_markers, find_secrets, hidden
from launcher.git.land.merge import Conflict, Method, Pick, Target, Wording, committer_of, readable
from launcher.git.land.own_work import Past
from launcher.git.land.picks import Span, picks_to_redo, picks_to_revert
from launcher.git.land.proposal import Proposal, propose
from launcher.git.mirror import patches
from launcher.git.mirror.authorship import Authorship
from launcher.git.mirror.mirror import Mirror
from launcher.records import Records
from launcher.records.landings import Landing
from launcher.records.threads import Thread


class Proposals:
    def __init__(
        self, settings: LiveSettings, records: Records, mirrors: Mirrors, take_backs: TakeBacks, secrets: GivenSecrets
    ) -> None:
        self._settings = settings
        self._records = records
        self._mirrors = mirrors
        self._take_backs = take_backs
        self._secrets = secrets

    async def branch_of(self, thread: Thread) -> str | None:
        """Where its work goes. None if it began at a tag or a commit, and the config names no branch."""
        last = self._records.landings.last_of(thread.id)
        if last and (last.is_open or last.reverts):
            return last.branch
        with self._mirrors.opened(thread) as (mirror, _):
            configured = self._settings.current.config.project(thread.project).land.branch
            return configured or await began_on(mirror.git)

    async def target_of(self, thread: Thread) -> Target:
        """Its branch, as the mirror last saw it. Without one, that is the commit that the clone began at."""
        branch = await self.branch_of(thread)
        with self._mirrors.opened(thread) as (mirror, _):
            base = branch and await mirror.git.commit(f"refs/heads/{branch}")
            return Target(branch or "", base or await mirror.git.commit(BASE), await committer_of(mirror))

    @asynccontextmanager
    async def of(
        self, thread: Thread, tip: str, target: Target, *, stacked_on: Collection[str] = (), for_forge: bool = False
    ) -> AsyncIterator[tuple[Mirror, Proposal]]:
        """The block has the mirror to itself. `stacked_on` are the threads' commits that are to land before this.

        A forge does the merge in its own way, and its branch may lack what has landed on the person's.
        """
        for_forge = for_forge or self._mirrors.forges.takes_the_work_of(thread)
        lent = await self._lent(thread, tip, target)
        method: Method = "rebase" if for_forge else self._settings.current.config.project(thread.project).land.method
        task = self._records.tasks.find(thread.project, thread.task) if thread.task and not for_forge else None
        wording = Wording(thread.name, task.title if task else None, closing_line(task) if task else None)
        async with self._mirrors.exclusive(thread) as mirror:
            past, picks = await self._past(thread, mirror, target, for_forge=for_forge)
            past = replace(past, landed=[*past.landed, *stacked_on], lent=lent)
            yield mirror, await propose(mirror, target, tip, method, wording, past, picks)

    async def outgoing(self, thread: Thread, mirror: Mirror, proposal: Proposal) -> str:
        """What is pushed for it: the thread's commits as they are, or their copies if others lie under them."""
        last = self._records.landings.last_of(thread.id)
        commit = proposal.new if proposal.work.below or (last and last.reverts) else proposal.work.tip
        record = self._records.pull_requests.unmerged_of(thread.id)
        if record and record.theirs and await commit_names(mirror.git, [record.theirs], [commit], "-1"):
            raise Conflict(
                f"Somebody has pushed to its pull request, and a push would drop their commits. `sync` brings those as "
                f"origin/{record.branch}. Merge that, or put the new commits on top of it, and do not rebase it."
            )
        return commit

    async def alarms(
        self, thread: Thread, mirror: Mirror, proposal: Proposal, commit: str, also_held: str | None = None
    ) -> list[str]:
        """What only a person may let through in the commits up to `commit`, in words for their author."""
        given, base = await self._secrets.of(thread), proposal.target.base
        holders = [*filter(None, [base, also_held])]
        under = [*holders, *(proposal.work.below if commit == proposal.work.tip else ())]
        found = [
            await find_secrets(mirror.git, commit, under, holders, given),
            await find_markers(mirror.git, proposal.old, proposal.new),
        ]
        if others := [f"{each.name[:10]} {each.subject[:80]!r}" for each in proposal.work.not_its_own]:
            problem = f"It brings commits that are somebody else's and are not on {proposal.target.branch}"
            found.append(f"{problem}: {some_of(others)}. Drop them, unless the task is to merge them.")
        if files := proposal.work.brought_back:
            problem = f"It brings back what {proposal.target.branch} has dropped, or what lay under its start"
            found.append(f"{problem}: {some_of(files)}. Take those changes out of the commits.")
        return [hidden(readable(text), given) for text in found if text]

    async def without_secrets(self, thread: Thread, text: str) -> str:
        return await trio.to_thread.run_sync(hidden, text, await self._secrets.of(thread))

    async def warnings(self, thread: Thread, tip: str, owner: int | None = None) -> list[str]:
        """For whoever takes the commits as they are: what the queue would not let through, or would leave out."""

        async def work() -> list[str]:
            async with self.of(thread, tip, await self.target_of(thread)) as (mirror, proposal):
                found = [str(proposal.outcome)] if proposal.unfinished else []
                found += await self.alarms(thread, mirror, proposal, tip)
            if left_out := [name[:10] for name in proposal.left_out]:
                problem = f"Under its work are commits that are not its own: {some_of(left_out)}."
                found.append(f"{problem} A merge would bring them along, and a landing leaves them out.")
            return found

        return await self._mirrors.job("inspection", thread, work, tip, owner=owner)

    async def diff(
        self, thread: Thread, stat: bool, limit: int, owner: int | None = None, commit: str | None = None
    ) -> views.Diff:
        """With `commit`, the committed part ends there. The uncommitted part is always as it stands."""

        async def work() -> views.Diff:
            await self._take_backs.look(thread.project, thread)
            async with self._mirrors.up_to_date(thread) as (mirror, found):
                tip = await mirror.git.commit(commit) if commit else found.tip
                if commit and not tip:
                    problem = f"The thread no longer has the commit {commit[:10]}."
                    raise NotFound(f"{problem} Read its newest diff.")
                shown = await patches.diff_uncommitted(mirror, found, stat, limit)
            if not tip:
                return shown
            async with self.of(thread, tip, await self.target_of(thread)) as (mirror, proposal):
                patch, is_cut = await patches.patch(mirror.git, proposal.old, proposal.new, stat, limit)
                described = await _described(mirror.git, proposal)
                if described["commits"] and not (described["problem"] or self._needs_no_alarm(thread, tip)):
                    described["problem"] = " ".join(await self.alarms(thread, mirror, proposal, proposal.new)) or None
            return {**shown, **described, "diff": patch, "cut": is_cut or shown["cut"]}

        return await self._mirrors.job("diff", thread, work, stat, limit, commit, owner=owner)

    def _needs_no_alarm(self, thread: Thread, tip: str) -> bool:
        last = self._records.landings.last_of(thread.id)
        return bool(last and last.tip == tip and last.needs_no_alarm)

    async def _lent(self, thread: Thread, tip: str, target: Target) -> set[str]:
        """Another thread's commits come along only while it has them. It may have amended or undone them since."""
        with self._mirrors.opened(thread) as (mirror, _):
            own = Authorship.of(mirror.git.folder) or Authorship()
            others = {*await commit_names(mirror.git, [tip, *own.built_on], [target.base])} - own.made
            record = self._records.pull_requests.unmerged_of(thread.id)
            # What people have pushed to its pull request is part of its work, whatever that stands on.
            lent = (
                {*await commit_names(mirror.git, [record.theirs], [target.base])} if record and record.theirs else set()
            )
        for lender in self._records.threads.all(thread.project) if others else ():
            authorship = Authorship.of(lender.folder.mirror) if lender.has_clone and lender.id != thread.id else None
            if authorship and (borrowed := others & authorship.made):
                lent |= borrowed - await self._dropped(lender, borrowed)
        return lent

    async def _dropped(self, lender: Thread, commits: set[str]) -> set[str]:
        if not self._mirrors.is_current(lender):
            with suppress(*UNREADABLE):  # A clone that its agent has broken counts as it was last seen.
                await self._mirrors.tip(lender)
        with self._mirrors.opened(lender) as (mirror, _):
            known = {*await commit_names(mirror.git, commits, [], "--no-walk")}
            return (commits - known) | {*await commit_names(mirror.git, known, [await mirror.git.commit(TIP)])}

    async def _past(
        self, thread: Thread, mirror: Mirror, target: Target, *, for_forge: bool
    ) -> tuple[Past, list[Pick]]:
        records = self._records
        last = records.landings.last_of(thread.id)
        if last and last.reverts:
            undone = [records.landings.get(number).span for number in last.reverts]
            return Past(), await picks_to_revert(mirror, undone, target)
        place = (thread.project, thread.source or "", target.branch)
        landed = records.landings.originals_on(*place)
        own = [each for each in records.landings.of_thread(thread.id) if each.has_landed and each.destination == place]
        if for_forge:  # What has landed only on the person's branch is new to the forge.
            lacking = {*await commit_names(mirror.git, [each.last_commit for each in own], [target.base])}
            return Past({*landed}.difference(*(each.originals for each in own if each.last_commit in lacking))), []
        task = records.tasks.find(thread.project, thread.task) if thread.task else None
        is_wanted_again = bool(task and task.reverted and not task.held)
        past = Past(
            landed,
            [commit for each in own if not (each.reverted and is_wanted_again) for commit in each.originals],
        )
        return past, await picks_to_redo(mirror.git, _to_redo(own, last.at if last and last.is_open else now()))


def _to_redo(own: list[Landing], asked_at: str) -> list[Span]:
    """The thread's last landings, if they were taken back before this one was asked for. Each commit counts once."""
    at_the_end = takewhile(lambda each: each.reverted and each.reverted <= asked_at, reversed(own))
    return list({each.tip: each.span for each in reversed([*at_the_end])}.values())


async def _described(git: Git, proposal: Proposal) -> views.Proposed:
    """It lists the thread's commits as the thread has them. A revert has none but those that are made for it."""
    outcome, commits = proposal.outcome, [each.name for each in proposal.work.commits]
    if not isinstance(outcome, Refusal) and not (commits and outcome.commits):
        commits = [*outcome.commits]
    return {
        "base": proposal.old,
        "tip": proposal.work.tip,
        "branch": proposal.target.branch or None,
        "commits": await patches.listed(git, commits),
        "leftOut": await patches.listed(git, [each.name for each in proposal.work.left_out]),
        "problem": str(outcome) if isinstance(outcome, Refusal) else None,
    }
