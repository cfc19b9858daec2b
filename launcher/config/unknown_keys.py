"""What has to wait for a key in the config that Mosaic does not know.

A misspelt key under a project or a sandbox was meant to ask for something, often a limit or a review. To go on
without it would do just what the person wanted to prevent.
"""

from dataclasses import dataclass
from enum import Enum

_COMMENTS = ("//", "#", "$comment", "_comment", "comment")
"""JSON has no comments, so people write them as keys that begin like this."""


class Part(Enum):
    """A part of a project's work. The value says what becomes of it."""

    SANDBOX = "No sandbox starts"
    LAND = "Nothing lands"
    TRACKER = "The tracker is not read"


@dataclass(frozen=True)
class UnknownKey:
    section: tuple[str, ...]
    name: str
    nearest: str

    def __str__(self) -> str:
        given, meant = (".".join([*self.section, name]) for name in (self.name[:100], self.nearest))
        return f"The config key {given} is unknown. Did you mean {meant}?"

    def may_govern(self, project: str, part: Part) -> bool:
        if self.name.lower().startswith(_COMMENTS):
            return False
        match self.section:
            case ("projects", name, *_) if name != project:
                return False
            case ("projects", _):
                return True
            case ("projects", _, "land"):
                return part is Part.LAND
            case ("projects", _, "tracker"):
                return part is Part.TRACKER
            case ("sandbox", *_) | ("projects", *_):  # A landing's check runs in a sandbox too.
                return part is not Part.TRACKER
        return False
