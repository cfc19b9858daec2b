"""What the supervisor tells a runner. Each travels as a JSON-RPC notification named for its class.

There is no order to stop: the end of the lifeline is that order, whether it is meant or the supervisor died.
"""

from typing import NamedTuple

from adapters.lines import Json
from adapters.protocol import PROTOCOL_VERSION

STOP_SECONDS = 5.0
"""How long a harness has between SIGTERM and SIGKILL."""


class Configure(NamedTuple):
    """The first order. Answered by `Ready`."""

    cwd: str
    environment: dict[str, str]
    ports: list[int]
    """Listened on at the sandbox's loopback, for the supervisor to accept."""
    rlimits: list[tuple[int, int]]
    """Each resource's number and its limit."""
    open_files: int
    """The soft limit that the supervisor had before it raised its own."""
    protocol: int = PROTOCOL_VERSION
    """The version of the protocol that the supervisor speaks."""


class HarnessSpec(NamedTuple):
    """Start the harness."""

    adapter: str
    command: list[str]
    prompt: str
    """Added to the harness's own system prompt."""
    transcript: str
    """The session's active transcript, as a UUID or a name that the adapter reported."""
    provider: str
    model: str
    """The provider's id for it. Empty, like `provider` and `api`, when the thread has no model."""
    api: str
    model_limits: Json
    settings: Json
    tools: list[Json]
    has_skills: bool
    mcp_servers: Json
    subscription: Json
    """A `token` that the harness itself must hold, and the `url` that it goes to. Empty with a key."""
    interactive: bool = False


class Turn(NamedTuple):
    message: int
    sender: str
    sent: str
    kind: str
    text: str


class Interrupt(NamedTuple):
    pass


class Compact(NamedTuple):
    """Answered by `Finished`, like a turn."""


class Execute(NamedTuple):
    """Answered by `CommandStarted` and then `CommandEnded`."""

    command: int
    argv: list[str]
    terminal: Json | None
    """Its `rows`, `columns` and `term`, to run it on a terminal in place of pipes."""


class Open(NamedTuple):
    """Stop the harness, and run its own terminal UI as a command."""

    command: int
    spec: HarnessSpec
    terminal: Json


class OpenSocket(NamedTuple):
    """Answered by `CommandStarted`, with a TCP socket that belongs to the sandbox's network, or with none."""

    command: int
    family: int


class Kill(NamedTuple):
    command: int


Order = Configure | HarnessSpec | Turn | Interrupt | Compact | Execute | Open | OpenSocket | Kill
