"""What an adapter supplies: how to start its harness, how to talk to it, and how it writes transcripts."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

from adapters.protocol.lines import Json
from adapters.protocol.orders import HarnessSpec
from adapters.protocol.reports import HarnessReport

ANTHROPIC_MESSAGES = "anthropic-messages"
OPENAI_COMPLETIONS = "openai-completions"
OPENAI_RESPONSES = "openai-responses"


class Invocation(NamedTuple):
    """How to start a harness, and what to prepare for it first."""

    argv: list[str]
    environment: Mapping[str, str] = {}
    files: Mapping[str, str] = {}
    """Each file's content by its path. The runner writes them, so the host never writes where an agent can."""
    links: Mapping[str, str] = {}
    """Each symlink's destination by its path."""
    reports: tuple[HarnessReport, ...] = ()
    """Reports to send as soon as the harness starts, before it has printed anything."""


class Image(NamedTuple):
    media_type: str
    base64: str


Step = HarnessReport | Json
"""A step is either a report for the supervisor or a JSON line for the harness's stdin."""


class Driver(Protocol):
    """Translates between Mosaic and one harness process. It does no I/O: each method returns steps for the runner."""

    def start(self, spec: HarnessSpec) -> Iterable[Step]:
        """Begin the conversation. This is called first, and the other methods may follow before the harness answers."""

    def prompt(self, request: str, images: Sequence[Image] = ()) -> Iterable[Step]: ...

    def steer(self, message: int, request: str, images: Sequence[Image] = ()) -> Iterable[Step]:
        """Add a request to the turn. Either `Steered` comes before the turn's `Finished`, or the request is dropped."""

    def compact(self) -> Iterable[Step]: ...

    def interrupt(self) -> Iterable[Step]: ...

    def receive(self, event: Json) -> Iterable[Step]: ...


class MendRules(NamedTuple):
    """What Mosaic has to know to mend a transcript that a full disk has torn."""

    line_start: bytes
    """How an entry of the conversation begins. By this, one that is glued to a torn line is found."""
    parent: str = "parent"
    """The field in which an entry names the one before it, if entries do."""
    aside: str | None = None
    """The field that is true in entries outside the main conversation."""
    needs_parent: Callable[[Json], bool] = lambda entry: False
    """Whether an entry has to be dropped if the one before it is lost."""
    header: Callable[[str, str], Json] | None = None
    """Given the working directory and the transcript's name, makes a first line in place of a lost one."""
    needs_header: bool = False
    """Whether the harness refuses to resume a file that lacks that line, an empty file too."""


class Heading(NamedTuple):
    """What the first line of a transcript says about the rest."""

    is_known: bool
    """Whether the format is one that Mosaic counts exactly."""
    cwd: object = None
    is_subagents: bool = False
    base: tuple[str, int] | None = None
    """The id of the file that holds the earlier part of the conversation, and how many of its bytes do."""
    key: Callable[[Json], tuple[object, object] | None] | None = None
    """Gives a compaction's id and time, where they are not top-level fields. None means that it may be a copy."""


class TranscriptFormat(NamedTuple):
    """Describes a harness's transcripts to the compaction scanner."""

    harness: str
    """The harness's name as people know it."""
    folder: str
    """The folder in the session's store that holds the transcripts."""
    depth: int
    """How many folders lie between `folder` and a transcript."""
    header: str | None
    """The `type` that the first line must have."""
    compaction: Mapping[str, str | bool]
    """The top-level fields that make a line a completed compaction."""
    entry: str
    """The field that identifies an entry, together with `timestamp`."""
    recognises: Callable[[Json], bool]
    """Given a line of a file outside any store, tells whether the file is a transcript in this format."""
    trusts: Callable[[object], bool] | None = None
    """Tells whether a line's `version` is known to follow this format. Only undocumented formats need it."""
    versioned: tuple[str, ...] = ()
    """The `type`s of line that always have a `version`, if `trusts` is set. A compaction always has one."""
    heading: Callable[[Json], Heading | None] | None = None
    """Reads a transcript's first line. It gives None if that line is no header, of this or of another version."""
    written_by: Callable[[str], bool] = lambda version: True
    """Whether a release of the harness writes this format. It is needed if appended lines name no version."""
    file_name: re.Pattern[str] | None = None
    """Matches the transcripts of every release, which may lie less deep than `depth` or not be plain JSON lines."""
    names: Callable[[str], tuple[str, str]] = lambda stem: (stem, stem)
    """Given a file's name without `.jsonl`, gives the name to resume it by, and the file's own id.

    Where several files have one name, the harness goes on in the one whose id sorts last.
    """
    prunes: bool = False
    """Whether the harness, run without Mosaic's settings, deletes history."""
    mending: MendRules | None = None


