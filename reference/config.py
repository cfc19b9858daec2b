"""The page of the config's keys."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec

from launcher.config import settings
from launcher.config.hosts import PRESETS
from reference.source import as_code, details_of, notes_of, one_line, table

_SECTIONS: dict[str, type[settings.Section]] = {
    "providers.NAME": settings.Provider,
    "harnesses.NAME": settings.Harness,
    "sandbox": settings.Sandbox,
    "roles.NAME": settings.Role,
    "projects.NAME": settings.Project,
}
_PLAIN: dict[object, str] = {str: "text", int: "whole number", float: "number", bool: "true or false", Path: "path"}


@dataclass(frozen=True)
class Key:
    name: str
    takes: str
    default: str
    note: str


def page() -> Iterator[str]:
    yield from (
        "# Config",
        details_of(settings),
        "A command is a list of words, or where text is allowed a line for `sh`.",
    )
    yield _table(settings.Config)
    for name, section in _SECTIONS.items():
        yield from (f"## {name.partition('.')[0]}", one_line(section.__doc__), f"These keys stand under `{name}`.")
        yield _table(section)
    yield "## Presets for hosts"
    yield table(["preset", "allows"], ([f"`{name}`", as_code(hosts)] for name, hosts in PRESETS.items()))
    yield (
        "Go's proxy redirects some modules to `storage.googleapis.com`. `@go` leaves that out, because it serves every "
        "bucket, so an agent could upload to anyone's."
    )


def _table(section: type[settings.Section]) -> str:
    rows = ([f"`{key.name}`", key.takes, key.default, key.note] for key in keys_of(section))
    return table(["key", "takes", "default", "meaning"], rows)


def all_keys() -> list[Key]:
    return [*keys_of(settings.Config), *(key for section in _SECTIONS.values() for key in keys_of(section))]


def keys_of(section: type[settings.Section], prefix: str = "") -> Iterator[Key]:
    """A key that holds a section stands for that section's keys, unless those have a table of their own."""
    sections = [each for each in reversed(section.__mro__) if _is_a_section(each)]
    notes = {name: note for each in sections for name, note in notes_of(each).items()}
    for field in msgspec.structs.fields(section):
        name = prefix + field.encode_name
        inner = next((kind for kind in (field.type, *get_args(field.type)) if _is_a_section(kind)), None)
        if not inner:
            yield Key(name, _takes(field.type), _default(field), notes.get(field.name, ""))
        elif inner not in _SECTIONS.values():
            yield from keys_of(inner, f"{name}.ID." if get_origin(field.type) is dict else f"{name}.")


def _is_a_section(kind: Any) -> bool:
    return isinstance(kind, type) and not get_origin(kind) and issubclass(kind, settings.Section)


def _default(field: msgspec.structs.FieldInfo) -> str:
    if field.required:
        return "required"
    return "" if field.default in (None, msgspec.NODEFAULT) else f"`{json.dumps(field.default)}`"


def _takes(kind: Any) -> str:
    origin, inner = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return _takes(inner[0])
    if origin is Literal:
        return as_code(inner)
    if origin in (Union, UnionType):
        return " or ".join(_takes(each) for each in inner if each is not NoneType)
    return {list: "list", dict: "object"}.get(origin) or _PLAIN.get(kind, "path")
