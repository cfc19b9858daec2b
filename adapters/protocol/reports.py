"""Reports are what a runner tells the supervisor. `adapters.protocol.wire` says how they travel."""

from typing import NamedTuple

MAX_TEXT_BYTES = 4 << 20
"""The largest size of a message or an answer."""
INPUT_CHARACTERS = 4000
OUTPUT_CHARACTERS = 2000


def start_of_input(text: str) -> str:
    """Return as much of a tool call's input as is kept."""
    return text if len(text) <= INPUT_CHARACTERS else f"{text[: INPUT_CHARACTERS - 5]}[...]"


def end_of_output(text: str) -> str:
    """Return as much of a tool call's output as is kept."""
    return text if len(text) <= OUTPUT_CHARACTERS else f"[...]{text[5 - OUTPUT_CHARACTERS :]}"


class Ready(NamedTuple):
    """The answer to `Configure`. If the protocols match, it carries a listening socket for each port."""

    protocol: int
    """The version of the protocol that the runner speaks."""


class HarnessReady(NamedTuple):
    """The harness has started and answered its driver. It is sent once, and only if `Adapter.has_handshake`."""


class Notice(NamedTuple):
    """Something that the harness turned out to lack, or warns of, which the person should know."""

    text: str
    is_loss: bool = False
    """Whether the agent goes on without something that it was meant to have, such as its memory."""


class ProtocolBroken(NamedTuple):
    """The conversation with the harness cannot go on, so the run has to end."""

    why: str


class Text(NamedTuple):
    """A piece of the passage that the agent is writing. A tool call ends the passage, and so does `TextEnded`."""

    text: str


class TextEnded(NamedTuple):
    """The passage is complete, if there is one. The next `Text` begins another."""


class TextWithdrawn(NamedTuple):
    """A passage that has not ended is void, because the model's reply broke off and it is beginning another."""


class ToolCall(NamedTuple):
    """The agent called a tool. The call is running until its `ToolEnded`, or until the turn ends."""

    name: str
    summary: str
    call: str = ""
    """The harness's id for the call. It is empty for `retry`, which is only for display and never ends."""
    input: str = ""
    """The start of its arguments, as JSON if the harness has them in that form."""


class ToolEnded(NamedTuple):
    """A call that `ToolCall` announced has ended."""

    call: str
    digest: str
    """A short hash of the tool's name, input and result. The same call with the same result gives the same hash."""
    failed: bool = False
    output: str = ""
    """The end of the text that the model was given as the result."""


class Finished(NamedTuple):
    """The end of a turn, with its answer or with why it failed."""

    ok: bool
    text: str
    truncated: bool = False
    """Whether the model's output limit cut the answer short. Then `ok` is false, and `text` is the partial answer."""


class Steered(NamedTuple):
    """The request that a `Steer` order brought has entered the conversation."""

    message: int


class TurnStarted(NamedTuple):
    """The agent began a turn that nobody asked for, because a background task of its own ended."""


class TurnEnded(NamedTuple):
    """The turn that `TurnStarted` announced has ended."""

    text: str


class Compacted(NamedTuple):
    """The harness compacted its conversation."""

    entry: str | None
    """The compaction's id, or its `period`. It is set unless the transcript is sure to have the compaction by now."""


class Transcript(NamedTuple):
    """Names the transcript that the harness is now writing, which the session should resume next time."""

    name: str


class Usage(NamedTuple):
    """The tokens used since the previous `Usage` report."""

    input: int
    output: int
    cache_read: int
    cache_write: int
    cost: float | None
    """The cost in US dollars, or None if it is unknown."""
    cost_is_total: bool
    """Whether `cost` covers the whole transcript, rather than only these tokens."""
    context: int | None
    """How many tokens the conversation now takes."""
    window: int | None
    """How many tokens the model's context window holds."""


class StateUnreadable(NamedTuple):
    """The turn's state could not be read, so the harness was not given the message."""

    code: str


class HarnessEnded(NamedTuple):
    """The harness process has exited, or could not be started."""

    status: int
    """The exit status, or minus the signal's number. bwrap's own status cannot tell SIGKILL from `exit 137`."""
    stderr: str


class CommandStarted(NamedTuple):
    """Carries the command's stdin, stdout and stderr, or its terminal."""

    command: int
    descriptors: int


class CommandEnded(NamedTuple):
    command: int
    status: int


HarnessReport = (
    HarnessReady
    | Notice
    | ProtocolBroken
    | Text
    | TextEnded
    | TextWithdrawn
    | ToolCall
    | ToolEnded
    | Steered
    | Finished
    | TurnStarted
    | TurnEnded
    | Compacted
    | Transcript
    | Usage
)
Report = HarnessReport | Ready | StateUnreadable | HarnessEnded | CommandStarted | CommandEnded
