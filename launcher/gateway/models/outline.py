"""Parses a request's JSON with its long strings cut short, so that a large body takes little more memory. No I/O.

Nearly all of a large request is text and images, which the gateway need not read. Parsed whole, they would take up to
four bytes for each character, and several copies of them.
"""

import json
import re
from dataclasses import dataclass
from typing import Any

from adapters.protocol.lines import Json

MAX_OUTLINE_BYTES = 8 << 20
MAX_VALUES = 1_000_000
"""Both limits lie far above a conversation that fills the largest context."""

BYTES_PER_TOKEN = 4
_FILE_BYTES = 2000 * BYTES_PER_TOKEN
"""An image costs about 2,000 tokens, whatever its size."""

# Every repetition is bounded, because the event loop's thread cannot run while a pattern is being matched.
_NOTHING_TO_CUT = re.compile(rb'(?:[^"]{1,300}|"[^"\\]{0,300}"){1,1000}')
_START_OF_STRING = re.compile(rb'"(?:[^"\\]|\\u[0-9a-fA-F]{4}|\\.){0,300}', re.DOTALL)
_MORE_OF_STRING = re.compile(rb'(?:[^"\\]{1,1000}|\\.){1,1000}', re.DOTALL)
_START_OF_FILE = re.compile(rb'"(?:data:[^,"]{0,100},)?[\w+/=-]{190}')


class Unreadable(Exception):
    """The text says what is wrong with the body."""


class TooManyParts(Unreadable):
    def __init__(self) -> None:
        super().__init__(f"it has over {MAX_VALUES:,} values, or over {MAX_OUTLINE_BYTES >> 20} MiB of short ones")


@dataclass(frozen=True)
class Outline:
    fields: Json
    """The request, in which a string of over 300 characters has only those and then three dots."""
    tokens: int
    """An estimate of the request's size for the model."""


def read_outline(body: bytes) -> Outline:
    text, file_bytes = _shortened(body)
    if sum(text.count(mark) for mark in ",[{") > MAX_VALUES:
        raise TooManyParts
    try:
        fields = json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise Unreadable(f"it is not plain JSON ({error.msg})") from None
    except (ValueError, RecursionError):
        raise Unreadable("it is nested too deeply, or has too long a number") from None
    if not isinstance(fields, dict):
        raise Unreadable("it is not a JSON object")
    return Outline(fields, (len(body) - file_bytes) // BYTES_PER_TOKEN)


def _shortened(body: bytes) -> tuple[str, int]:
    """Returns the shorter JSON, and how many bytes of the body belong to encoded files and so cost no tokens."""
    kept, at, file_bytes = bytearray(), 0, 0
    while at < len(body):
        if plain := _NOTHING_TO_CUT.match(body, at):
            kept += plain[0]
            at = plain.end()
        else:
            start = _START_OF_STRING.match(body, at)
            assert start
            end = start.end()
            while more := _MORE_OF_STRING.match(body, end):
                end = more.end()
            kept += start[0] + (b"..." if end > start.end() else b"") + body[end : end + 1]
            if _START_OF_FILE.match(start[0]) and body.find(b" ", at, end) < 0:
                file_bytes += max(0, end - at - _FILE_BYTES)
            at = end + 1
        if len(kept) > MAX_OUTLINE_BYTES:
            raise TooManyParts
    return kept.decode(errors="replace"), file_bytes  # A cut may fall inside a character.


def _without_repeats(pairs: list[tuple[str, Any]]) -> Json:
    """Of a key that is there twice, the gateway might read one value and the provider the other."""
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise Unreadable("an object in it has the same key twice")
    return fields
