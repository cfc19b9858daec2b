"""A thread's whole life, as one table. Nothing here does I/O or reads a clock.

`step(state, event)` gives the next state and the effects to carry out, which is `machine.py`'s job. An effect never
waits: whatever takes time reports back as another event.

An ordinary day, by the names below:

1. A person sends a message to a thread that is ASLEEP. That is a WAKE, and after CHECKING the thread is WAKING.
2. It gets one of the `maxRunning` slots, perhaps after it was QUEUED, and is STARTING its run.
3. The run is ready, so the thread is IDLE and the message is accepted. Whenever it is idle it looks for work: first
   its set-up, during which it is PREPARING, then one turn after another, during which it is BUSY.
4. With nothing left to do its timer runs out, or its slot is wanted. Its run is ENDING, and then it is ASLEEP again.

A turn that has to wait long for its provider ends its run too. Its message stays queued, and the thread is PAUSED.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from enum import Enum, auto

from launcher.contract.views import ThreadState
from launcher.engine.scheduler.slots import SlotUse
from launcher.system.clock import backoff

MAX_DEATHS = 5
"""A thread fails when this many of its runs die, one after another."""
MAX_RETRY_SECONDS = 10


class Phase(Enum):
    ASLEEP = auto()
    """It has no run, and nothing wants one."""
    CHECKING = auto()
    """It finds out whether a run could start, so that no other thread is put to sleep for one that cannot."""
    WAKING = auto()
    """It has asked for a slot, and one is free or about to be."""
    QUEUED = auto()
    """It waits for a slot, and every slot is in use."""
    STARTING = auto()
    """Its sandbox is coming up."""
    PREPARING = auto()
    """The project's set-up is running in its sandbox."""
    IDLE = auto()
    """It has a run, and no turn."""
    BUSY = auto()
    """A turn is under way."""
    DELAYED = auto()
    """Its run is up, and it waits to try a turn again that could not begin."""
    ENDING = auto()
    """Its run was told to end, or has died, and the sandbox is being emptied."""
    BACKOFF = auto()
    """Its run died, and it waits to be restarted."""
    BLOCKED = auto()
    """It has work and its run was refused, for example because the workspace is busy. It waits to try again."""
    PAUSED = auto()
    """Its next turn has to wait for its provider or for room on the disk, so it has given up its run."""
    HALTED = auto()
    """No run may start, because the thread is being changed or removed, or the supervisor is shutting down."""


@dataclass(frozen=True)
class State:
    phase: Phase = Phase.ASLEEP
    active: bool = True
    """False for a stopped or failed thread. It takes no messages, though a visit may still start its run."""
    visits: int = 0
    """How many people are using the thread, with `exec` or `attach` for example. It does not sleep meanwhile."""
    halts: int = 0
    """How many changes need the thread to have no run."""
    deaths: int = 0
    """How many runs have died since one last finished a turn or lived for a minute."""
    retries: int = 0
    """How many runs were refused, or turns postponed, one after another."""


class Event(Enum):
    # What callers ask for.
    WAKE = auto()
    """A caller needs a run, and waits to be admitted or refused."""
    ACTIVATE = auto()
    """A stopped or failed thread was resumed."""
    STOP = auto()
    HALT = auto()
    RELEASE = auto()
    INTERRUPT = auto()
    VISIT = auto()
    LEAVE = auto()
    NEWS = auto()
    """Something has changed that may give the thread work: a message, a budget or the config."""

    # The answers to LOOK_FOR_WORK. While a caller is waiting, the answer is WAKE.
    SETUP_DUE = auto()
    TURN_DUE = auto()
    PAUSE_DUE = auto()
    """The message at the head of the queue waits for a provider, or for room on the disk."""
    NOTHING_DUE = auto()

    # What the slots, the timer and the run report.
    PLAN_CHECKED = auto()
    SLOT_GRANTED = auto()
    SLOT_DENIED = auto()
    SLOT_WANTED = auto()
    TIMER = auto()
    RUN_READY = auto()
    SETUP_DONE = auto()
    SETUP_FAILED = auto()
    TURN_ENDED = auto()
    TURN_POSTPONED = auto()
    RUN_ENDING = auto()
    RUN_LASTED = auto()
    """The run that is ending has lived for a minute, so earlier deaths no longer count."""
    RUN_ENDED = auto()
    RUN_DIED = auto()
    START_FAILED = auto()
    """The sandbox could not be started. That counts as a death."""
    RUN_REFUSED = auto()
    """Something outside the thread is in the way, such as a missing key. That does not count as a death."""


