"""Orders are what the supervisor tells a runner. `adapters.protocol.wire` says how they travel.

There is no order to stop. The runner stops when its socket to the supervisor closes, so a deliberate stop and a dead
supervisor look the same to it.
"""

from collections.abc import Mapping
from typing import NamedTuple

from adapters.protocol.lines import Json
from adapters.protocol.wire import PROTOCOL_VERSION

STOP_SECONDS = 5.0
"""How long a harness has between SIGTERM and SIGKILL."""


class Configure(NamedTuple):
    """Set up the sandbox. This is the first order, and the runner answers it with `Ready`."""

    cwd: str
    environment: dict[str, str]
    ports: list[int]
    """The runner listens on these ports of the sandbox's loopback, and hands the sockets to the supervisor."""
    rlimits: list[tuple[int, int]]
    """Each resource's number and its limit."""
    open_files: int
    """The soft limit on open files. It is the one that the supervisor had before it raised its own."""
    protocol: int = PROTOCOL_VERSION
    """The version of the protocol that the supervisor speaks."""


class HarnessSpec(NamedTuple):
    """Start the harness."""

    adapter: str
    command: list[str]
    prompt: str
    """This text is added to the harness's own system prompt."""
    transcript: str
    """The session's active transcript, as a UUID or a name that the adapter reported."""
    provider: str
    model: str
    """The provider's id for the model. This, `provider` and `api` are empty when the thread has no model."""
    api: str
    model_limits: Json
    """Those of the model's `contextWindow`, `maxTokens`, `images` and `reasoning` that the config gives."""
    settings: Json
    tools: list[Json]
    has_skills: bool
    mcp_servers: Json
    server_tools: list[str]
    """The provider's own tools that the gateway lets through, such as `web_search`. The harness offers no others."""
    subscription_token: str = ""
    """The harness itself must hold this. It is empty with an API key."""
    interactive: bool = False
    provider_host: str = ""
    """The host name in the provider's real address, from which a harness may tell the provider's quirks."""
    trusts_repository: bool = False
    """Whether the repository's settings that run programs or change the model apply."""
    version: str = ""
    """The harness's version, if it is known."""
    effort: str = ""
    """One of the adapter's `efforts`. It is empty when the harness should use its own default."""
    environment: Mapping[str, str] = {}
    """The `env` of the harness's entry, with its placeholders still in it."""
    start_seconds: float = 120
    """How long the harness may take over its handshake."""


class Turn(NamedTuple):
    """Give the harness a message. The runner answers with `Finished` or `StateUnreadable`."""

    message: int
    sender: str
    sent: str
    kind: str
    text: str
    note: str | None = None
    """What the session before this one wrote for it."""
    images: Mapping[str, str] = {}
    """The media type of each image that goes with it, by its path."""


class Steer(NamedTuple):
    """Add a request to the turn under way. Unless `Steered` comes before the turn's end, the model never gets it."""

    message: int
    sender: str
    sent: str
    text: str
    images: Mapping[str, str] = {}


class Interrupt(NamedTuple):
    """Ask the harness to give up its current turn."""


class Compact(NamedTuple):
    """Ask the harness to compact its conversation. The runner answers with `Finished`, as for a turn."""


class Execute(NamedTuple):
    """Run a command in the sandbox. The runner answers with `CommandStarted` and then `CommandEnded`."""

    command: int
    argv: list[str]
    terminal: Json | None
    """If set, the command runs on a terminal with these `rows`, `columns` and `term`. Otherwise it gets pipes."""


class Open(NamedTuple):
    """Stop the harness, and run its own terminal UI as a command."""

    command: int
    spec: HarnessSpec
    terminal: Json


class OpenSocket(NamedTuple):
    """Make a TCP socket in the sandbox's network. `CommandStarted` carries it, or carries nothing on failure."""

    command: int
    family: int


class Kill(NamedTuple):
    """End a command that `Execute` or `Open` started."""

    command: int


Order = Configure | HarnessSpec | Turn | Steer | Interrupt | Compact | Execute | Open | OpenSocket | Kill
