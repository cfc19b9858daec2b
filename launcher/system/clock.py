"""The wall clock, and how long to wait before trying something again."""

import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

from adapters.protocol.prompt import timestamp


def wall_time() -> float:
    """Seconds since the epoch. Providers name times by this clock, and it goes on through a suspend and a restart."""
    return time.time()


def time_text(seconds: float) -> str:
    """A wall time as every time in Mosaic is written."""
    return timestamp(int(seconds * 1000))


def backoff(failures: int, *, first: float = 1, longest: float = 60, chance: float = 0) -> float:
    """Seconds to wait after so many failures in a row. `chance`, from 0 to 1, takes up to half of that off."""
    return min(longest, first * 2.0 ** min(failures - 1, 20)) * (1 - chance / 2)


def retry_after(header: str, now: float) -> float | None:
    """The wall time that a `Retry-After` header names, in seconds or as a date."""
    with suppress(ValueError):
        return now + float(header)
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(header).timestamp()
    return None
