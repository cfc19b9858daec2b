"""Reads a patch that git made. It may have been cut anywhere."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_HEADER = re.compile(
    r"^(new file mode|deleted file mode|old mode|new mode|rename from|rename to|Binary files|index) (.*)", re.MULTILINE
)
_MODES = {"100644": "plain file", "100755": "executable", "120000": "symlink", "160000": "submodule"}
_PICTURES = {code: 0x2400 + code for code in range(32)} | {0x7F: 0x2421}
"""Unicode has a visible sign for each control character."""
_PICTURES_BUT_TAB = _PICTURES | {9: 9}

Kind = Literal["same", "added", "removed", "remark"]


@dataclass(frozen=True)
class Line:
    kind: Kind
    """A remark is git's own: the head of a hunk, or that a newline is missing."""
    text: str
    old: int | None = None
    new: int | None = None


@dataclass(frozen=True)
class File:
    path: str
    status: Literal["added", "deleted", "renamed", "changed"]
    facts: list[str]
    """What the lines do not show, such as a former name or a new mode."""
    body: list[str]
    added: int
    removed: int

    def lines(self, start: int, stop: int) -> Iterator[Line]:
        old = new = 0
        for index, raw in enumerate(self.body[:stop]):
            sign = raw[:1]
            if sign == "@" and (hunk := _HUNK.match(raw)):
                old, new = int(hunk[1]) - 1, int(hunk[2]) - 1
            old += sign in ("-", " ")
            new += sign in ("+", " ")
            if index < start:
                continue
            text = raw[1:].translate(_PICTURES_BUT_TAB)
            match sign:
                case "+":
                    yield Line("added", text, new=new)
                case "-":
                    yield Line("removed", text, old=old)
                case " ":
                    yield Line("same", text, old, new)
                case _:
                    yield Line("remark", sign + text)


def files_of(patch: str) -> list[File]:
    """Each line of a file's content has a sign before it, so none can pass for the start of another file."""
    return [_file(text) for text in ("\n" + patch.removesuffix("\n")).split("\ndiff --git ")[1:]]


def _file(text: str) -> File:
    head, mark, rest = text.partition("\n@@")
    names, _, head = head.partition("\n")
    header = dict(_HEADER.findall(head))
    # Unless it is a rename, the line has the same name twice. That tells where a name with spaces ends.
    path = _name(header["rename to"]) if "rename to" in header else _name(names[: len(names) // 2])[2:]
    body = (mark[1:] + rest).split("\n") if mark else []
    counts = rest.count("\n+"), rest.count("\n-")
    facts = list(_facts(header, bool(body)))
    if "new file mode" in header:
        return File(path, "added", facts, body, *counts)
    if "deleted file mode" in header:
        return File(path, "deleted", facts, body, *counts)
    return File(path, "renamed" if "rename to" in header else "changed", facts, body, *counts)


def _facts(header: dict[str, str], has_lines: bool) -> Iterator[str]:
    if "rename from" in header:
        yield f"from {_name(header['rename from'])}"
    if "new mode" in header:
        yield " → ".join(_MODES.get(header[key], header[key]) for key in ("old mode", "new mode") if key in header)
    whole = header.get("new file mode") or header.get("deleted file mode")
    if (mode := whole or header.get("index", "").partition(" ")[2]) not in ("", "100644"):
        yield _MODES.get(mode, mode)
    if "Binary files" in header:
        yield "binary, not shown"
    elif whole and not has_lines:
        yield "empty"


def _name(written: str) -> str:
    """git puts an odd name in quotes, with C's escapes for its bytes."""
    if len(written) > 1 and written[0] == written[-1] == '"':
        raw = codecs.decode(written[1:-1].encode(), "unicode_escape", "replace").encode("latin-1", "replace")
        written = raw.decode(errors="backslashreplace")
    return written.translate(_PICTURES)
