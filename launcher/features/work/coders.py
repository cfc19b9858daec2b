"""Reads from the records what each coder of `mosaic work` is doing, and the situation that they make up."""

from dataclasses import dataclass, replace

from launcher.contract.outcomes import FAILURE_PREFIX, Outcome
from launcher.engine.scheduler.continuation import MOST_RESUMES
from launcher.engine.scheduler.limits import exhausted
from launcher.engine.scheduler.scheduler import Scheduler
from launcher.features.work.backlog import Backlog
from launcher.features.work.decisions import Coder, Doing, Failure, Situation
from launcher.records import Records
from launcher.records.attempts import Attempt, AttemptState
from launcher.records.landings import WAITS_FOR_A_PERSON, Landing, LandingState
from launcher.records.messages import Message
from launcher.records.pull_requests import MOVES_BY_ITSELF
from launcher.records.shifts import Shift
from launcher.records.threads import Standing, Thread
from launcher.system.clock import time_text, wall_time

_Found = tuple[Doing, Failure | None]


def _failed(state: AttemptState, why: str | None) -> _Found:
    return Doing.FAILED, Failure(state, why or "")


@dataclass(frozen=True)
class Coders:
    records: Records
    scheduler: Scheduler

    def situation(self, shift: Shift, backlog: Backlog) -> Situation:
        records, project = self.records, shift.project
        red = next((red for red, *_ in records.red_branches.awaited() if red.project == project), None)
        return Situation(
            shift,
            backlog,
            [self._coder(attempt) for attempt in records.attempts.live(project)],
            time_text(wall_time()),
            taken=records.attempts.tasks_of_others(project),
            is_revoked=records.events.launches_are_revoked(project),
            is_red=red is not None,
            mending_task=red.task if red else None,
        )

    def _coder(self, attempt: Attempt) -> Coder:
        if not (thread := self.records.threads.by_id(attempt.thread_id)):
            return Coder(attempt, Doing.FAILED, attempt.result, Failure(AttemptState.LEFT, "a person removed it."))
        result, landing = self.records.messages.last_result(thread.id), self.records.landings.last_of(thread.id)
        if landing and landing.has_landed:
            is_quiet = not any(map(self._is_at_work, [thread, *self.reviewers_of(thread)]))
            return Coder(attempt, Doing.LANDED if is_quiet else Doing.LANDING)
        if landing and landing.is_open:
            return Coder(attempt, self._in_the_queue(thread, landing))
        was_withdrawn = bool(landing and landing.state is LandingState.WITHDRAWN)
        if attempt.has_failed and (result.id if result else None) == attempt.result:
            return Coder(attempt, Doing.FAILED, was_withdrawn=was_withdrawn)
        doing, failure = self._on_its_own(thread, result, landing)
        coder = Coder(attempt, doing, result.id if result else 0, failure, was_withdrawn and doing is Doing.FAILED)
        is_scored = doing is Doing.ANSWERED and attempt.score and attempt.result == coder.result
        return replace(coder, doing=Doing.SCORED) if is_scored else coder

    def reviewers_of(self, thread: Thread) -> list[Thread]:
        return [each for each in self.records.threads.paid_by(thread) if self.records.landings.reviewed_by(each.id)]

    def _is_at_work(self, thread: Thread) -> bool:
        has_work = self.records.messages.next_for(thread) or self.scheduler.status(thread).state == "busy"
        return thread.active and bool(has_work)

    def _in_the_queue(self, thread: Thread, landing: Landing) -> Doing:
        if landing.state is LandingState.PROPOSED and (record := self.records.pull_requests.of_landing(landing)):
            return Doing.LANDING if record.state in MOVES_BY_ITSELF else Doing.HELD_UP
        if landing.state in WAITS_FOR_A_PERSON:
            return Doing.HELD_UP
        reviewer = self.records.threads.by_id(landing.reviewer_id) if landing.state is LandingState.IN_REVIEW else None
        if self.records.questions.open((reviewer or thread).id):
            return Doing.HELD_UP
        if landing.state is not LandingState.RETURNED:
            return Doing.LANDING
        if self._is_at_work(thread):
            return Doing.MENDING
        result = self.records.messages.last_result(thread.id)
        is_out_of_money = result and result.outcome is Outcome.OVER_BUDGET and exhausted(self.records, thread)
        return Doing.HELD_UP if is_out_of_money else Doing.LANDING

    def _on_its_own(self, thread: Thread, result: Message | None, landing: Landing | None) -> _Found:
        if thread.standing is Standing.STOPPED_BY_HUMAN:
            return _failed(AttemptState.LEFT, "a person stopped it.")
        if thread.standing is Standing.FAILED:
            return _failed(AttemptState.BROKEN, thread.why)
        if self.records.questions.open(thread.id):
            return Doing.ASKING, None
        if not result or self._is_at_work(thread):
            return Doing.CODING, None
        if landing and landing.since >= result.at:
            state = AttemptState.FAILED if landing.state is LandingState.FAILED else AttemptState.LEFT
            return _failed(state, landing.why)
        if flag := self.records.flags.giving_up(thread.id):
            return _failed(AttemptState.FAILED, f"it gave up: {flag['text']}")
        return self._after_its_turn(thread, result)

    def _after_its_turn(self, thread: Thread, result: Message) -> _Found:
        what = f"its turn did not finish: {result.text.removeprefix(FAILURE_PREFIX)}"
        match result.outcome:
            case Outcome.ANSWERED:
                return Doing.ANSWERED, None
            case _ if thread.stopped:  # `mosaic work --stop` did that.
                return Doing.CUT_OFF, None
            case Outcome.OVER_BUDGET:
                spent = {payer.kind for payer in self.records.spend.payers(thread) if payer.is_exhausted}
                failure = Failure(AttemptState.FAILED, "it used up its budget.") if spent == {"task"} else None
                return Doing.OUT_OF_MONEY if spent else Doing.CUT_OFF, failure
            case Outcome.CUT_OFF:
                turn = self.records.turns.last(thread)
                if turn and (times := self.records.turns.times_cut_off(turn)) > MOST_RESUMES:
                    return _failed(AttemptState.BROKEN, f"it was cut off {times} times in a row.")
                return Doing.CUT_OFF, None
            case Outcome.INTERRUPTED:
                return _failed(AttemptState.LEFT, "a person interrupted it.")
            case Outcome.FAILED | Outcome.LIMITED:
                return Doing.STUMBLED, Failure(AttemptState.BROKEN, what)
        return Doing.STUMBLED, Failure(AttemptState.FAILED, what)
