"""Parameters that several verbs take."""

from typing import Annotated

from msgspec import Meta

from launcher.bus.rpc import Params

Id = Annotated[int, Meta(ge=0, le=(1 << 63) - 1)]
AbsolutePath = Annotated[str, Meta(pattern=r"^/[^\x00]*$", max_length=4096)]


class OnThread(Params, frozen=True):
    thread: Annotated[str, Meta(description="The thread's name")]


class Page(OnThread, frozen=True):
    after: Id = 0
