"""Commands that the host runs in the sandbox. Their pipes are made here, so none of the host's enters."""

import os
import signal
import socket

from adapters.orders import Execute, OpenSocket
from adapters.reports import CommandEnded, CommandStarted
from adapters.runner.children import Children, close_all
from adapters.runner.lifeline import Lifeline


class Commands:
    def __init__(self, children: Children, lifeline: Lifeline) -> None:
        self._children = children
        self._lifeline = lifeline
        self._pids: dict[int, int] = {}

    def execute(self, order: Execute) -> None:
        try:
            child = self._children.spawn(order.argv, {}, lambda status: self._ended(order.command, status))
        except OSError as error:
            self._fail_as_a_shell_would(order, error)
            return
        self._pids[order.command] = child.pid
        self._hand_over(order, [child.stdin, child.stdout, child.stderr])

    def open_socket(self, order: OpenSocket) -> None:
        try:
            self._hand_over(order, [socket.socket(order.family).detach()])
        except OSError:  # No IPv6.
            self._hand_over(order, [])

    def kill(self, command: int) -> None:
        if command in self._pids:
            self._children.signal(self._pids[command], signal.SIGKILL, group=True)

    def _hand_over(self, order: Execute | OpenSocket, pipes: list[int]) -> None:
        self._lifeline.report(CommandStarted(order.command, len(pipes)), pipes)
        close_all(pipes)

    def _ended(self, command: int, status: int) -> None:
        self._pids.pop(command, None)
        self._lifeline.report(CommandEnded(command, status))

    def _fail_as_a_shell_would(self, order: Execute, error: OSError) -> None:
        (stdin, feed), (output, stdout), (errors, stderr) = os.pipe(), os.pipe(), os.pipe()
        os.write(stderr, f"{order.argv[0][:1000]}: {error.strerror}\n".encode())
        close_all([stdin, stdout, stderr])
        self._hand_over(order, [feed, output, errors])
        self._ended(order.command, 127 if isinstance(error, FileNotFoundError) else 126)
