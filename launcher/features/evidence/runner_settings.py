"""Parts the test runner's settings from the rest, in the files that also hold a project's dependencies. No I/O."""

import json
import re
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import tomli_w

Document = dict[str, Any]


@dataclass(frozen=True)
class _Format:
    load: Callable[[str], Document]
    dump: Callable[[Document], str]
    keys: Sequence[tuple[str, ...]]
    """Where the runner's settings stand."""


def _sections(text: str) -> Document:
    return {
        part.partition("]")[0]: f"{part.rstrip()}\n" for part in re.split(r"^(?=\[)", text, flags=re.MULTILINE) if part
    }


_INI = _Format(_sections, lambda sections: "".join(sections.values()), [("[pytest",), ("[tool:pytest",)])
_FORMATS = {
    "pyproject.toml": _Format(
        tomllib.loads, tomli_w.dumps, [("tool", "pytest"), ("project", "entry-points", "pytest11")]
    ),
    "package.json": _Format(
        lambda text: json.loads(text or "{}"),
        json.dumps,
        [("jest",), ("mocha",), ("ava",), ("scripts", "pretest"), ("scripts", "test"), ("scripts", "posttest")],
    ),
    "setup.cfg": _INI,
    "tox.ini": _INI,
}


def is_shared(path: str) -> bool:
    return path.rpartition("/")[2] in _FORMATS


def with_settings_of(path: str, rest: bytes, settings: bytes) -> bytes:
    """The file with the runner's settings from one version, and all else from the other.

    Where one version already is that, it is returned itself. So is `settings`, if either cannot be read.
    """
    form = _FORMATS[path.rpartition("/")[2]]
    try:
        mixed, unmixed, giver = (form.load(each.decode("utf-8-sig")) for each in (rest, rest, settings))
        for key in form.keys:
            _copy(giver, mixed, key)
        return rest if mixed == unmixed else settings if mixed == giver else form.dump(mixed).encode()
    except (ValueError, RecursionError, AttributeError, TypeError):  # The last two are for a value in a table's place.
        return settings


def _copy(giver: Document, taker: Document, key: tuple[str, ...]) -> None:
    first, rest = key[0], key[1:]
    if rest:
        was_there = first in taker
        _copy(giver.get(first, {}), taker.setdefault(first, {}), rest)
        if not taker[first] and not (was_there and first in giver):
            del taker[first]
    elif first in giver:
        taker[first] = giver[first]
    else:
        taker.pop(first, None)
