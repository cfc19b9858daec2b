"""What the gateway asks of the run whose model requests it passes on, and what it tells that run."""

from collections.abc import Collection
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from typing import Protocol

from launcher.config.models import Model
from launcher.gateway.models.errors import Trouble
from launcher.gateway.models.usage import Tokens


class Sender(Protocol):
    @property
    def model(self) -> Model: ...

    @property
    def key(self) -> str | None: ...

    async def renew_key(self, rejected: str | None) -> bool:
        """The provider has refused this key. Returns whether `key` is now worth another try."""

    def was_refused(self, server_tool: str) -> None:
        """A request has asked for a tool of the provider's that the config does not list."""

    def check_may_spend(self, model: Model) -> None:
        """Raises `Rejection` if the thread may send no more, or nothing to this model."""

    def within_budget(self, most: Tokens, model: Model) -> AbstractAsyncContextManager[None]:
        """This lies around each try. It waits while the requests in flight may use up what is left of the budget."""

    def in_flight(self) -> AbstractContextManager[None]:
        """This lies around a request, from its arrival to the record of its cost."""

    def called(self, call: str) -> None:
        """The model has called a tool, and gave the call this id."""

    def has_results_of(self, calls: Collection[str]) -> None:
        """A request has arrived that holds the results of these calls."""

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

    def charge(self, tokens: Tokens, asked: Model, answered_by: str | None = None) -> None: ...

    def answered(self, whole: bool, trouble: Trouble | None) -> None:
        """An answer that had begun has ended: `whole`, or by `trouble`, or because the harness left."""
