"""Takes the effect out of text that somebody else has written."""

import re

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
_OPEN_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*|\][^\x07\x1b\n]*\x1b?|[ -/]*)\Z")
_LONGEST_ESCAPE = 2000
_ACTIVE = re.compile(
    r"@(?=\w)|[#!](?=\d)|\bgh-(?=\d)|/(?:issues|pulls?)/(?=\d)|<!(?=--)"
    r"|\[(?=(?:skip|no|ci|actions)[ _-]\w+\])|\bNO_(?=CI\b)|\bskip-(?=checks:)",
    re.IGNORECASE,
)


def without_escapes(text: str) -> str:
    """Drops a terminal's escape sequences, and the control characters that are no white space."""
    return _CONTROL.sub("", _ESCAPE.sub("", text))


def split_off_open_escape(text: str) -> tuple[str, str]:
    """For text that comes in pieces: the second part is the beginning of a sequence that the next piece may end."""
    found = _OPEN_ESCAPE.search(text, max(0, len(text) - _LONGEST_ESCAPE))
    return (text[: found.start()], found[0]) if found else (text, "")


def inert_on_a_forge(text: str) -> str:
    """A zero-width space breaks each mention, each reference to an issue, and each order to skip CI."""
    return _ACTIVE.sub(lambda found: found[0] + "\u200b", without_escapes(text))


def one_line(text: str, most: int = 200) -> str:
    """A name or a message from a sandbox, fit to be stored and to stand in a sentence."""
    words = " ".join(without_escapes(text[: 10 * most]).split()).encode(errors="replace").decode()
    return words if len(words) <= most else f"{words[: most - 1]}…"


def quoted(text: str) -> str:
    """Each line of a log or of an agent's words is marked, so that none can pass for Mosaic's own."""
    return "\n".join(f"> {line}" for line in text.splitlines())
