"""Tells from a provider's error whether waiting will help, and for how long. No I/O.

The status alone does not say: a 429 may be a rate limit or an empty account, and an error may come inside a 200.
"""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto
from typing import Any

from launcher.system.clock import retry_after


class Prospect(Enum):
    PASSING = auto()
    """A rate limit, an overload, a 5xx or no connection. Waiting helps."""
    NO_CREDIT = auto()
    """The account is empty or has reached its spend cap."""
    DENIED = auto()
    """The provider does not take our key, or we do not take its certificate."""


@dataclass(frozen=True)
class Trouble:
    prospect: Prospect
    words: str
    """What the provider said, on one line."""
    resets_at: float | None = None
    """When the provider says that it will serve us again, in seconds since the epoch."""


_NO_CREDIT = re.compile(
    "enforced_spend_limit_reached|billing_error|insufficient_quota|credit_balance_exhausted|billing_hard_limit_reached"
    "|billing_not_active|usage_not_included|You have reached your specified|credit balance is too low"
)
_NEVER_FITS = "Request too large"
"""OpenAI answers so, with a 429, to a request that is larger than a whole minute's allowance."""
_STATUS_IN_STREAM = {
    **dict.fromkeys(("rate_limit_error", "rate_limit_exceeded", "slow_down", "usage_limit_reached"), 429),
    **dict.fromkeys(("api_error", "server_error", "timeout_error", "overloaded_error", "server_is_overloaded"), 500),
}
_DURATION = re.compile(r"(\d+(?:\.\d+)?)(ms|s|m|h)")
_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


def trouble_in_response(status: int, headers: Mapping[str, str], body: bytes, now: float) -> Trouble | None:
    """None for an error that is the request's own fault, which the harness has to see. Header names are lower case."""
    text = body.decode(errors="replace")
    error: Any = None
    with suppress(ValueError, RecursionError, AttributeError):
        error = json.loads(text).get("error")
    error = error if isinstance(error, dict) else {"message": error or text}
    words = " ".join(f"{status} {str(error.get('message') or text)[:500]}".split())
    times = (at for at in _reset_times(status, headers, error, now) if now < at < now + 1e9)
    resets_at = next((max(at, now + 1) for at in times), None)  # A few milliseconds would make a tight loop.
    if status in (400, 402, 403, 429) and _NO_CREDIT.search(text):
        return Trouble(Prospect.NO_CREDIT, words)
    if status == 402:  # OpenRouter answers so for a passing lack too, and then says when to come back.
        return Trouble(Prospect.PASSING if "retry-after" in headers else Prospect.NO_CREDIT, words, resets_at)
    if status in (401, 403, 407):
        return Trouble(Prospect.DENIED, words)
    # A subscription's limit also says not to try again, but it names the time at which it ends.
    if headers.get("x-should-retry") == "false" and not (status == 429 and resets_at):
        return None
    if _is_passing(status) and _NEVER_FITS not in words:
        return Trouble(Prospect.PASSING, words, resets_at)
    return None


def _is_passing(status: int) -> bool:
    return status in (408, 429) or (status >= 500 and status not in (501, 505))


def trouble_in_stream(error: Mapping[str, Any], now: float) -> Trouble | None:
    """As `trouble_in_response`, for an error event inside a stream that began with a 200."""
    names = [str(error.get(key)) for key in ("code", "type")]
    statuses = (int(name) if re.fullmatch("[0-9]{3}", name) else _STATUS_IN_STREAM.get(name) for name in names)
    return trouble_in_response(next(filter(None, statuses), 400), {}, json.dumps({"error": error}).encode(), now)


def _reset_times(status: int, headers: Mapping[str, str], error: Mapping[str, Any], now: float) -> Iterator[float]:
    """Each spelling of the time that can be read, the most explicit first."""
    with suppress(KeyError, ValueError):
        yield now + float(headers["retry-after-ms"]) / 1000
    if (named := retry_after(headers.get("retry-after", ""), now)) is not None:
        yield named
    if status != 429:  # The headers below come with every response, and say nothing of an overload.
        return
    with suppress(KeyError, TypeError, ValueError):
        yield float(error["resets_at"])
    if headers.get("anthropic-ratelimit-unified-status") == "rejected":
        with suppress(KeyError, ValueError):
            yield float(headers["anthropic-ratelimit-unified-reset"])
    yield max(_resets_of_empty_allowances(headers, now), default=0)


def _resets_of_empty_allowances(headers: Mapping[str, str], now: float) -> Iterator[float]:
    for name, value in headers.items():
        if "ratelimit" in name and "-reset" in name and headers.get(name.replace("-reset", "-remaining")) == "0":
            if parts := _DURATION.findall(value):  # OpenAI's, such as 6m0s.
                yield now + sum(float(amount) * _SECONDS_IN[unit] for amount, unit in parts)
            else:
                with suppress(ValueError):
                    yield datetime.fromisoformat(value).timestamp()
