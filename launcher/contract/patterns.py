"""Says in a person's words what msgspec expected of a value. A pattern that text must match brings its own words."""

import re

from msgspec import Meta

_WORDS: dict[str, str] = {}
_TYPES = {
    "str": "text",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a list",
    "object": "an object",
    "bytes": "text in base64",
}
_BOUNDS = {"<=": "at most", ">=": "at least", "<": "less than", ">": "more than"}
_BOUNDED = re.compile(r"`(\w+)`( of length)? ([<>]=?) ([-+.\de]*\d)")


def matching(pattern: str, words: str, max_length: int | None = None) -> Meta:
    _WORDS[pattern] = words
    return Meta(pattern=pattern, max_length=max_length)


def in_words(error: Exception) -> str:
    message = str(error)
    for pattern, words in _WORDS.items():
        message = message.replace(f"`str` matching regex {pattern!r}", words)
    if message.startswith("Expected "):
        expected, at, place = message.partition(" - at `$")
        message = re.sub(r"`([\w |]+)`", _types, _BOUNDED.sub(_bounded, expected)) + at + place
    return re.sub(r" - at `\$\.?(.*)`$", r" for \1", message)


def about_parameters(error: Exception) -> str:
    """A whole sentence that begins with the parameter, if the error names one."""
    problem, _, place = str(error).partition(" - at `$.")
    words = re.sub(
        r"Object missing required field `(.*)`", r"The parameter \1 is missing", in_words(ValueError(problem))
    )
    words = re.sub(r"Object contains unknown field `(.*)`", r"There is no parameter \1", words)
    if place and words.startswith("Expected "):
        return (
            f"The value of {place.rstrip('`')} has to be {words.removeprefix('Expected ').replace(', got', ', not')}."
        )
    return f"{words} in {place.rstrip('`')}." if place else f"{words}."


def _types(found: re.Match[str]) -> str:
    names = found[1].split(" | ")
    return " or ".join(_TYPES.get(name, name) for name in names if name != "null") or "null"


def _bounded(found: re.Match[str]) -> str:
    kind, is_length, bound, number = found.groups()
    amount = f"{_BOUNDS[bound]} {int(number) if number.isdigit() else float(number):,}".removesuffix(".0")
    unit = (" character" if kind == "str" else " item") + ("" if number == "1" else "s")
    return f"{_TYPES.get(kind, kind)} of {amount}{unit if is_length else ''}"
