"""The one rule for the supervisor's background work: if it fails, that is logged, and it is started again."""

import logging
from collections.abc import Awaitable, Callable

import trio

from launcher.waiting import backoff

log = logging.getLogger(__name__)

_HEALTHY_SECONDS = 600


async def keep_at(what: str, chore: Callable[[], Awaitable[object]]) -> None:
    """Returns once the chore does. An error would otherwise end the supervisor, and with it every run."""
    failures = 0
    while True:
        began = trio.current_time()
        try:
            await chore()
            return
        except Exception:
            failures = 1 if trio.current_time() - began > _HEALTHY_SECONDS else failures + 1
            log.exception("Failed to %s. The next try is in %g s.", what, backoff(failures))
        await trio.sleep(backoff(failures))
