"""Takes the steps that `decisions.py` gives. Each is whole or not at all, so one that is cut off is decided anew."""

from dataclasses import dataclass, replace
from functools import partial

from adapters.protocol.prompt import now
from launcher.config.load import LiveSettings
from launcher.contract import views
from launcher.contract.checks import CheckPurpose
from launcher.contract.events import EventKind
from launcher.contract.refusal import CalledOff
from launcher.contract.tasks import Task
from launcher.engine.clones.take_backs import TakeBacks
from launcher.engine.roles import DEFAULT_ROLE
from launcher.engine.scheduler.scheduler import Actor, Scheduler
from launcher.features.checks.acceptance import Acceptance
from launcher.features.checks.run import Checks, until_settled
from launcher.features.evidence.gathering import Candidate, Gathering
from launcher.features.landing.requests import LandingRequests, NothingCommitted
from launcher.features.threads.create import Creation, NewThread, unheard
from launcher.features.work import choice, decisions, wording
from launcher.features.work.coders import Coders
from launcher.features.work.decisions import Begin, Coder, Failure, OnCoder
from launcher.git.clone.create import Beginning
from launcher.records import Records
from launcher.records.attempts import Attempt, AttemptState
from launcher.records.evidence import Stage
from launcher.records.shifts import Shift, ShiftState, Terms
from launcher.records.threads import Thread
from launcher.system.waiting import side_by_side


def coder_for(terms: Terms, project: str, round_: int, place: int) -> NewThread:
    """It has no name yet. Harnesses and models are paired in their order, and a shorter list begins again."""
    harness = terms.harnesses[place % len(terms.harnesses)] if terms.harnesses else None
    model = terms.models[place % len(terms.models)] if terms.models else None
    return NewThread("", project, DEFAULT_ROLE, harness, terms.then if round_ > 1 else model)


