"""The page of the JSON that commands and verbs give."""

import re
from collections.abc import Iterator
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

from launcher.contract import report, views
from reference.source import as_code, bases_of, notes_of, one_line, table

VIEWS = {name: kind for module in (views, report) for name, kind in vars(module).items() if is_typeddict(kind)}
_PLAIN: dict[object, str] = {str: "string", int: "integer", float: "number", bool: "boolean", NoneType: "null"}
_INTRODUCTION = """A key with `?` may be absent. Later releases only add keys, and values such as [states](states.md).
Times are ISO 8601 in UTC, with milliseconds. A refusal is `{"error": {"code", "message"}}`. In Python these are the
types of `launcher.client.views` and `launcher.contract.report`."""


def page() -> Iterator[str]:
    yield from ("# JSON", _INTRODUCTION)
    for name, view in sorted(VIEWS.items()):
        bases, notes = [VIEWS[base] for base in bases_of(view) if base in VIEWS], notes_of(view)
        yield f"## {name}"
        yield _for_json(one_line(view.__doc__))
        yield from (f"It has the keys of {linked(base.__name__)} too." for base in bases)
        inherited = {key for base in bases for key in base.__annotations__}
        keys = {key: kind for key, kind in get_type_hints(view).items() if key not in inherited}
        rows = (
            [f"`{key}?`" if key in view.__optional_keys__ else f"`{key}`", type_of(kind), _for_json(notes.get(key, ""))]
            for key, kind in keys.items()
        )
        yield table(["key", "type", "note"], rows)


def _for_json(note: str) -> str:
    return re.sub(r"\bNone\b", "`null`", note)


def linked(text: str) -> str:
    """Each name of a view becomes a link to it."""
    return re.sub(r"\b[A-Z]\w+", lambda name: _link(name[0]) if name[0] in VIEWS else name[0], text)


def _link(name: str) -> str:
    return f"[{name}](json.md#{name.lower()})"


def type_of(kind: Any) -> str:
    origin, inner = get_origin(kind), get_args(kind)
    if is_typeddict(kind):
        return _link(kind.__name__)
    if origin is Literal:
        return as_code(inner)
    if origin in (Union, UnionType):
        return " or ".join(dict.fromkeys(map(type_of, inner)))
    if origin is list:
        return f"list of {type_of(inner[0])}"
    return _PLAIN.get(kind, "object")
