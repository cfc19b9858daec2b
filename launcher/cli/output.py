"""Prints the commands' output. Control characters are escaped, so an agent's text cannot drive the terminal."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterable, Sequence

from launcher.client.display.escapes import BIDI_ESCAPES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TextIO


_CONTROLS = {
    **{code: f"\\x{code:02x}" for code in (*range(0x20), *range(0x7F, 0xA0)) if chr(code) not in "\n\t"},
    **BIDI_ESCAPES,
}

BOLD, DIM, RED, GREEN, YELLOW, CYAN = "1", "2", "31", "32", "33", "36"


def inert(text: str) -> str:
    """Replaces control characters with visible escapes, so that the text is safe to print."""
    return text.replace("\r\n", "\n").translate(_CONTROLS)


def write(text: str, stream: TextIO | None = None, style: str | None = None) -> None:
    stream = stream or sys.stdout
    text = inert(text)
    if style and stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb":
        text = f"\x1b[{style}m{text}\x1b[0m"
    stream.buffer.write(text.encode(stream.encoding, "backslashreplace"))
    stream.flush()


def say(text: str, style: str | None = None) -> None:
    write(text if text.endswith("\n") else f"{text}\n", style=style)


def note(text: str) -> None:
    write(f"mosaic: {text}\n", sys.stderr)


def notes(method: str, params: dict[str, str]) -> None:
    """A listener that shows the supervisor's notes, and the output of a set-up."""
    if method == "note":
        note(params["text"])
    elif method == "progress":
        write(params["text"].replace("\r", "\n"), sys.stderr, DIM)


def print_json(value: object) -> None:
    print(json.dumps(value))


def show(as_json: bool, value: object, text: str) -> None:
    if as_json:
        print_json(value)
    else:
        say(text)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints aligned columns under a header on a terminal, and tab-separated rows without a header in a pipe."""
    cells = [[inert(" ".join(str("-" if cell is None else cell).split())) for cell in row] for row in rows]
    if not sys.stdout.isatty():
        write("".join("\t".join(row) + "\n" for row in cells))
        return
    widths = [max(map(len, column)) for column in zip(header, *cells, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in (header, *cells)]
    write(lines[0], style=BOLD)
    write("".join(lines[1:]))
