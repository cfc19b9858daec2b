"""Reads a time as a person writes it."""

import re
from datetime import UTC, datetime, timedelta

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


def moment(text: str, now: float, *, ahead: bool = False) -> str:
    """The time that the text names, in RFC 3339. `8h` and a time of day lie in the past, or else `ahead`."""
    try:
        if span := re.fullmatch(r"(\d+(?:\.\d+)?)([smhdw])", text):
            seconds = float(span[1]) * _SECONDS[span[2]]
            found = datetime.fromtimestamp(max(0, now + seconds if ahead else now - seconds), UTC)
        elif clock := re.fullmatch(r"(\d\d?):(\d\d)", text):
            found = datetime.fromtimestamp(now).replace(
                hour=int(clock[1]), minute=int(clock[2]), second=0, microsecond=0
            )
            found += timedelta(days=found.timestamp() <= now if ahead else -(found.timestamp() > now))
        else:
            found = datetime.fromisoformat(text)
        return found.astimezone(UTC).isoformat()
    except (ValueError, OverflowError):
        raise ValueError(f"{text[:80]!r} is no time. Use one like 8h, 2d, 22:00 or 2026-03-01T22:00.") from None
