"""What has to wait for a key in the config that Mosaic does not know.

A misspelt key under a project or a sandbox was meant to ask for something, often a limit or a review. To go on
without it would do just what the person wanted to prevent.
"""

import difflib
from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum

import msgspec

from launcher.config.settings import Land, Limits, Project, Sandbox

_COMMENTS = ("//", "#", "$comment", "_comment", "comment")
"""JSON has no comments, so people write them as keys that begin like this."""
_ANY_PROJECT = "NAME"
_BELONGS_UNDER = {
    field.encode_name: place
    for section, place in (
        (Land, ("projects", _ANY_PROJECT, "land")),
        (Project, ("projects", _ANY_PROJECT)),
        (Limits, ("sandbox", "limits")),
        (Sandbox, ("sandbox",)),
    )
    for field in msgspec.structs.fields(section)
}
"""Where a key belongs that someone has put at the top of the config."""


class Part(Enum):
    """A part of a project's work. The value says what becomes of it."""

    SANDBOX = "No sandbox starts"
    LAND = "Nothing lands"
    TRACKER = "The tracker is not read"


@dataclass(frozen=True)
class UnknownKey:
    given: tuple[str, ...]
    meant: tuple[str, ...]
    """The nearest key that is right."""
    is_near: bool

    @staticmethod
    def found(section: tuple[str, ...], name: str, known: Collection[str]) -> "UnknownKey":
        name = name[:100]
        if not section and name in _BELONGS_UNDER:
            return UnknownKey((name,), (*_BELONGS_UNDER[name], name), is_near=True)
        (nearest,) = difflib.get_close_matches(name, known, n=1, cutoff=0)
        is_near = bool(difflib.get_close_matches(name, known, cutoff=0.75))
        return UnknownKey((*section, name), (*section, nearest), is_near)

    def __str__(self) -> str:
        return f"The config key {'.'.join(self.given)} is unknown. Did you mean {'.'.join(self.meant)}?"

    def may_govern(self, project: str, part: Part) -> bool:
        if self.given[-1].lower().startswith(_COMMENTS):
            return False
        match self.given:
            case ("projects", name, _, *_) if name != project:
                return False
            case ("projects", _, _):  # It may have been meant for any of the project's keys.
                return True
            case (_,) if not self.is_near:
                return False
        return part in self._parts_of_meant()

    def _parts_of_meant(self) -> Collection[Part]:
        match self.meant:
            case ("projects", _, "land" | "forge", *_):
                return [Part.LAND]
            case ("projects", _, "tracker", *_):
                return [Part.TRACKER]
            case ("projects",):
                return list(Part)
            case ("sandbox", *_) | ("projects", *_):  # A landing's check runs in a sandbox too.
                return [Part.SANDBOX, Part.LAND]
        return []