class SettingPlaces(NamedTuple):
    """Where a harness finds its settings outside Mosaic. The first four lie in the home, the rest in a repository."""

    instructions: tuple[str, ...] = ()
    skills: tuple[str, ...] = ()
    mcp_servers: str = ""
    """A file that `read_mcp_servers` can read."""
    never_passed_on: tuple[str, ...] = ()
    need_trust: tuple[str, ...] = ()
    """What can run programs or change the model, and so applies only in a trusted repository."""
    uncommitted: tuple[str, ...] = ()
    """What people keep out of git, so that a clone lacks it."""
    repository_mcp_servers: str = ""
    """A file that `read_mcp_servers` can read."""


class Adapter(NamedTuple):
    invoke: Callable[[HarnessSpec], Invocation]
    """The runner calls this inside the sandbox."""
    driver: Callable[[], Driver]
    transcripts: TranscriptFormat | None = None
    title: str = ""
    """The harness's name as its makers write it, for messages and the docs."""
    apis: tuple[str, ...] = ()
    """The model APIs that the harness speaks. If there are none, it needs no model but may be given any."""
    usual_model: str | None = None
    """Its model, as PROVIDER/ID, when no default model speaks one of its APIs."""
    efforts: tuple[str, ...] = ()
    """The levels of reasoning effort that the harness knows, lowest first."""
    package: str | None = None
    """The harness's package name on npm."""
    manifest: str | None = None
    """A JSON file with the `version`. It marks the folder above `bin` as one that the native program needs whole."""
    tested: tuple[str, ...] = ()
    """The versions of the harness that Mosaic's tests run."""
    has_mcp: Callable[[str], bool] = lambda version: False
    has_handshake: bool = False
    """Whether the driver reports `HarnessReady` once the harness has answered the lines of `Driver.start`.

    If that takes longer than `HarnessSpec.start_seconds`, the run ends.
    """
    is_strict: bool = False
    """Whether a line that is not JSON ends the run. Otherwise it is passed over, as a wrapper's banner would be."""
    repeats_interrupt: bool = False
    """Whether the runner repeats an interrupt until the turn ends. One may come too early, and find nothing to stop."""
    takes_placeholders: bool = False
    """Whether the harness's entry may have an `env`, and placeholders such as `{{gateway}}`."""
    memory_folder: str | None = None
    """A folder in the session's store, for a memory that Mosaic cannot read."""
    can_continue: bool = False
    """Whether the transcript keeps a prompt and its finished tool calls, so that "go on" works after a restart."""
    reports_every_call: bool = True
    """Whether each tool call is reported before it runs. If not, the gateway follows the calls in the Responses API."""
    can_steer: bool = False
    can_compact: bool = False
    has_terminal_ui: bool = False
    takes_subscription: bool = False
    oldest_node: tuple[int, int] = (0, 0)
    external: bool = True
    """Whether the harness is a separate program that the user must install."""
    headers: tuple[str, ...] = ()
    """How the names of its own headers begin, in lower case. The gateway passes these on to the provider."""
    places: SettingPlaces = SettingPlaces()
    limitation: Callable[[str], str | None] = lambda version: None
    """Says what a person should know that this version cannot do under Mosaic."""


def period(began: str, ended: str) -> str:
    """Name a compaction in `Compacted` by two timestamps that its own lies between."""
    return f"{began}/{ended}"


def merged(base: Json, overrides: Json) -> Json:
    """Return `base` with `overrides` applied. Nested objects are merged, and any other value is replaced."""
    result = dict(base)
    for key, value in overrides.items():
        both_objects = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if both_objects else value
    return result
