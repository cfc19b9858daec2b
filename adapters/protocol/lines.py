"""Newline-delimited JSON, which every stream in Mosaic speaks."""

import json
from typing import Any

Json = dict[str, Any]
MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
"""What code raises when it reads JSON of another shape than it expects."""


class LineSplitter:
    """Splits a stream into lines of at most `limit` bytes. Only LF ends a line, since JavaScript writes U+2028 raw."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._pending = bytearray()
        self._dropping = False

    def feed(self, data: bytes) -> list[bytes | None]:
        """Return the lines that `data` completes. A line that is too long gives None as soon as it passes the limit."""
        lines: list[bytes | None] = []
        pieces = data.split(b"\n")
        for number, piece in enumerate(pieces, 1):
            if not self._dropping and len(self._pending) + len(piece) > self._limit:
                self._dropping = True
                lines.append(None)
            if not self._dropping:
                self._pending += piece
            if number < len(pieces):
                if not self._dropping and self._pending.strip():
                    lines.append(bytes(self._pending))
                self._dropping = False
            if number < len(pieces) or self._dropping:
                self._pending.clear()
        return lines


def encode(value: object) -> bytes:
    """Return one line of JSON. A lone surrogate, which JavaScript can write but UTF-8 cannot hold, becomes "?"."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace") + b"\n"


def decode(line: bytes | None) -> Json | None:
    """Return the JSON object on a line, or None if the line holds anything else."""
    try:
        value = json.loads((line or b"").decode(errors="surrogatepass").removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
