"""All that `mosaic work` decides. Nothing here does I/O or reads a clock.

`decide(situation)` gives the steps to take now. `coders.py` reads the situation from the records, and `steps.py` takes
the steps, each of which changes those records. Nothing is kept in between, so a new supervisor has only to look again.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from launcher.features.work import choice
from launcher.features.work.backlog import Backlog
from launcher.records.attempts import Attempt, AttemptState
from launcher.records.shifts import Shift, ShiftState


class Doing(StrEnum):
    """Where an attempt stands, in the words that a person is shown."""

    CODING = "is at work"
    ASKING = "has asked a question"
    CUT_OFF = "was cut off"
    OUT_OF_MONEY = "has no budget left"
    STUMBLED = "did not finish its turn"
    ANSWERED = "has ended its turn"
    SCORED = "waits for the other attempts"
    LANDING = "is landing"
    MENDING = "mends its change"
    HELD_UP = "waits for you"
    LANDED = "has landed"
    FAILED = "has failed"


_AT_WORK = (Doing.CODING, Doing.MENDING)
_QUEUED = (Doing.LANDING, Doing.MENDING, Doing.HELD_UP, Doing.LANDED)
_UNFINISHED = (Doing.CODING, Doing.CUT_OFF, Doing.STUMBLED, Doing.ANSWERED)
_ABOUT_TO_LAND = (Doing.ANSWERED, Doing.LANDING)
_MOVING = (*_UNFINISHED, Doing.LANDING, Doing.MENDING, Doing.LANDED)


@dataclass(frozen=True)
class Failure:
    state: AttemptState
    why: str


@dataclass(frozen=True)
class Coder:
    """An attempt that is not over, and what its thread is doing."""

    attempt: Attempt
    doing: Doing
    result: int = 0
    """The id of its last result."""
    failure: Failure | None = None
    """What the attempt comes to, if it gets no further chance."""
    was_withdrawn: bool = False
    """A person has taken its change out of the queue, or has closed its pull request."""


@dataclass(frozen=True)
class Begin:
    task: str
    round: int
    place: int
    places: int


@dataclass(frozen=True)
class OnCoder:
    coder: Coder


class GoOn(OnCoder):
    """Tell it to go on with its task."""


class Remind(OnCoder):
    """Tell it, this once, what has gone wrong."""


class Score(OnCoder):
    pass


class Queue(OnCoder):
    pass


class Fail(OnCoder):
    pass


class Revive(OnCoder):
    """A person has set a failed attempt going again."""


class Finish(OnCoder):
    """Stop its threads, because its task is done."""


@dataclass(frozen=True)
class Turn:
    """The shift comes into another state."""

    to: ShiftState


Step = Begin | OnCoder | Turn


@dataclass(frozen=True)
class Situation:
    shift: Shift
    backlog: Backlog
    coders: Sequence[Coder]
    now: str = ""
    under_way: Sequence[Step] = ()
    taken: Collection[str] = ()
    """The tasks that other threads have in hand."""
    is_revoked: bool = False
    is_red: bool = False
    """Whether changes wait for the branch to be mended."""
    mending_task: str | None = None

    @property
    def is_past_its_time(self) -> bool:
        return self.shift.terms.until is not None and self.now >= self.shift.terms.until


def decide(situation: Situation) -> list[Step]:
    shift, in_hand = situation.shift, {step.coder.attempt.thread_id for step in _on_coders(situation.under_way)}
    by_task = defaultdict[str, list[Coder]](list)
    for coder in situation.coders:
        by_task[coder.attempt.task].append(coder)
    due = (step for coders in by_task.values() for step in _for_task(coders, situation))
    steps = [step for step in due if step.coder.attempt.thread_id not in in_hand]
    is_moving = any(coder.doing in _MOVING for coder in situation.coders)

    if shift.state is not ShiftState.RUNNING or situation.is_revoked:
        frees_tasks = any(isinstance(step, Finish) for step in steps)  # A person or a tracker may have closed one.
        if shift.state is ShiftState.ENDED and (is_moving or frees_tasks) and not situation.is_revoked:
            return [Turn(ShiftState.RUNNING)]
        return [step for step in steps if isinstance(step, Fail | Revive | Finish)]
    if any(isinstance(step, Fail) for step in steps):  # That may be the breakdown after which nothing is to begin.
        return [*steps]
    placed = _within_places(_to_begin(by_task, situation), [*situation.under_way, *steps], situation)
    begun = [step for step in placed if not situation.backlog.to_do[step.task].after]
    if steps or begun or is_moving or situation.under_way:
        return [*steps, *begun]
    return [] if shift.terms.watch and not situation.is_past_its_time else [Turn(ShiftState.ENDED)]


def second_chance(coder: Coder) -> OnCoder:
    """For a coder whose turn has ended badly, or with nothing committed."""
    return Fail(coder) if coder.attempt.was_reminded else Remind(coder)


def why_nothing_begins(situation: Situation) -> str | None:
    shift = situation.shift
    if situation.is_past_its_time:
        return "its time is up"
    if shift.is_out_of_money:
        return "its budget is used up"
    if shift.has_broken_down:
        return f"its coders cannot work: {shift.problem}"
    return None


def _for_task(coders: Sequence[Coder], situation: Situation) -> Iterator[OnCoder]:
    if coders[0].attempt.task not in situation.backlog.to_do or any(each.doing is Doing.LANDED for each in coders):
        # The one that lands goes last, so that the reasons for the others can name it.
        others = [each for each in coders if each.doing not in _QUEUED]
        yield from map(Finish, others or [each for each in coders if each.doing is Doing.LANDED])
        return
    contenders = [coder for coder in coders if coder.attempt.is_open]
    is_whole = not _missing(coders, situation)
    for coder in coders:
        if step := _for_coder(coder, situation.shift, is_alone=is_whole and contenders == [coder]):
            yield step
    if withdrawn := next((each for each in coders if each.was_withdrawn), None):
        failure = withdrawn.failure or Failure(AttemptState.LEFT, withdrawn.attempt.why or "")
        yield from (Fail(replace(each, failure=failure)) for each in contenders if each.doing is Doing.SCORED)
    elif is_whole and (best := _best(contenders)):
        yield Queue(best)


def _for_coder(coder: Coder, shift: Shift, *, is_alone: bool) -> OnCoder | None:
    if not coder.attempt.is_open:
        return None if coder.doing is Doing.FAILED else Revive(coder)
    match coder.doing:
        case Doing.ANSWERED:
            return Queue(coder) if is_alone else Score(coder)
        case Doing.CUT_OFF:
            return GoOn(coder)
        case Doing.STUMBLED:
            return second_chance(coder)
        case Doing.FAILED:
            return Fail(coder)
        case Doing.OUT_OF_MONEY if coder.failure and shift.terms.then and coder.attempt.round == 1:
            return Fail(coder)
    return None


def _best(contenders: Sequence[Coder]) -> Coder | None:
    """One is queued at a time. The others stay, in case it does not land."""
    if any(coder.doing in (*_QUEUED, *_UNFINISHED) for coder in contenders):
        return None
    scored = [(each.attempt.score, each) for each in contenders if each.doing is Doing.SCORED and each.attempt.score]
    if not scored:
        return None
    score, best = min(scored, key=lambda pair: (choice.rank(pair[0]), pair[1].attempt.place))
    may_be_bettered = any(coder.doing is Doing.ASKING for coder in contenders)
    return None if may_be_bettered and not choice.passes(score) else best


def _may_begin(task: str, situation: Situation) -> bool:
    """On a red branch every coder would try to mend it, so only the one for that is started."""
    if why_nothing_begins(situation) or task in situation.taken or task not in situation.backlog.to_do:
        return False
    if situation.is_red:
        return task == situation.mending_task
    return task in situation.shift.terms.tasks or not situation.shift.terms.tasks


def _missing(coders: Sequence[Coder], situation: Situation) -> list[Begin]:
    """The attempts of a task's round that are still to be made. They are made one by one, so a kill may part them."""
    last = coders[-1].attempt
    made = {each.attempt.place for each in coders if each.attempt.round == last.round}
    if not _may_begin(last.task, situation) or any(each.doing in _QUEUED for each in coders):
        return []
    return [Begin(last.task, last.round, place, last.places) for place in range(last.places) if place not in made]


