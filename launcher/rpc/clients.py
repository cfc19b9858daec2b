"""The connections to the host socket and their calls, as far as a restart has to know them."""

from collections.abc import Iterator
from contextlib import contextmanager

import trio

from launcher.rpc.channel import Channel
from launcher.rpc.dispatch import AtRestart, Dispatcher
from launcher.rpc.wire import Request


class Clients:
    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self.accepting = trio.CancelScope()
        """Once this is cancelled no call begins, and new connections wait in the socket's backlog."""
        self.puts_off_slow_calls = False
        self._calls: dict[Channel, list[Request]] = {}

    @contextmanager
    def connected(self, channel: Channel) -> Iterator[list[Request]]:
        """The caller keeps the connection's calls that are under way in the list."""
        try:
            yield self._calls.setdefault(channel, [])
        finally:
            del self._calls[channel]

    async def may_begin(self, channel: Channel, request: Request) -> bool:
        """Waits while the call is put off. It never begins if its caller leaves, or is to ask the next supervisor."""
        if self.puts_off_slow_calls and self._at_restart(request) in (AtRestart.PUT_OFF, AtRestart.PUT_OFF_OR_REPEAT):
            text = "The supervisor is about to restart. This goes on afterwards."
            await channel.send({"jsonrpc": "2.0", "method": "warning", "params": {"text": text}})
            while self.puts_off_slow_calls:  # noqa: ASYNC110
                await trio.sleep(0.05)
            if channel.peer_left():
                return False
        return not self.accepting.cancel_called

    def at_work(self) -> list[str]:
        """The verbs of the calls that a restart should let finish."""
        calls = (call for calls in self._calls.values() for call in calls)
        return sorted({call.method for call in calls if self._at_restart(call) is not AtRestart.REPEAT})

    async def tell_of_restart(self, channel: Channel) -> None:
        """A call that is not among those `begun` has done nothing or is safe to repeat. The client makes it again."""
        calls = (call for call in self._calls.get(channel, ()) if not self._may_repeat(call))
        begun = [call.id for call in calls if isinstance(call.id, int | float | str)]
        await channel.send({"jsonrpc": "2.0", "method": "restarting", "params": {"begun": begun}})

    async def tell_all_of_restart(self) -> None:
        with trio.move_on_after(2):  # A client may have stopped reading.
            async with trio.open_nursery() as nursery:
                for channel in self._calls:
                    nursery.start_soon(self.tell_of_restart, channel)

    def _at_restart(self, request: Request) -> AtRestart:
        return found.at_restart if (found := self._dispatcher.find(request.method)) else AtRestart.FINISH

    def _may_repeat(self, request: Request) -> bool:
        return bool((found := self._dispatcher.find(request.method)) and found.may_repeat(request))
