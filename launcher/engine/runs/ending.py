"""Why a run ended, and the record of it."""

import signal
from dataclasses import dataclass
from enum import StrEnum

from launcher.contract.events import EventKind
from launcher.contract.outcomes import Outcome
from launcher.contract.refusal import Refusal
from launcher.records import Records
from launcher.records.alerts import AlertKind
from launcher.records.threads import Thread
from launcher.records.turns import TurnKind
from sandbox.limits import Breach, Limits


class Cause(StrEnum):
    STOP = "stop"
    SLEEP = "sleep"
    PARKED = "parked"
    SHUTDOWN = "shutdown"
    RESTART = "restart"
    """Its turn was parked, so that the supervisor can restart."""
    SESSION_CHANGE = "session-change"
    MODEL_CHANGE = "model-change"
    WORKSPACE_REPLACED = "workspace-replaced"
    TIMEOUT = "timeout"
    INTERRUPT = "interrupt"
    MEMORY_LIMIT = "memory-limit"
    PROCESS_LIMIT = "process-limit"
    DISK_LIMIT = "disk-limit"
    DISK_FULL = "disk-full"
    """It was about to take the disk below `minFreeMiB`."""
    CRASH = "crash"
    START_FAILED = "start-failed"
    SUPERVISOR_DIED = "supervisor-died"
    ERROR = "error"


_EXPLANATIONS = {
    Cause.STOP: "the thread was stopped",
    Cause.SLEEP: "the thread went to sleep",
    Cause.PARKED: "the turn waits for its provider",
    Cause.RESTART: "the turn was parked for a restart of the supervisor",
    Cause.SHUTDOWN: "the supervisor was shut down",
    Cause.SESSION_CHANGE: "the thread's session was cleared or changed",
    Cause.MODEL_CHANGE: "the thread's model or effort was changed",
    Cause.WORKSPACE_REPLACED: "another folder took the workspace's place",
    Cause.INTERRUPT: "interrupted, and the harness had to be ended",
    Cause.SUPERVISOR_DIED: "the supervisor died",
}
_OUTCOMES = {
    Cause.STOP: Outcome.INTERRUPTED,
    Cause.SESSION_CHANGE: Outcome.INTERRUPTED,
    Cause.INTERRUPT: Outcome.INTERRUPTED,
    Cause.TIMEOUT: Outcome.TIMED_OUT,
    Cause.SHUTDOWN: Outcome.CUT_OFF,
    Cause.SUPERVISOR_DIED: Outcome.CUT_OFF,
}


@dataclass(frozen=True)
class Ending:
    cause: Cause
    detail: str = ""
    refusal: Refusal | None = None
    """What to tell those who are waiting for a run. Without one, they wait for the next run."""
    traceback: str | None = None
    """The runner's own, if it crashed."""

    @property
    def is_death(self) -> bool:
        """Whether it counts toward the thread's becoming `failed`."""
        limits = (Cause.MEMORY_LIMIT, Cause.PROCESS_LIMIT, Cause.DISK_LIMIT, Cause.DISK_FULL)
        return self.cause in (Cause.CRASH, *limits, Cause.START_FAILED, Cause.ERROR)

    @property
    def outcome(self) -> Outcome:
        """The outcome of a turn that is under way when its run ends like this."""
        return _OUTCOMES.get(self.cause, Outcome.FAILED)

    def __str__(self) -> str:
        return self.detail or _EXPLANATIONS[self.cause]


SANDBOX_VANISHED = Ending(Cause.CRASH, "the sandbox was killed")


def crash(who: str, status: int, said: str = "") -> Ending:
    how = f"exited with status {status}"
    if status < 0:
        how = f"was killed by {next((s.name for s in signal.Signals if s == -status), f'signal {-status}')}"
    return Ending(Cause.CRASH, f"{who} {how}" + (f": {said}" if said else ""))


def over_limit(breach: Breach, limits: Limits) -> Ending:
    if breach is Breach.MEMORY:
        return Ending(Cause.MEMORY_LIMIT, f"it passed its memory limit of {limits.memory_bytes >> 20} MiB (memoryMiB)")
    return Ending(Cause.PROCESS_LIMIT, f"it passed its limit of {limits.pids} processes and threads (pids)")


def code_and_signal(status: int | None) -> dict[str, int | None]:
    killed = status is not None and status < 0
    return {"code": None if killed else status, "signal": -status if status and killed else None}


def record_exit(records: Records, thread: Thread, run: int, ending: Ending, status: int | None) -> None:
    """The turn that was under way ends with the run. It is never run again, because it may have had effects.

    A turn that was waiting for its provider is parked instead, also if it was the supervisor that went down.
    """
    details = {"reason": ending.cause, **code_and_signal(status), "detail": str(ending)}
    traceback = {"traceback": ending.traceback} if ending.traceback else {}

    def write() -> None:
        current = records.threads.get(thread.id)
        records.runs.close(run)
        records.events.add(current, run, EventKind.EXIT, **details, **traceback)
        if ending.cause is Cause.DISK_FULL:
            records.alerts.add(current, AlertKind.DISK, str(ending))
        records.waits.end_if_for_no_message(thread.id)
        if not (turn := records.turns.last(current)) or turn.ended:
            return
        if records.turns.hold_if_it_asked(current, turn, ending.outcome):
            return
        wait = records.waits.of(thread.id)
        is_waiting = wait and wait.can_park and (ending.cause is Cause.PARKED or ending.outcome is Outcome.CUT_OFF)
        if is_waiting or ending.cause is Cause.RESTART:
            records.turns.set_aside(current, turn, Outcome.PARKED)
            return
        records.turns.finish(current, turn, ending.outcome, str(ending))
        if turn.message and ending.outcome is Outcome.CUT_OFF:
            records.threads.set_cut_off(current, turn.number)
        if turn.kind is TurnKind.HANDOFF and ending.outcome is not Outcome.INTERRUPTED:
            text = f"The handoff of {current.name} was cut off, so nothing was cleared: {ending}"
            records.messages.remark(current, text, ending.outcome, wake_owner=True)
        if turn.kind is TurnKind.UNASKED:
            text = f"A turn that the agent began by itself was cut off: {ending}"
            records.messages.remark(current, text, ending.outcome)

    records.eventually(write)
