"""Pushes a thread's commits, and opens or updates their pull request. Any step of that can be made twice."""

from dataclasses import dataclass
from functools import partial

from launcher.config.load import LiveSettings
from launcher.config.unknown_keys import Part
from launcher.contract import evidence_words, views
from launcher.contract.refusal import GitFailed
from launcher.engine.clones.mirrors import Mirrors
from launcher.engine.clones.proposals import Proposals
from launcher.features.evidence.gathering import Gathering
from launcher.features.landing import events
from launcher.features.landing.batches import Member, may_move
from launcher.features.landing.machine import LandingMachine
from launcher.features.pull_requests import description, wording
from launcher.features.pull_requests.branches import Branch, Branches
from launcher.forges.drivers import closing_line, repository_of
from launcher.forges.pull_requests import PullRequests, Seen
from launcher.git import lfs
from launcher.git.commits import commit_names
from launcher.git.mirror.mirror import Exported
from launcher.records import Records
from launcher.records.evidence import Stage
from launcher.records.landings import Landing
from launcher.records.pull_requests import PullRequest, PullRequestState
from launcher.records.threads import Thread


@dataclass(frozen=True)
class Publisher:
    settings: LiveSettings
    records: Records
    mirrors: Mirrors
    branches: Branches
    proposals: Proposals
    gathering: Gathering
    machine: LandingMachine

    async def publish(self, member: Member) -> None:
        """For a landing that has passed all its gates."""
        landing, thread = self.records.landings.get(member.landing.id), member.author
        if landing.evidence_id:
            await self.gathering.wait(self.records.evidence.get(landing.evidence_id), Stage.JUDGED)
        project = self.settings.current.config.project(landing.project)
        is_held = self.settings.doubt_about(landing.project, Part.LAND) or self.records.landings.why_held(landing)
        event: events.Event = events.MoveCalledOff()
        if may_move([landing], project) and not is_held:
            event = await self.mirrors.job(
                "push", thread, partial(self._publish, landing, thread), landing.id, object()
            )
        self.machine.handle(landing, event)

    async def _publish(self, landing: Landing, thread: Thread) -> events.Event:
        forges, records = self.mirrors.forges, self.records.pull_requests
        async with forges.connect(thread.project) as forge, self.branches.of(thread) as branch:
            record = await branch.record(forge, repository_of(forges.site(thread.project)))
            seen = await forge.read(record.number) if record.number else None
            if not (seen and seen.is_closed):  # Otherwise its follower finds out what that means for these commits.
                if not await self._push(branch, await branch.catch_up(record), landing):
                    return events.MoveCalledOff()
                record = records.update(record, checked=landing.checked, evidence_id=landing.evidence_id)
                title = [*landing.commits.values()][-1]
                seen, _ = await self.describe(forge, thread, record, landing.branch, title, landing.base)
        assert seen
        records.update(record, state=PullRequestState.AWAITS_CI, why=wording.AWAITS_CI)
        return events.Proposed(record.id, seen.url)

    async def _push(self, branch: Branch, record: PullRequest, landing: Landing) -> bool:
        """False if somebody has pushed since its check."""
        git, commit = branch.mirror.git, landing.merged
        assert commit
        if record.theirs and await commit_names(git, [record.theirs], [commit], "-1"):
            return False
        # It was checked on the person's own branch then, and would publish what they have not.
        if not (record.number or await branch.remote.branches(git, landing.branch)):
            advice = f"Push it, or set projects.{landing.project}.land.branch."
            raise GitFailed(f"The forge has no branch {landing.branch}. {advice}")
        if record.head == commit:
            self.records.pull_requests.update(record, ours=commit, tip=landing.tip)
        else:
            pointers = await lfs.pointers_in(git, commit, "--not", *filter(None, [landing.base]))
            await branch.push(record, landing.tip, Exported(commit, commit, [], []), pointers)
        return True

    async def describe(
        self, forge: PullRequests, thread: Thread, record: PullRequest, base: str, subject: str, onto: str | None
    ) -> tuple[Seen, bool]:
        """Opens it, or rewrites Mosaic's part of its description. Also returns whether it is new."""
        records = self.records
        task = records.tasks.find(thread.project, thread.task) if thread.task else None
        if record.summary is None:  # Later answers are to its reviewers.
            summary = await self.proposals.without_secrets(thread, records.messages.last_answer(thread) or "")
            record = records.pull_requests.update(record, summary=summary)
        closes = closing_line(task, self.mirrors.forges.site(thread.project)) if task else None
        result = description.check_result(record.head or "", record.checked, onto)
        body = description.body_of(
            thread.name, task, closes, record.summary, result, await self._evidence(thread, record)
        )
        earlier = await (forge.read(record.number) if record.number else forge.find_open(record.branch))
        if earlier and (new := description.updated(earlier.body, body)) != earlier.body:
            await forge.set_body(earlier.number, new)
        seen = earlier or await forge.open(
            record.branch, base, description.title_of(task, subject) or record.branch, body
        )
        records.pull_requests.update(record, number=seen.number, url=seen.url)
        return seen, not earlier

    async def _evidence(self, thread: Thread, record: PullRequest) -> str | None:
        if not record.evidence_id:
            return None
        found: views.Evidence = self.records.evidence.view(self.records.evidence.get(record.evidence_id))
        lines = evidence_words.as_lines(found, 30, with_messages=False)
        return await self.proposals.without_secrets(thread, "\n".join(lines))
