"""Parameters that several verbs take."""

from typing import Annotated

from msgspec import Meta

from launcher.config.hosts import parse_rules
from launcher.contract.refusal import Code, Refusal
from launcher.rpc.dispatch import Params

Id = Annotated[int, Meta(ge=0, le=(1 << 63) - 1)]
Key = Annotated[str, Meta(min_length=1, max_length=200)]
Dollars = Annotated[float, Meta(ge=0, le=1e9)]
AbsolutePath = Annotated[str, Meta(pattern=r"^/[^\x00]*$", max_length=4096)]


class OnThread(Params, frozen=True):
    thread: Annotated[str, Meta(description="The thread's name")]


class Page(OnThread, frozen=True):
    after: Id = 0


def checked_hosts(*entries: str) -> tuple[str, ...]:
    try:
        parse_rules(entries)
    except ValueError as error:
        raise Refusal(Code.INVALID_REQUEST, f"{error}.") from None
    return entries
