"""What the gateway asks of the run whose model requests it passes on, and what it tells that run."""

from contextlib import AbstractContextManager
from typing import Protocol

from launcher.gateway.troubles import Trouble
from launcher.gateway.usage import Tokens


class Sender(Protocol):
    @property
    def key(self) -> str | None: ...

    async def renew_key(self, rejected: str | None) -> bool:
        """The provider has refused this key. Returns whether `key` is now worth another try."""

    def check_may_spend(self) -> None:
        """Raises `Rejection` if the thread may send no more."""

    def in_flight(self) -> AbstractContextManager[None]:
        """This lies around a request, from its arrival to the record of its cost."""

    def called(self, call: str) -> None:
        """The model has called a tool, and gave the call this id."""

    def sends(self, body: bytes) -> None:
        """A request has arrived with this body, which may hold the results of such calls."""

    async def park_if_wanted(self) -> None:
        """A request has arrived. This never returns if the turn is parked here, for a restart."""

    def held(self) -> AbstractContextManager[None]:
        """This lies around each time in which a request waits to be sent."""

    def lost(self, seconds: float) -> None:
        """So long was spent on a try that failed, which counts as waiting."""

    def can_outwait(self, trouble: Trouble) -> bool:
        """Whether the trouble may pass before the provider's `waitSeconds` are over."""

    def waits(self, trouble: Trouble, until: float) -> None:
        """A request is still held by trouble. Raises `Rejection` once it has waited as long as it may."""

    def gives_up(self, trouble: Trouble) -> None:
        """The provider's error is passed on to the harness, because waiting will not help."""

    def answering(self, provider_is_back: bool) -> None: ...

    def answered(self, tokens: Tokens | None, cost: float | None, whole: bool, trouble: Trouble | None) -> None:
        """An answer that had begun has ended: `whole`, or by `trouble`, or because the harness left."""
