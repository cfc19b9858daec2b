"""Newline-delimited JSON, which every stream in Mosaic speaks.

It is read and written with the C module behind `json`, because `json` itself imports `re`, which is slow to load.
"""

import _json

from adapters.cheap import Any

Json = dict[str, Any]
MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
"""What code raises when it reads JSON of another shape than it expects."""


class _ScannerOptions:
    strict = True
    object_hook = object_pairs_hook = None
    parse_int = int
    parse_float = parse_constant = float


def _refuse(value: object) -> None:
    raise TypeError(f"An object of type {type(value).__name__} cannot be written as JSON.")


_scan = _json.make_scanner(_ScannerOptions)  # type: ignore[arg-type]
_write = _json.make_encoder(
    markers=None,
    default=_refuse,
    encoder=_json.encode_basestring,
    indent=None,
    key_separator=":",
    item_separator=",",
    sort_keys=False,
    skipkeys=False,
    allow_nan=True,
)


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
    return "".join(_write(value, 0)).encode(errors="replace") + b"\n"


def decode(line: bytes | None) -> Json | None:
    """Return the JSON object on a line, or None if the line holds anything else."""
    try:
        text = (line or b"").decode(errors="surrogatepass").removeprefix("\ufeff").strip(" \t\r\n")
        value, end = _scan(text, 0)
    # Until `json` is imported, the scanner of Python 3.11 raises SystemError in place of its ValueError.
    except (ValueError, RecursionError, StopIteration, SystemError):
        return None
    return value if isinstance(value, dict) and end == len(text) else None
