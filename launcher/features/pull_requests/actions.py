"""Takes the actions that `states.py` gives for a pull request that is open."""

import secrets
from dataclasses import dataclass, field

import trio

from launcher.config.load import LiveSettings
from launcher.contract.failures import logged
from launcher.engine.clones.mirrors import Mirrors
from launcher.engine.clones.proposals import Proposals
from launcher.engine.clones.sync import sync
from launcher.engine.runs.sandbox_command import Tail, run_command
from launcher.engine.scheduler.scheduler import Scheduler
from launcher.features.landing import events
from launcher.features.landing.attempt import Attempts
from launcher.features.landing.machine import LandingMachine
from launcher.features.pull_requests import description, wording
from launcher.features.pull_requests.branches import Branches
from launcher.features.pull_requests.states import Situation
from launcher.forges.pull_requests import Job, NotMerged, PullRequests, Remark
from launcher.records import Records
from launcher.records.landings import LandingState
from launcher.records.threads import Thread

POLLS_AFTER_A_REFUSAL = 60
"""Unless a verdict or CI changes, a pull request that the forge has refused is not checked again for so many polls."""
MERGE_SECONDS = 120
_TAKE_UP = """
if [ "$(git rev-parse HEAD)" = "$2" ]; then exec git reset --quiet --keep "$1"; fi
[ -e .git/MERGE_HEAD ] || git merge --quiet --no-edit "$1" || git merge --abort
"""
"""Puts the clone on the new head $1. If it has gone on from what was pushed for $2, it merges that."""


@dataclass(frozen=True)
class _Refusal:
    words: str
    circumstances: object
    until: float


@dataclass(frozen=True)
class Actions:
    settings: LiveSettings
    records: Records
    scheduler: Scheduler
    mirrors: Mirrors
    branches: Branches
    proposals: Proposals
    attempts: Attempts
    machine: LandingMachine
    _refusals: dict[str, _Refusal] = field(default_factory=dict)

    async def ask_author(self, forge: PullRequests, now: Situation, author: Thread) -> None:
        """The message and the note that it was sent are one transaction, so nothing is lost or sent twice."""
        record, landing, head = now.record, now.landing, now.seen.head
        logs = {job: await forge.log_of(head, job) for job in now.failures[: wording.MOST_JOBS]}
        text = wording.feedback(now, logs)
        remarks = [each.id for each in now.news[: wording.MOST_REMARKS]]
        with self.records.transaction():
            if not landing or self.records.landings.get(landing.id).state is not LandingState.PROPOSED:
                return
            request = self.machine.handle(landing, events.FeedbackCame(text)).message
            self.records.pull_requests.update(
                record,
                heard=[*record.heard, *remarks, *filter(None, [now.unexplained_conflict])],
                red_head=head if now.failures else record.red_head,
                rounds=record.rounds + 1,
                answer_to=request if remarks else None,
                answer_key=secrets.token_hex(8),
            )

    async def post_answer(self, forge: PullRequests, now: Situation, author: Thread) -> None:
        """After a kill, the key in a comment tells that it was posted."""
        record, key = now.record, now.record.answer_key or ""
        answer = self.records.messages.first_answer_since(author, record.answer_to or 0)
        if answer and answer.strip() and not any(key in text for text in now.talk.own):
            text = await self.proposals.without_secrets(author, answer)
            await forge.comment(now.seen.number, description.answer_of(author.name, record.head or "", text, key))
        self.records.pull_requests.update(record, answer_to=None)

    async def take_in_commits(self, now: Situation, author: Thread) -> None:
        """They go into the clone, and then through the gates. What does not fit there goes to the author."""
        async with self.branches.of(author) as branch:
            record = await branch.catch_up(now.record)
        if not (now.landing and record.theirs and record.ends_in_their_commit):
            return
        if not self.scheduler.has_work(author):
            with logged(f"bring the commits of its pull request to {author.name}"):
                await self._into_the_clone(author, record.theirs, record.tip or "")
        tip = await self.attempts.present_tip(author)
        if tip and self.records.landings.get(now.landing.id).state is LandingState.PROPOSED:
            self.machine.handle(now.landing, events.MovedOn(tip))

    async def _into_the_clone(self, author: Thread, head: str, pushed_tip: str) -> None:
        await sync(self.mirrors, self.scheduler.visit, author, [], None)
        async with self.scheduler.visit(author) as run, run.syncing:
            with trio.move_on_after(MERGE_SECONDS):
                await run_command(
                    run.live_link(), ["/bin/sh", "-c", _TAKE_UP, "take-up", head, pushed_tip], Tail(), Tail()
                )

    async def merge(self, forge: PullRequests, now: Situation) -> str | None:
        """Returns the forge's reason, if it refuses and a person has to see to that."""
        try:
            await forge.merge(now.seen, self.settings.current.config.project(now.record.project).land.method)
        except NotMerged as refusal:
            if refusal.is_behind:
                await forge.update_branch(now.seen)
            elif not refusal.will_pass:
                until = trio.current_time() + POLLS_AFTER_A_REFUSAL * now.poll_seconds
                self._refusals[now.seen.url] = _Refusal(str(refusal), _circumstances(now), until)
                return str(refusal)
        return None

    def standing_refusal(self, now: Situation) -> str | None:
        found = self._refusals.get(now.seen.url)
        is_valid = found and found.circumstances == _circumstances(now) and trio.current_time() < found.until
        return found.words if found and is_valid else None


def _circumstances(now: Situation) -> tuple[str, list[Remark], list[Job]]:
    return now.seen.head, [each for each in now.talk.trusted if each.verdict], [*now.jobs]
