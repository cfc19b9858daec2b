"""What a runner tells the supervisor. Each travels as a JSON-RPC notification named for its class."""

from typing import NamedTuple

MAX_TEXT_BYTES = 4 << 20
"""Of a message or an answer."""


class Ready(NamedTuple):
    """The answer to `Configure`. If the protocols match, it carries a listening socket for each port."""

    protocol: int
    """The version of the protocol that the runner speaks."""


class HarnessReady(NamedTuple):
    """The harness has started and answered its driver. It is sent once, and only if `Adapter.has_handshake`."""


class Text(NamedTuple):
    """A piece of what the agent is saying."""

    text: str


class ToolCall(NamedTuple):
    name: str
    summary: str


class Finished(NamedTuple):
    """The end of a turn, with its answer or with why it failed."""

    ok: bool
    text: str


class TurnStarted(NamedTuple):
    """The agent began a turn that nobody asked for, because a background task of its own ended."""


class TurnEnded(NamedTuple):
    """The end of such a turn."""

    text: str


class Compacted(NamedTuple):
    entry: str | None
    """Its id in the transcript, from a harness whose stdout runs ahead of its disk."""


class Transcript(NamedTuple):
    """The one that the harness now writes, and that the session should resume."""

    name: str


class Usage(NamedTuple):
    """Tokens since the last such report."""

    input: int
    output: int
    cache_read: int
    cache_write: int
    cost: float | None
    """In US dollars."""
    cost_is_total: bool
    """It covers the transcript's whole life, and not only these tokens."""
    context: int | None
    """Tokens that the conversation now takes."""
    window: int | None


class StateUnreadable(NamedTuple):
    """The turn's state could not be read, so the harness was not given the message."""

    code: str


class HarnessEnded(NamedTuple):
    status: int
    """Negative for a signal. bwrap's own status cannot tell SIGKILL from `exit 137`."""
    stderr: str


class CommandStarted(NamedTuple):
    """Carries the command's stdin, stdout and stderr, or its terminal."""

    command: int
    descriptors: int


class CommandEnded(NamedTuple):
    command: int
    status: int


HarnessReport = HarnessReady | Text | ToolCall | Finished | TurnStarted | TurnEnded | Compacted | Transcript | Usage
Report = HarnessReport | Ready | StateUnreadable | HarnessEnded | CommandStarted | CommandEnded