def _to_begin(by_task: dict[str, list[Coder]], situation: Situation) -> Iterator[list[Begin]]:
    """Groups of attempts that begin together, the most pressing first."""
    shift = situation.shift
    for task, coders in by_task.items():
        attempts = [coder.attempt for coder in coders]
        has_failed = all(each.state in (AttemptState.FAILED, AttemptState.BROKEN) for each in attempts)
        if missing := _missing(coders, situation):
            yield missing
        elif has_failed and shift.terms.then and attempts[-1].round == 1 and _may_begin(task, situation):
            yield [Begin(task, 2, 0, 1)]
    landing = {coder.attempt.task for coder in situation.coders if coder.doing in _ABOUT_TO_LAND}
    for new in situation.backlog.next_up(landing, max(1, shift.terms.parallel // shift.terms.best_of)):
        is_too_late = shift.horizon and (new.added or "") > shift.horizon and new.ref != situation.mending_task
        if new.ref not in by_task and not is_too_late and _may_begin(new.ref, situation):
            yield [Begin(new.ref, 1, place, shift.terms.best_of) for place in range(shift.terms.best_of)]


def _within_places(groups: Iterator[list[Begin]], steps: Sequence[Step], situation: Situation) -> list[Begin]:
    """A coder has a place only while it works. A group that is larger than `parallel` begins when all are free."""
    beginning = {step.task for step in steps if isinstance(step, Begin)}
    busy = sum(coder.doing in _AT_WORK for coder in situation.coders)
    busy += sum(isinstance(step, Begin | GoOn | Remind) for step in steps)
    begun: list[Begin] = []
    for group in (group for group in groups if group[0].task not in beginning):
        if busy and busy + len(group) > situation.shift.terms.parallel:
            break
        begun += group
        busy += len(group)
    return begun


def _on_coders(steps: Sequence[Step]) -> list[OnCoder]:
    return [step for step in steps if isinstance(step, OnCoder)]
