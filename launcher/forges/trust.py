"""Decides whose words may make an agent act. In a public repository, anyone can write anything."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass

import trio

from launcher.forges.remembered import Remembered

TRUSTED_SECONDS = 3600
UNTRUSTED_SECONDS = 24 * 3600
"""How long the forge's word on a person stands. A large repository has thousands of authors, and a rate limit."""


@dataclass(frozen=True)
class LabelEvent:
    """Someone gave an issue a label."""

    id: int
    label: str
    by: str


class Trust:
    """Whom one poll trusts."""

    def __init__(
        self, named: Iterable[str], ask_forge: Callable[[str], Awaitable[bool | None]], remembered: Remembered
    ) -> None:
        """`ask_forge` says whether a person may write to the repository, or None if the token may not ask."""
        self.in_doubt: set[str] = set()
        """The people of whom the forge would not say."""
        self._named = {name.removeprefix("@").lower() for name in named}
        self._ask_forge = ask_forge
        self._answers = remembered.may_write

    async def trusts(self, person: str) -> bool:
        if not person:  # The account was deleted.
            return False
        if person.lower() in self._named:
            return True
        answer, stands_until = self._answers.get(person, (None, float("-inf")))
        if trio.current_time() >= stands_until:
            answer = await self._ask_forge(person)
            seconds = UNTRUSTED_SECONDS if answer is False else TRUSTED_SECONDS
            self._answers[person] = answer, trio.current_time() + seconds
        if answer is None:
            self.in_doubt.add(person)
        return bool(answer)

    async def latest_trusted(self, labellings: Iterable[LabelEvent]) -> LabelEvent | None:
        for labelling in sorted(labellings, key=lambda each: each.id, reverse=True):
            if await self.trusts(labelling.by):
                return labelling
        return None
