"""Runs the supervisor's commands in the sandbox. Their pipes are made here, so no host descriptor gets inside."""

import os
import signal
import socket
from collections.abc import Mapping

from adapters.protocol.orders import Execute, Open, OpenSocket
from adapters.protocol.reports import CommandEnded, CommandStarted
from adapters.runner.children import Children, close_all
from adapters.runner.lifeline import Lifeline


class Commands:
    def __init__(self, children: Children, lifeline: Lifeline) -> None:
        self._children = children
        self._lifeline = lifeline
        self._pids: dict[int, int] = {}
        self._opened = 0
        """The number of the command that runs the harness's own terminal UI."""

    @property
    def has_open_harness(self) -> bool:
        return self._opened in self._pids

    def execute(self, order: Execute, environment: Mapping[str, str] = {}) -> None:
        def ended(status: int) -> None:
            self._ended(order.command, status)

        try:
            if order.terminal:
                pid, *descriptors = self._children.spawn_on_terminal(order.argv, environment, order.terminal, ended)
            else:
                pid, *descriptors = self._children.spawn(order.argv, environment, ended)
        except OSError as error:
            self._fail_as_a_shell_would(order, error)
            return
        self._pids[order.command] = pid
        self._hand_over(order, descriptors)

    def open_harness(self, order: Open) -> None:
        from adapters.runner.harness import prepare

        self._opened = order.command
        try:
            invocation = prepare(order.spec)
        except OSError as error:
            self._fail_as_a_shell_would(Execute(order.command, ["the harness"], order.terminal), error)
        else:
            self.execute(Execute(order.command, invocation.argv, order.terminal), invocation.environment)

    def stop_open_harness(self) -> None:
        if self._opened in self._pids:
            self._children.stop(self._pids[self._opened])

    def open_socket(self, order: OpenSocket) -> None:
        try:
            self._hand_over(order, [socket.socket(order.family).detach()])
        except OSError:  # The kernel may have no IPv6.
            self._hand_over(order, [])

    def kill(self, command: int) -> None:
        if command == self._opened:
            self.stop_open_harness()
        elif command in self._pids:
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
        close_all([stdin, stdout, stderr, *([feed, output] if order.terminal else [])])
        self._hand_over(order, [errors] if order.terminal else [feed, output, errors])
        self._ended(order.command, 127 if isinstance(error, FileNotFoundError) else 126)
