"""What earlier polls of a forge have learned and have cost. A new supervisor does without it."""

from dataclasses import dataclass, field
from typing import Any

import httpx
import trio

REQUESTS_AT_ONCE, REQUESTS_AN_HOUR = 250, 550
"""With the tracker's two a minute, that keeps each hour under a fifth of GitHub's 5,000."""


class Allowance:
    """Counts the requests that count against a rate limit. An answer that nothing has changed does not."""

    def __init__(self) -> None:
        self._paid_off_at = float("-inf")

    def spend(self) -> None:
        self._paid_off_at = max(self._paid_off_at, trio.current_time()) + 3600 / REQUESTS_AN_HOUR

    def allows_more_at(self) -> float:
        return self._paid_off_at - REQUESTS_AT_ONCE * 3600 / REQUESTS_AN_HOUR


@dataclass
class Remembered:
    answers: dict[httpx.URL, httpx.Response] = field(default_factory=dict)
    """For conditional requests. The one that was used last comes last."""
    times_limited: int = 0
    """How many polls in a row have met a rate limit."""
    allowance: Allowance = field(default_factory=Allowance)
    may_write: dict[str, tuple[bool | None, float]] = field(default_factory=dict)
    """The forge's answer for each person, and until when it stands."""
    of_issues: dict[tuple[int, str], tuple[object, Any]] = field(default_factory=dict)
    """By an issue's number and a kind of detail: what the issue was like when that was read, and the detail."""
    may_read_checks: bool = True

    def forget_answers(self) -> None:
        """For a person who has changed something on the forge, and asks for a poll."""
        self.may_write.clear()
        self.of_issues.clear()
