"""The runner's entry point. It protects itself, obeys orders until the lifeline or the harness ends, and exits.

Its arguments are the lifeline's descriptor and any others to hold, such as the workspace lock's.
When pid 1 exits, the kernel kills whatever is left in the sandbox.
"""

import os
import resource
import signal
import socket
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

import prctl

from adapters.protocol.lines import Json
from adapters.protocol.orders import (
    Compact,
    Configure,
    Execute,
    HarnessSpec,
    Interrupt,
    Kill,
    Open,
    OpenSocket,
    Order,
    Steer,
    Turn,
)
from adapters.protocol.reports import Finished, HarnessEnded, Ready, StateUnreadable
from adapters.protocol.wire import PROTOCOL_VERSION
from adapters.runner.children import Children, close_all
from adapters.runner.commands import Commands
from adapters.runner.lifeline import Lifeline
from adapters.runner.loop import Loop
from adapters.runner.tools import ToolRelay

if TYPE_CHECKING:
    from adapters.runner.harness import Harness


class Runner:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._loop = Loop()
        self._lifeline = Lifeline(descriptor)
        self._children = Children(self._loop)
        self._commands = Commands(self._children, self._lifeline)
        self._tools = ToolRelay(self._loop, self._lifeline)
        self._harness: Harness | None = None
        self._awaiting_state: Turn | None = None
        self._early_steers: list[Steer] = []
        """Those that came while the turn was waiting for its state. They follow its prompt."""
        self._stopping = False

    def run(self) -> None:
        self._loop.readers[self._descriptor] = self._listen
        while self._commands.has_open_harness or (self._harness.running if self._harness else not self._stopping):
            self._loop.step()

    def _listen(self) -> None:
        if not self._lifeline.receive(self._obey):
            del self._loop.readers[self._descriptor]
            self._stop()

    def _stop(self) -> None:
        if self._harness and not self._stopping:
            self._harness.stop()
        self._commands.stop_open_harness()
        self._stopping = True

    def _obey(self, order: Order) -> None:
        match order:
            case Configure():
                self._configure(order)
            case HarnessSpec():
                self._start_harness(order)
            case Turn():
                self._awaiting_state, self._early_steers = order, []
                self._lifeline.call("state", {}, lambda response: self._begin_turn(order, response))
            case Steer() if self._awaiting_state:
                self._early_steers.append(order)
            case Steer() if self._harness:
                self._harness.steer(order)
            case Interrupt() if self._awaiting_state:
                self._awaiting_state = None
                self._lifeline.report(Finished(False, "interrupted"))
            case Interrupt() if self._harness:
                self._harness.interrupt()
            case Compact() if self._harness:
                self._harness.perform(self._harness.driver.compact())
            case Execute():
                self._commands.execute(order)
            case Open() if self._harness:
                self._harness.stop_then(lambda: self._open(order))
            case Open():
                self._open(order)
            case OpenSocket():
                self._commands.open_socket(order)
            case Kill(command):
                self._commands.kill(command)

    def _configure(self, order: Configure) -> None:
        os.chdir(order.cwd)
        os.environ.update(order.environment, PWD=order.cwd)
        listeners = [socket.create_server(("127.0.0.1", port)).detach() for port in order.ports]
        for kind, limit in order.rlimits:
            with suppress(ValueError):  # The hard limit is already lower.
                resource.setrlimit(kind, (limit, limit))
        resource.setrlimit(resource.RLIMIT_NOFILE, (order.open_files, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
        self._lifeline.report(Ready(PROTOCOL_VERSION), listeners)
        close_all(listeners)

    def _start_harness(self, spec: HarnessSpec) -> None:
        from adapters.runner.harness import Harness

        try:
            self._harness = Harness(self._loop, self._children, spec, self._lifeline.report)
        except OSError as error:
            self._lifeline.report(HarnessEnded(127, f"could not start it: {error}"))
            self._stop()

    def _open(self, order: Open) -> None:
        self._harness = None
        if not self._stopping:
            self._commands.open_harness(order)

    def _begin_turn(self, turn: Turn, response: Json) -> None:
        if turn is not self._awaiting_state or not self._harness:
            return
        self._awaiting_state = None
        if "result" in response:
            self._harness.prompt(response["result"], turn)
            for steer in self._early_steers:
                self._obey(steer)
            return
        code = response["error"]["data"]["code"]
        self._lifeline.report(StateUnreadable(code))
        if code == "unauthenticated":  # The supervisor no longer knows this run.
            self._stop()


def main() -> None:
    """Run until the run is over. After a crash, print the traceback to stderr and exit with status 1.

    The supervisor keeps that stderr. No child inherits it, so an agent cannot write there.
    """
    status = 1
    try:
        _harden()
        Runner(int(sys.argv[1])).run()
        status = 0
    except BaseException as error:
        sys.excepthook(type(error), error, error.__traceback__)
        sys.stderr.flush()
    finally:
        os._exit(status)  # Python's own clean-up would only delay the end of the sandbox.


def _harden() -> None:
    # Everything in the sandbox shares our uid. If we were dumpable, a child could take our descriptors.
    prctl.set_dumpable(False)
    prctl.set_no_new_privs(True)
    prctl.set_name("mosaic-runner")
    # Pid 1 receives only the signals that it handles. Remove Python's handler, or an agent's SIGINT would end us.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with suppress(OSError):  # The listing's own descriptor is gone by now.
            os.set_inheritable(descriptor, False)