class Effect(Enum):
    LOOK_FOR_WORK = auto()
    ADMIT_CALLERS = auto()
    REFUSE_CALLERS = auto()
    """Tell the callers that are waiting why there will be no run, if the event has a refusal for them."""
    CHECK_PLAN = auto()
    """While a slot is free this passes at once, since the run itself makes the same checks."""
    START_RUN = auto()
    END_RUN = auto()
    CANCEL_JOBS = auto()
    RUN_SETUP = auto()
    START_HARNESS = auto()
    BEGIN_TURN = auto()
    INTERRUPT_TURN = auto()
    START_TIMER = auto()
    """The timer runs for `timer_seconds`, and is cancelled when the phase changes."""
    TELL_OWNER = auto()
    MARK_FAILED = auto()


@dataclass(frozen=True)
class Rule:
    phases: Collection[Phase]
    to: Phase | None = None
    """None leaves the phase as it is."""
    do: Collection[Effect] = ()
    when: Callable[[State], bool] | None = None


def halted(state: State) -> bool:
    return state.halts > 0


def inactive(state: State) -> bool:
    return not state.active


def visited(state: State) -> bool:
    return state.visits > 0


def unwanted(state: State) -> bool:
    return not state.active and not state.visits


def first_death(state: State) -> bool:
    return state.deaths == 1


def last_death(state: State) -> bool:
    return state.deaths >= MAX_DEATHS


P, E = Phase, Effect

UP = (P.PREPARING, P.IDLE, P.BUSY, P.DELAYED)
WITH_RUN = (P.STARTING, *UP, P.ENDING)
WAITING = (P.CHECKING, P.WAKING, P.QUEUED, P.BACKOFF, P.BLOCKED, P.PAUSED)

_OTHERWISE_NOTHING = Rule(tuple(Phase))
"""In any other phase the event is out of date, or only changes a count."""


def _after_a_death(retry_in: Phase, then: Effect) -> tuple[Rule, ...]:
    return (
        Rule(WITH_RUN, P.HALTED, [E.REFUSE_CALLERS], when=halted),
        Rule(WITH_RUN, P.ASLEEP, [E.REFUSE_CALLERS, E.LOOK_FOR_WORK], when=inactive),
        Rule(WITH_RUN, P.ASLEEP, [E.MARK_FAILED, E.REFUSE_CALLERS, E.LOOK_FOR_WORK], when=last_death),
        Rule(WITH_RUN, retry_in, [E.TELL_OWNER, E.REFUSE_CALLERS, E.START_TIMER, then], when=first_death),
        Rule(WITH_RUN, retry_in, [E.REFUSE_CALLERS, E.START_TIMER, then]),
        _OTHERWISE_NOTHING,
    )


