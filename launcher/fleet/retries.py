"""Repeats a call to a workflow, so that a dead worker can neither fail it nor hold it up for long.

Temporal hands a task to any worker whose poll is open, and the poll of a frozen or unplugged worker stays open.
Temporal never hands a query to a second worker, so only the caller can try again.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from temporalio.client import WorkflowUpdateRPCTimeoutOrCancelledError
from temporalio.service import RPCError, RPCStatusCode

REPEAT_SECONDS = 2
"""A call that has no answer after this time is sent again."""

_TEMPORARY_STATUSES = (
    RPCStatusCode.UNAVAILABLE,
    RPCStatusCode.DEADLINE_EXCEEDED,
    RPCStatusCode.CANCELLED,
    RPCStatusCode.FAILED_PRECONDITION,  # Temporal refuses queries while a workflow's tasks keep timing out.
    RPCStatusCode.RESOURCE_EXHAUSTED,  # Temporal holds only a few queries while a workflow task is under way.
)

T = TypeVar("T")


def is_temporary(error: BaseException | None) -> bool:
    """Returns whether the call that raised `error` may succeed if it is sent again."""
    if isinstance(error, RPCError):
        return error.status in _TEMPORARY_STATUSES
    return isinstance(error, WorkflowUpdateRPCTimeoutOrCancelledError)


async def first_answer(call: Callable[[], Awaitable[T]], seconds: float) -> T:
    """Repeats `call` until one try is answered, and raises `TimeoutError` if none is within `seconds`.

    `call` must be safe to repeat. Earlier tries stay open, because a worker that is only slow may still answer.
    """
    answer: asyncio.Future[asyncio.Future[T]] = asyncio.get_running_loop().create_future()

    def finished(attempt: asyncio.Future[T]) -> None:
        if not (attempt.cancelled() or is_temporary(attempt.exception()) or answer.done()):
            answer.set_result(attempt)

    attempts = []
    try:
        async with asyncio.timeout(seconds):
            while not answer.done():
                attempts.append(asyncio.ensure_future(call()))
                attempts[-1].add_done_callback(finished)
                await asyncio.wait([answer], timeout=REPEAT_SECONDS)
    finally:
        for attempt in attempts:
            attempt.cancel()
    return answer.result().result()
