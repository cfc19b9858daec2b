"""Relays bytes and window sizes between this terminal and one in a sandbox, which never gets this terminal itself."""

import fcntl
import os
import signal
import sys
import termios
import threading
import tty
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from launcher.cli.output import notes
from launcher.cli.terminal.pipes import drain, exit_status, write_all
from launcher.client import Client, Listener, views

# Turns off what a killed full-screen program may have left on: the alternate screen, a hidden cursor, mouse and
# focus reports, bracketed paste, extended keys and colours.
_RESET = b"\x1b7\x1b[?1049l\x1b8\x1b[?25h\x1b[?1000;1002;1003;1004;1006;2004l\x1b[<u\x1b[>4;0m\x1b[0m"


def on_a_terminal() -> bool:
    return os.isatty(0) and os.isatty(1)


def run_on_terminal(client: Client, call: Callable[[Listener, views.Terminal], views.ExitStatus]) -> int:
    columns, rows = os.get_terminal_size(1)
    terminal: views.Terminal = {"rows": rows, "columns": columns, "term": os.environ.get("TERM", "xterm")}
    with ExitStack() as joined:

        def listen(method: str, params: dict[str, str]) -> None:
            if method == "started":
                joined.enter_context(_joined(client.connection.descriptors.pop()))
            else:
                notes(method, params)

        return exit_status(call(listen, terminal))


@contextmanager
def _joined(master: int) -> Iterator[None]:
    def resize(*_: object) -> None:
        with suppress(OSError):
            fcntl.ioctl(master, termios.TIOCSWINSZ, fcntl.ioctl(1, termios.TIOCGWINSZ, bytes(8)))

    def type_in() -> None:
        with suppress(OSError):
            while keys := os.read(0, 4096):
                write_all(master, keys)

    ended, end = os.pipe()
    shown = threading.Thread(target=drain, args=(os.dup(master), partial(write_all, 1), ended), daemon=True)
    settings = termios.tcgetattr(0)
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    signal.signal(signal.SIGWINCH, resize)
    try:
        tty.setraw(0, termios.TCSADRAIN)
        resize()
        threading.Thread(target=type_in, daemon=True).start()
        shown.start()
        yield
    finally:
        os.close(end)
        shown.join(2)
        with suppress(OSError, termios.error):  # The terminal may be gone.
            write_all(1, _RESET)
            termios.tcsetattr(0, termios.TCSADRAIN, settings)