# The first rule that fits is taken. What callers ask for names every phase, so that a new phase has to be decided.
TABLE: dict[Event, tuple[Rule, ...]] = {
    Event.WAKE: (
        Rule([P.ASLEEP, P.BLOCKED], P.CHECKING, [E.CHECK_PLAN]),
        Rule([P.PAUSED], P.CHECKING, [E.CHECK_PLAN], when=visited),
        Rule([P.QUEUED, P.BACKOFF, P.PAUSED, *UP], do=[E.ADMIT_CALLERS]),  # A run is up, or is sure to be tried.
        Rule([P.CHECKING, P.WAKING, P.STARTING, P.ENDING, P.HALTED]),  # The caller waits for what comes of this.
    ),
    Event.STOP: (
        Rule([P.STARTING, *UP], P.ENDING, [E.END_RUN, E.CANCEL_JOBS, E.REFUSE_CALLERS]),
        Rule(WAITING, P.ASLEEP, [E.REFUSE_CALLERS]),
        Rule([P.ASLEEP, P.ENDING, P.HALTED], do=[E.REFUSE_CALLERS]),
    ),
    Event.HALT: (
        Rule([P.STARTING, *UP], P.ENDING, [E.END_RUN, E.CANCEL_JOBS]),
        Rule([P.ASLEEP, *WAITING], P.HALTED),
        Rule([P.ENDING, P.HALTED]),
    ),
    Event.RELEASE: (
        Rule([P.HALTED], when=halted),
        Rule([P.HALTED], P.ASLEEP, [E.LOOK_FOR_WORK]),
        _OTHERWISE_NOTHING,
    ),
    Event.INTERRUPT: (Rule([P.BUSY], do=[E.INTERRUPT_TURN]), _OTHERWISE_NOTHING),
    Event.ACTIVATE: (Rule([P.ASLEEP, P.IDLE], do=[E.LOOK_FOR_WORK]), _OTHERWISE_NOTHING),
    Event.NEWS: (
        Rule([P.ASLEEP, P.IDLE, P.BLOCKED], do=[E.LOOK_FOR_WORK]),
        Rule([P.PAUSED], P.ASLEEP, [E.LOOK_FOR_WORK]),
        _OTHERWISE_NOTHING,
    ),
    Event.VISIT: (_OTHERWISE_NOTHING,),
    Event.LEAVE: (
        Rule([P.IDLE], do=[E.LOOK_FOR_WORK]),
        Rule([P.WAKING, P.QUEUED], P.ASLEEP, [E.LOOK_FOR_WORK], when=unwanted),
        _OTHERWISE_NOTHING,
    ),
    Event.SETUP_DUE: (
        Rule([P.ASLEEP], P.CHECKING, [E.CHECK_PLAN]),
        Rule([P.IDLE], P.PREPARING, [E.RUN_SETUP]),
        _OTHERWISE_NOTHING,
    ),
    Event.TURN_DUE: (
        Rule([P.ASLEEP], P.CHECKING, [E.CHECK_PLAN]),
        Rule([P.IDLE], P.BUSY, [E.BEGIN_TURN]),
        _OTHERWISE_NOTHING,
    ),
    Event.PAUSE_DUE: (
        Rule([P.ASLEEP, P.BLOCKED], P.PAUSED, [E.START_TIMER]),
        Rule([P.IDLE], do=[E.START_TIMER], when=visited),
        Rule([P.IDLE], P.ENDING, [E.END_RUN, E.CANCEL_JOBS]),
        _OTHERWISE_NOTHING,
    ),
    Event.NOTHING_DUE: (
        Rule([P.IDLE], P.ENDING, [E.END_RUN, E.CANCEL_JOBS], when=unwanted),
        Rule([P.IDLE], when=inactive),
        Rule([P.IDLE], do=[E.START_HARNESS, E.START_TIMER]),
        Rule([P.BLOCKED], P.ASLEEP),
        _OTHERWISE_NOTHING,
    ),
    Event.PLAN_CHECKED: (Rule([P.CHECKING], P.WAKING), _OTHERWISE_NOTHING),
    Event.SLOT_GRANTED: (Rule([P.WAKING, P.QUEUED], P.STARTING, [E.START_RUN]), _OTHERWISE_NOTHING),
    Event.SLOT_DENIED: (Rule([P.WAKING], P.QUEUED, [E.ADMIT_CALLERS]), _OTHERWISE_NOTHING),
    Event.SLOT_WANTED: (
        Rule([P.IDLE], when=visited),
        Rule([P.IDLE], P.ENDING, [E.END_RUN, E.CANCEL_JOBS]),
        _OTHERWISE_NOTHING,
    ),
    Event.TIMER: (
        Rule([P.IDLE], do=[E.LOOK_FOR_WORK], when=visited),
        Rule([P.IDLE], P.ENDING, [E.END_RUN, E.CANCEL_JOBS]),
        Rule([P.DELAYED], P.IDLE, [E.LOOK_FOR_WORK]),
        Rule([P.BACKOFF], P.CHECKING, [E.CHECK_PLAN]),
        Rule([P.BLOCKED, P.PAUSED], P.ASLEEP, [E.LOOK_FOR_WORK]),
        _OTHERWISE_NOTHING,
    ),
    Event.RUN_READY: (Rule([P.STARTING], P.IDLE, [E.ADMIT_CALLERS, E.LOOK_FOR_WORK]), _OTHERWISE_NOTHING),
    Event.SETUP_DONE: (Rule([P.PREPARING], P.IDLE, [E.LOOK_FOR_WORK]), _OTHERWISE_NOTHING),
    Event.SETUP_FAILED: (Rule([P.PREPARING], P.IDLE, [E.MARK_FAILED, E.LOOK_FOR_WORK]), _OTHERWISE_NOTHING),
    Event.TURN_ENDED: (Rule([P.BUSY], P.IDLE, [E.LOOK_FOR_WORK]), _OTHERWISE_NOTHING),
    Event.TURN_POSTPONED: (Rule([P.BUSY], P.DELAYED, [E.START_TIMER]), _OTHERWISE_NOTHING),
    Event.RUN_ENDING: (Rule([P.STARTING, *UP], P.ENDING, [E.CANCEL_JOBS]), _OTHERWISE_NOTHING),
    Event.RUN_LASTED: (_OTHERWISE_NOTHING,),
    Event.RUN_ENDED: (
        Rule(WITH_RUN, P.HALTED, when=halted),
        Rule(WITH_RUN, P.ASLEEP, [E.LOOK_FOR_WORK]),
        _OTHERWISE_NOTHING,
    ),
    Event.RUN_DIED: _after_a_death(P.BACKOFF, E.ADMIT_CALLERS),
    Event.START_FAILED: _after_a_death(P.BLOCKED, E.LOOK_FOR_WORK),
    Event.RUN_REFUSED: (
        Rule(WITH_RUN, P.HALTED, when=halted),
        Rule([P.CHECKING, *WITH_RUN], P.BLOCKED, [E.REFUSE_CALLERS, E.START_TIMER, E.LOOK_FOR_WORK]),
        _OTHERWISE_NOTHING,
    ),
}


