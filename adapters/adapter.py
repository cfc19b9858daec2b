"""What an adapter supplies: how to start its harness, how to talk to it, and how it writes transcripts."""

import json
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, Protocol

from adapters.lines import Json
from adapters.orders import HarnessSpec
from adapters.reports import HarnessReport, ToolCall

ANTHROPIC_MESSAGES = "anthropic-messages"
OPENAI_COMPLETIONS = "openai-completions"
OPENAI_RESPONSES = "openai-responses"


class Invocation(NamedTuple):
    argv: list[str]
    environment: Mapping[str, str] = {}
    files: Mapping[str, str] = {}
    """Path to content. Written afresh by the runner, so that the host never writes where an agent can."""
    links: Mapping[str, str] = {}
    reports: tuple[HarnessReport, ...] = ()
    """What is known before the harness has said anything."""


Step = HarnessReport | Json
"""Something to tell the supervisor, or a line to write to the harness."""


class Driver(Protocol):
    """One harness process's side of the conversation. Does no I/O."""

    def start(self, spec: HarnessSpec) -> Iterable[Step]:
        """Begin the conversation. This is called first, and the other methods may follow before the harness answers."""

    def prompt(self, request: str) -> Iterable[Step]: ...

    def compact(self) -> Iterable[Step]: ...

    def interrupt(self) -> Iterable[Step]: ...

    def receive(self, event: Json) -> Iterable[Step]: ...


class TranscriptFormat(NamedTuple):
    """All that the compaction scanner knows of a harness."""

    folder: str
    """In the store."""
    depth: int
    """How many folders lie between that one and a transcript."""
    header: str | None
    """The `type` that the first line must have."""
    compaction: Mapping[str, str | bool]
    """The top-level fields that make a line a completed compaction."""
    entry: str
    """The field that, with `timestamp`, identifies it."""
    recognises: Callable[[Json], bool]
    """Whether a line marks a file, found outside a store, as one of these."""
    trusts: Callable[[object], bool] | None = None
    """For a format that is internal to its harness: whether a line's `version` is one known to follow it."""
    prunes: bool = False
    """Whether the harness, run without Mosaic's settings, deletes history."""


class Adapter(NamedTuple):
    invoke: Callable[[HarnessSpec], Invocation]
    """Called inside the sandbox."""
    driver: Callable[[], Driver]
    transcripts: TranscriptFormat | None = None
    apis: tuple[str, ...] = ()
    """The model APIs that it speaks. With none it needs no model, and may be given any."""
    package: str | None = None
    """Its name on npm."""
    tested: tuple[str, ...] = ()
    has_mcp: Callable[[str], bool] = lambda version: False
    has_handshake: bool = False
    """Whether the driver reports `HarnessReady` once the harness has answered the lines of `Driver.start`."""
    has_terminal_ui: bool = False
    takes_subscription: bool = False
    oldest_node: tuple[int, int] = (0, 0)
    external: bool = True
    """Whether a program has to be installed for it."""


def tool_call(name: str, arguments: Json) -> ToolCall:
    """A call as one line: the argument that people know it by, or else all of them."""
    telling = (arguments[key] for key in ("command", "file_path", "path", "pattern") if key in arguments)
    subject = next(telling, None) or json.dumps(arguments, ensure_ascii=False)
    return ToolCall(name[:100], " ".join(str(subject)[:400].split())[:200])


def merged(base: Json, overrides: Json) -> Json:
    """`overrides` laid over `base`, object by object."""
    result = dict(base)
    for key, value in overrides.items():
        both_objects = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if both_objects else value
    return result
