"""Lines of JSON over a Unix socket, with descriptors alongside."""

import array
import os
import select
import socket
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

import msgspec
import trio

from adapters.protocol.lines import LineSplitter
from adapters.protocol.reports import MAX_TEXT_BYTES

MAX_LINE_BYTES = 6 * MAX_TEXT_BYTES + (1 << 16)
"""There is room for the largest message with every byte written as an escape."""
_MAX_DESCRIPTORS = 128


class Channel:
    def __init__(self, connected: trio.socket.SocketType, *, takes_descriptors: bool = False) -> None:
        self._socket = connected
        self._ancillary = socket.CMSG_SPACE(4 * _MAX_DESCRIPTORS) if takes_descriptors else 0
        self._splitter = LineSplitter(MAX_LINE_BYTES)
        self._lines: deque[bytes | None] = deque()
        self._descriptors: deque[int] = deque()
        self._sending = trio.Lock()

    def close(self) -> None:
        self._socket.close()
        while self._descriptors:
            os.close(self._descriptors.pop())

    def hang_up(self) -> None:
        """Say no more, and go on listening."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    def peer_left(self) -> bool:
        """Whether it has closed its socket, and not only finished asking."""
        poll = select.poll()
        poll.register(self._socket.fileno(), select.POLLHUP)
        return bool(poll.poll(0))

    async def send(self, message: object, descriptors: Sequence[int] = ()) -> None:
        """A peer that has left is no error here: whoever reads learns of it."""
        whole = data = memoryview(msgspec.json.encode(message) + b"\n")
        rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", descriptors))] if descriptors else []
        async with self._sending:
            try:
                with suppress(OSError, trio.ClosedResourceError):
                    while data:
                        data = data[await self._socket.sendmsg([data], rights) :]
                        rights = []
            finally:
                if 0 < len(data) < len(whole):  # Nothing may follow half a line.
                    self.hang_up()

    async def receive(self) -> bytes | None:
        """The next line, or None for one past the limit. Raises `EOFError` after the last."""
        await trio.lowlevel.checkpoint()
        while not self._lines:
            try:
                data, ancillary, _, _ = await self._socket.recvmsg(1 << 17, self._ancillary)
            except ConnectionError:
                raise EOFError from None
            for _, _, numbers in ancillary:
                self._descriptors.extend(array.array("i", numbers))
            if not data:
                raise EOFError
            self._lines.extend(self._splitter.feed(data))
        return self._lines.popleft()

    def take_descriptors(self, count: int) -> list[int]:
        """The descriptors that came with the line last received. The caller closes them."""
        if len(self._descriptors) < count:
            raise EOFError
        return [self._descriptors.popleft() for _ in range(count)]