def step(state: State, event: Event) -> tuple[State, Collection[Effect]]:
    """The state after the event, and the effects to carry out in their order."""
    state = _count(state, event)
    rule = next(rule for rule in TABLE[event] if state.phase in rule.phases and (not rule.when or rule.when(state)))
    if Effect.MARK_FAILED in rule.do:
        state = replace(state, active=False)
    return replace(state, phase=rule.to) if rule.to else state, rule.do


def _count(state: State, event: Event) -> State:
    """What an event changes in every phase. The rules see the result."""
    match event:
        case Event.ACTIVATE:
            return replace(state, active=True, deaths=0)
        case Event.STOP:
            return replace(state, active=False)
        case Event.VISIT | Event.LEAVE:
            return replace(state, visits=state.visits + (1 if event is Event.VISIT else -1))
        case Event.HALT | Event.RELEASE:
            return replace(state, halts=state.halts + (1 if event is Event.HALT else -1))
        case Event.RUN_DIED | Event.START_FAILED:
            return replace(state, deaths=state.deaths + 1)
        case Event.RUN_REFUSED | Event.TURN_POSTPONED:
            return replace(state, retries=state.retries + 1)
        case Event.TURN_ENDED | Event.RUN_LASTED:
            return replace(state, deaths=0, retries=0)
        case Event.NOTHING_DUE:
            return replace(state, retries=0)
    return state


def timer_seconds(state: State, idle_seconds: float, paused_for: float | None) -> float:
    if paused_for is not None:  # The timer's clock stands still while the machine is suspended, so it looks often.
        return min(paused_for, 60)
    if state.phase is Phase.IDLE:
        return idle_seconds
    if state.phase is Phase.BACKOFF:
        return backoff(state.deaths)
    if state.phase is Phase.DELAYED:
        return backoff(state.retries)
    return backoff(state.retries or state.deaths, longest=MAX_RETRY_SECONDS)


def slot_use(state: State) -> SlotUse:
    """A thread's use of a slot follows from its state, so no rule can forget to give one back."""
    if state.phase is Phase.IDLE and not state.visits:
        return SlotUse.OFFERED
    if state.phase in (Phase.STARTING, *UP):
        return SlotUse.HELD
    uses = {Phase.WAKING: SlotUse.ASKED, Phase.QUEUED: SlotUse.QUEUED, Phase.ENDING: SlotUse.LEAVING}
    return uses.get(state.phase, SlotUse.NONE)


SHOWN_AS: dict[Phase, ThreadState] = {
    Phase.ASLEEP: "asleep",
    Phase.CHECKING: "starting",
    Phase.WAKING: "starting",
    Phase.QUEUED: "queued",
    Phase.STARTING: "starting",
    Phase.PREPARING: "starting",
    Phase.IDLE: "idle",
    Phase.BUSY: "busy",
    Phase.DELAYED: "idle",
    Phase.ENDING: "idle",
    Phase.BACKOFF: "starting",
    Phase.BLOCKED: "queued",
    Phase.PAUSED: "queued",
    Phase.HALTED: "asleep",
}
"""The `state` that an active thread has in JSON. Any other thread is `stopped` or `failed`, in every phase."""
