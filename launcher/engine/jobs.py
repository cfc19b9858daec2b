"""The one way in which long work is run.

A job is a task of its own, so whoever asked for it holds nothing while they wait. It lives for as long as somebody
waits for it, and ends at its deadline. Its programs go with it, because they are started by `run_program`.

Jobs are not stored. Work that must go on after a restart, such as a set-up, is found again from the thread's record.
"""

from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import trio

from launcher.contract.failures import as_refusal
from launcher.contract.refusal import GitFailed, Refusal
from launcher.system.remove_tree import remove_tree
from launcher.system.waiting import keep_at

T = TypeVar("T")


@dataclass(frozen=True)
class Job:
    key: Hashable
    """Whoever asks for a job with the key of one that is under way joins that one, and gets its result."""
    seconds: float
    too_slow: Refusal
    """What its callers are told when the deadline passes."""
    thread: int | None = None
    """The thread in whose folder it works. Removing that thread cancels the job."""


def git_job(what: str, key: Hashable, minutes: int, thread: int | None = None) -> Job:
    advice = "Check that the repository can be reached, then try again."
    return Job(key, 60 * minutes, GitFailed(f"{what} took over {minutes} minutes. {advice}"), thread)


@dataclass(eq=False)
class _Waiter:
    owner: int | None
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)
    dismissal: Refusal | None = None


@dataclass
class _Running:
    job: Job
    scope: trio.CancelScope
    waiters: list[_Waiter] = field(default_factory=list)
    over: trio.Event = field(default_factory=trio.Event)
    result: Any = None
    refusal: Refusal | None = None

    def drop(self, waiter: _Waiter) -> None:
        if waiter in self.waiters:
            self.waiters.remove(waiter)
        if not self.waiters:
            self.scope.cancel()


class Jobs:
    def __init__(self, nursery: trio.Nursery) -> None:
        self._nursery = nursery
        self._running: dict[Hashable, _Running] = {}
        self._closed: Refusal | None = None

    async def run(self, job: Job, work: Callable[[], Awaitable[T]], owner: int | None = None) -> T:
        """Start the job or join it, and return its result. `owner` is the thread that asks, or None for a person."""
        while (running := self._running.get(job.key)) and running.scope.cancel_called:
            await running.over.wait()  # It is too late to join that one, and the two must not overlap.
        if self._closed:
            raise self._closed
        if running is None:
            running = self._running[job.key] = _Running(job, trio.CancelScope(relative_deadline=job.seconds))
            self._nursery.start_soon(self._perform, running, work)
        running.waiters.append(waiter := _Waiter(owner))
        try:
            with waiter.scope:
                await running.over.wait()
        finally:
            running.drop(waiter)
            if not running.waiters:
                with trio.CancelScope(shield=True):  # The last to leave sees the job's processes gone.
                    await running.over.wait()
        if refusal := waiter.dismissal or running.refusal:
            raise refusal
        result: T = running.result
        return result

    async def delete(self, folder: Path) -> None:
        """Delete a folder. That goes on if the caller is cancelled, who thus need not wait for a large one."""
        done = trio.Event()
        self.delete_soon(folder, done.set)
        await done.wait()

    def delete_soon(self, folder: Path, then: Callable[[], None]) -> None:
        async def work() -> None:
            await remove_tree(folder)
            then()

        self._nursery.start_soon(keep_at, f"delete {folder}", work)

    def cancel_owned_by(self, owner: int, why: Refusal) -> None:
        """A job that others wait for too goes on for them."""
        for running in self._running.values():
            _dismiss(running, [waiter for waiter in running.waiters if waiter.owner == owner], why)

    async def end_those_on(self, thread: int, why: Refusal) -> None:
        """Cancel the jobs that work in the thread's folder, and return once they have ended."""
        await _end([running for running in self._running.values() if running.job.thread == thread], why)

    async def close(self, why: Refusal) -> None:
        """End every job, and refuse new ones."""
        self._closed = why
        await _end(list(self._running.values()), why)

    async def _perform(self, running: _Running, work: Callable[[], Awaitable[object]]) -> None:
        try:
            with running.scope:
                running.result = await work()
            if running.scope.cancelled_caught:
                running.refusal = running.job.too_slow
        except Exception as error:
            running.refusal = as_refusal(error)
        finally:
            del self._running[running.job.key]
            running.over.set()


def _dismiss(running: _Running, waiters: list[_Waiter], why: Refusal) -> None:
    for waiter in waiters:
        waiter.dismissal = why
        waiter.scope.cancel()
        running.drop(waiter)


async def _end(jobs: list[_Running], why: Refusal) -> None:
    for running in jobs:
        _dismiss(running, list(running.waiters), why)
    for running in jobs:
        await running.over.wait()