@dataclass(frozen=True)
class Steps:
    settings: LiveSettings
    records: Records
    scheduler: Scheduler
    coders: Coders
    creation: Creation
    take_backs: TakeBacks
    requests: LandingRequests
    checks: Checks
    acceptance: Acceptance
    gathering: Gathering

    def turn(self, shift: Shift, state: ShiftState) -> None:
        ended = None if state is ShiftState.RUNNING else now()
        with self.records.transaction():
            self.records.shifts.put(replace(shift, state=state, ended=ended, horizon=shift.horizon or ended))
            if state is ShiftState.ENDED:
                self.records.events.add_to_project(shift.project, EventKind.WORK_ENDED, of=shift.project)

    async def begin(self, shift: Shift, step: Begin) -> None:
        """The thread, its attempt and its first message are one transaction, so no task is begun twice."""
        records, project = self.records, shift.project
        if (task := records.tasks.get(project, step.task)).after:
            await self.take_backs.look(project)  # It may come after work that is no longer there.

        def enlist(thread: Thread) -> None:
            present = self._still_wanted(project, step.task)
            if present.added != task.added or records.tasks.waits_for(project, [present])[task.ref]:
                raise CalledOff(f"{task.ref} has changed.")
            failed = [each for each in records.attempts.live_of_task(project, task.ref) if each.round < step.round]
            coder = " with ".join(filter(None, [thread.harness, thread.model]))
            records.attempts.add(
                Attempt(thread.id, project, task.ref, thread.name, coder, step.round, step.place, step.places)
            )
            self.scheduler.instruct(thread, wording.brief(present, self._landed_before(project, present), failed))

        new = replace(
            coder_for(shift.terms, project, step.round, step.place),
            name=next(name for name in wording.names_for(step) if self.creation.is_free(name)),
            source=shift.source,
            task=task.ref,
            beginning=Beginning(
                team_branches=(self.settings.current.config.project(project).land.branch or shift.branch,)
            ),
            on_record=enlist,
        )
        await self.creation.create(new, unheard)

    async def take(self, step: OnCoder) -> None:
        coder, attempt = step.coder, step.coder.attempt
        try:
            match step:
                case decisions.GoOn():
                    self._instruct(attempt, wording.request_to_go_on(self._still_wanted(attempt.project, attempt.task)))
                case decisions.Remind():
                    self._remind(coder)
                case decisions.Score():
                    await self._score(coder)
                case decisions.Queue():
                    await self._queue(coder)
                case decisions.Fail():
                    self.fail(coder)
                case decisions.Revive():
                    self.records.attempts.update(attempt, state=AttemptState.OPEN, why=None)
                case decisions.Finish():
                    await self._finish(coder)
        except NothingCommitted:
            failure = Failure(AttemptState.FAILED, wording.NOTHING_COMMITTED)
            await self.take(decisions.second_chance(replace(coder, failure=failure)))

    def fail(self, coder: Coder) -> None:
        assert coder.failure
        state, why = coder.failure.state, coder.failure.why
        with self.records.transaction():
            self.records.attempts.update(coder.attempt, state=state, why=why, result=coder.result)
            if state is AttemptState.BROKEN:
                self.note_breakdown(coder.attempt.project, why)

    def note_breakdown(self, project: str, problem: str) -> None:
        if shift := self.records.shifts.of(project):
            self.records.shifts.put(replace(shift, breakdowns=shift.breakdowns + 1, problem=problem))

    async def stop(self, threads: list[Thread]) -> None:
        """As their owner would, so that they do not count as stopped by a person."""
        await side_by_side(partial(self.scheduler.stop, each, Actor(each)) for each in threads if not each.stopped)

    def _still_wanted(self, project: str, ref: str) -> Task:
        """A step takes time, in which a person may have stopped the work, revoked launches or closed the task."""
        shift, task = self.records.shifts.of(project), self.records.tasks.find(project, ref)
        is_allowed = not self.records.events.launches_are_revoked(project)
        if not (shift and shift.state is ShiftState.RUNNING and is_allowed and task and not task.is_done):
            raise CalledOff(f"The work on {ref} was called off.")
        return task

    def _landed_before(self, project: str, task: Task) -> list[tuple[Task, dict[str, str]]]:
        found = []
        for earlier in filter(None, (self.records.tasks.find(project, ref) for ref in task.after)):
            landings = self.records.landings.of_task(project, earlier.ref)
            landed = (each for each in landings if each.has_landed and not each.reverted)
            found.append((earlier, {name: subject for each in landed for name, subject in each.commits.items()}))
        return found

    def _instruct(self, attempt: Attempt, text: str) -> None:
        """With `resumeInterrupted`, the coder may have been told to go on an instant ago."""
        thread = self.records.threads.get(attempt.thread_id)
        if not self.records.messages.has_requests(thread):
            self.scheduler.instruct(thread, text, continues=thread.cut_off)

    def _remind(self, coder: Coder) -> None:
        assert coder.failure
        task = self._still_wanted(coder.attempt.project, coder.attempt.task)
        with self.records.transaction():
            self.records.attempts.update(coder.attempt, was_reminded=True)
            self._instruct(coder.attempt, wording.reminder(task, coder.failure.why))

    async def _queue(self, coder: Coder) -> None:
        attempt = coder.attempt

        def confirm() -> None:
            self._still_wanted(attempt.project, attempt.task)
            self._note_that_coders_work(attempt.project)

        thread = self.records.threads.get(attempt.thread_id)
        await self.requests.add_for_agent(thread, Actor(thread, confirm), after_turn=True)

    async def _score(self, coder: Coder) -> None:
        thread = self.records.threads.get(coder.attempt.thread_id)
        if not (candidate := await self.gathering.present_candidate(thread, after_turn=True)):
            raise NothingCommitted(thread.name)
        score = await self._score_of(candidate, self._still_wanted(thread.project, coder.attempt.task))
        with self.records.transaction():
            self.records.attempts.update(coder.attempt, score=score, result=coder.result)
            self._note_that_coders_work(thread.project)

    async def _score_of(self, candidate: Candidate, task: Task) -> views.Score:
        thread, size = candidate.thread, await self.gathering.size_of(candidate)
        check = partial(self.checks.of_commit, thread, candidate.merged, CheckPurpose.LANDING)
        checked = not candidate.conflict and (await until_settled(self.records, thread.project, check)).ok
        accepted = verdict = None
        if checked and task.accept:
            accepted = not await self.acceptance.first_miss(thread, candidate.merged)
        if checked and self.settings.current.config.project(thread.project).land.evidence != "off":
            record = await self.gathering.wait(await self.gathering.begin(candidate), Stage.JUDGED)
            verdict = record.gathered["verdict"]
        lines = size["added"] + size["removed"]
        return {"commit": candidate.tip, "checked": checked, "accepted": accepted, "verdict": verdict, "lines": lines}

    def _note_that_coders_work(self, project: str) -> None:
        if shift := self.records.shifts.of(project):
            self.records.shifts.put(replace(shift, breakdowns=0, problem=None))

    async def _finish(self, coder: Coder) -> None:
        records, attempt = self.records, coder.attempt
        if thread := records.threads.by_id(attempt.thread_id):
            await self.stop([thread, *self.coders.reviewers_of(thread)])
        others = records.attempts.live_of_task(attempt.project, attempt.task)
        chosen = next((each for each in others if records.landings.last_landed(each.thread_id)), None)
        why = attempt.why
        if not why and not (chosen and chosen.thread_id == attempt.thread_id):
            why = choice.why_not_chosen(attempt.score, chosen.score) if chosen else "its task ended in another way."
        records.attempts.update(attempt, state=AttemptState.OVER, why=why)
