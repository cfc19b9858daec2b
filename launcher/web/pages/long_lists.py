"""Cuts a long list into pages."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

PAGE_SIZE = 100

Item = TypeVar("Item")


@dataclass(frozen=True)
class Paged(Generic[Item]):
    shown: Sequence[Item]
    number: int
    last: int


def paged(items: Sequence[Item], wanted: int | None) -> Paged[Item]:
    """A page beyond the end gives the last one, because a list may shrink while it is being read."""
    last = max(1, -(-len(items) // PAGE_SIZE))
    number = min(wanted or 1, last)
    return Paged(items[(number - 1) * PAGE_SIZE : number * PAGE_SIZE], number, last)
