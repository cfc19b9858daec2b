"""Turns any exception into the refusal that a caller is given."""

import errno
import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import ParamSpec, TypeVar

from launcher.contract.refusal import InternalError, Refusal, StorageFailed

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")


def as_refusal(error: BaseException) -> Refusal:
    """A failure that nobody foresaw also goes to the log, with its traceback."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, Refusal):
        return error
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EROFS):
        return StorageFailed(f"Cannot write under the data root: {error.strerror}. Make room there.")
    log.error("Unexpected failure", exc_info=error)
    return InternalError(f"{type(error).__name__}: {error}. The data root's supervisor.log has more.")


async def result_or_refusal(work: Callable[P, Awaitable[T]], *arguments: P.args, **named: P.kwargs) -> T | Refusal:
    """For one of several pieces of work, whose failure is not to end the others."""
    try:
        return await work(*arguments, **named)
    except Exception as error:
        return as_refusal(error)


@contextmanager
def logged(attempt: str) -> Iterator[None]:
    """For work that is tried again elsewhere, whatever has kept it from succeeding here."""
    try:
        yield
    except Refusal as refusal:
        log.warning("Could not %s: %s", attempt, refusal)
