"""Starts the agent that reviews a change, and sees to it that it gives a verdict."""

from launcher.config.load import LiveSettings
from launcher.contract.outcomes import Outcome
from launcher.contract.refusal import InvalidRequest, Refusal, StorageFailed, Unavailable
from launcher.engine.clones.mirrors import Mirrors
from launcher.engine.roles import REVIEWER, find_role
from launcher.features.evidence.gathering import Gathering
from launcher.features.landing import events, wording
from launcher.features.landing.machine import LandingMachine
from launcher.features.threads.create import Creation, NewThread, unheard
from launcher.features.threads.remove import Removal
from launcher.git.changes import tree_of
from launcher.git.clone.create import Beginning, present_source
from launcher.git.mirror import patches
from launcher.records import Records
from launcher.records.evidence import Stage
from launcher.records.landings import Landing, LandingState
from launcher.records.threads import Thread

MOST_REQUESTS = 3
"""A reviewer that ends its turn without a verdict is asked this often in all. Then a person has to decide."""
PATCH_BYTES = 50_000
_TASK_CHARACTERS = 20_000


class Reviews:
    def __init__(
        self,
        settings: LiveSettings,
        records: Records,
        creation: Creation,
        removal: Removal,
        mirrors: Mirrors,
        gathering: Gathering,
        machine: LandingMachine,
    ) -> None:
        self._settings = settings
        self._records = records
        self._creation = creation
        self._removal = removal
        self._mirrors = mirrors
        self._gathering = gathering
        self._machine = machine

    async def begin(self, landing: Landing, author: Thread) -> None:
        """Start a reviewer, in the place of the one that saw an earlier commit."""
        if earlier := self._records.threads.by_id(landing.reviewer_id):
            await self._removal.remove(earlier)
        try:
            request = await self._request(landing, author)
            reviewer = await self._creation.create(self._reviewer_for(landing, author), unheard)
        except (Unavailable, StorageFailed):
            raise
        except Refusal as refusal:
            self._machine.handle(landing, events.NoReviewer(str(refusal)))
        else:
            self._machine.handle(landing, events.ReviewerReady(reviewer.name, request))

    def follow_up(self, landing: Landing) -> None:
        """The reviewer's turn has ended without a verdict."""
        records, reviewer = self._records, self._records.threads.by_id(landing.reviewer_id)
        if not (landing.message and (result := records.messages.result_of(records.messages.get(landing.message)))):
            self._machine.handle(landing, events.ReviewerSilent("its reviewer", "It was purged.", False))
            return
        if reviewer and (flag := records.flags.giving_up(reviewer.id)):
            self._machine.handle(landing, events.ReviewerSilent(reviewer.name, f"It gave up: {flag['text']}", False))
            return
        can_go_on = reviewer and reviewer.active and result.outcome in (Outcome.ANSWERED, Outcome.CUT_OFF)
        may_be_reminded = bool(reviewer and can_go_on and records.messages.count_instructions(reviewer) < MOST_REQUESTS)
        failure = None if result.ok else result.text
        self._machine.handle(landing, events.ReviewerSilent(result.sender.name, failure, may_be_reminded))

    def awaiting(self, reviewer: Thread) -> Landing:
        """The landing on which this thread's verdict is wanted now. Outside that turn, nothing speaks for it."""
        landing, turn = self._records.landings.reviewed_by(reviewer.id), self._records.turns.last(reviewer)
        if landing and landing.state is LandingState.IN_REVIEW and turn and not turn.ended:
            return landing
        raise InvalidRequest("No change waits for your verdict. Say what you found in your answer.")

    def _reviewer_for(self, landing: Landing, author: Thread) -> NewThread:
        """It spends from the author's team's budget. Its clone is at the branch, so that the author's
        instructions and set-up scripts do not apply to it."""

        def assign(reviewer: Thread) -> None:
            """In the transaction that creates it, so that there is no moment in which an agent can write to it."""
            self._machine.handle(landing, events.ReviewerMade(reviewer.id))

        role = find_role(self._settings.current.config.roles, REVIEWER)
        return NewThread(
            f"review-{landing.thread[:40].rstrip('.')}-{landing.id}-{landing.attempts}",
            landing.project,
            REVIEWER,
            harness=role.harness or author.harness,
            model=role.model or (None if role.harness else author.model),
            source=present_source(landing.source, author.folder.mirror),
            owner=self._records.threads.by_id(author.owner_id),
            payer_id=self._records.spend.payer_behind(author),
            task=landing.task,
            on_record=assign,
            allow_hosts=author.allow_hosts,
            beginning=Beginning(
                ref=landing.branch if landing.base else None,
                beside=(author.folder.mirror, landing.last_commit, author.name),
            ),
        )

    async def _request(self, landing: Landing, author: Thread) -> str:
        """The change is the one that has passed the check, and that would land."""
        async with self._mirrors.exclusive(author) as mirror:
            base = landing.base or await tree_of(mirror.git, None)
            patch, is_cut = await patches.patch(mirror.git, base, landing.last_commit, stat=False, limit=PATCH_BYTES)
        task = self._task_of(landing, author)[:_TASK_CHARACTERS]
        evidence = None
        if landing.evidence_id:
            record = await self._gathering.wait(self._records.evidence.get(landing.evidence_id), Stage.JUDGED)
            evidence = self._records.evidence.view(record)
        return wording.request_to_review(landing, task, evidence, base, patch, is_cut=is_cut)

    def _task_of(self, landing: Landing, author: Thread) -> str:
        """For a thread without a task, that is what it was first asked."""
        if landing.task and (task := self._records.tasks.find(landing.project, landing.task)):
            return f"{task.ref}: {task.title}\n\n{task.body}"
        first = self._records.messages.first_request(author)
        return first.text if first else "It is not on record. Judge the change by its commit messages."
