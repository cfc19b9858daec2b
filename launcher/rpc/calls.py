"""One call of a verb, as its handler sees it."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import msgspec

from launcher.contract.refusal import Code, Unauthenticated
from launcher.rpc.access import Action, Caller
from launcher.rpc.channel import Channel
from launcher.rpc.wire import Request


class _Named(msgspec.Struct):
    """The parameters by which a tool can name its target."""

    thread: str | None = None
    name: str | None = None
    ref: str | None = None


class Call:
    def __init__(self, caller: Caller, channel: Channel, request: Request) -> None:
        self.caller = caller
        self.channel = channel
        self.request = request
        self.afterwards: list[Callable[[], None]] = []
        """These are done once the response is on its way, so that the caller does not wait for them."""
        self._audited = False

    @property
    def is_of_a_tool(self) -> bool:
        """Its result then goes into a model's context, whoever has made the call."""
        return self.request.method.startswith("tool.")

    async def notify(self, method: str, descriptors: Sequence[int] = (), /, **params: object) -> None:
        await self.channel.send({"jsonrpc": "2.0", "method": method, "params": params}, descriptors)

    async def note(self, text: str) -> None:
        """Tell a person something on the way to the result."""
        if not self.caller.agent:
            await self.notify("note", text=text)

    def authenticate(self) -> None:
        if self.caller.who is None or (self.caller.agent and self.caller.agent.is_ending()):
            raise Unauthenticated("This supervisor serves only its own user, and runs that are up.")

    def confirm(self) -> None:
        """A tool calls this inside the transaction of its change.

        It refuses if the agent was stopped while the call was waiting. Otherwise it writes the audit event, which
        is then on disk exactly if the change is.
        """
        self.authenticate()
        self.audit()

    def audit(self, code: str | None = None) -> None:
        """Record an agent's call as refused with `code`, or else as allowed. A call is allowed only once."""
        if self.caller.agent and (code or not self._audited):
            self._audited = True
            self.caller.agent.audit(Action(self.request.method.removeprefix("tool.")[:80], self._target(), code))

    def audit_if_unfinished(self) -> None:
        """Record that the agent's run ended before this call of a tool had changed anything."""
        if not self._audited and self.is_of_a_tool:
            self.audit(Code.CANCELLED)

    def _target(self) -> str | None:
        with suppress(ValueError, RecursionError):
            named = msgspec.json.decode(self.request.params, type=_Named)
            return (named.thread or named.name or named.ref or "")[:80] or None
        return None
