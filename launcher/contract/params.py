"""The types of parameter that several verbs and tools share."""

from typing import Annotated

from msgspec import Meta, Struct

from launcher.contract.patterns import matching

Word = Annotated[str, matching(r"^[^\x00]*$", "text without a NUL character")]
"""Text that can be one argument of a program."""
Command = Annotated[list[Word], Meta(min_length=1)]
Id = Annotated[int, Meta(ge=0, le=(1 << 63) - 1)]
Key = Annotated[str, Meta(min_length=1, max_length=200)]
Dollars = Annotated[float, Meta(ge=0, le=1e9)]
CommitId = Annotated[str, matching(r"^[0-9a-f]{7,64}\Z", "a commit's id of 7 to 64 lower-case hex digits")]
AbsolutePath = Annotated[str, matching(r"^/[^\x00]*$", "an absolute path", max_length=4096)]


class Params(Struct, forbid_unknown_fields=True, rename="camel", frozen=True):
    """The base of every verb's parameters. A verb that takes none uses this class itself."""


class OnThread(Params, frozen=True):
    thread: Annotated[str, Meta(description="The thread's name")]


class OnMessage(Params, frozen=True):
    message: Id


class Page(OnThread, frozen=True):
    after: Id = 0
