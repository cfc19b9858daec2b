"""Views of what was said and done in a thread: its messages, turns and tool calls."""

from typing import Literal, NotRequired, TypedDict


class Usage(TypedDict):
    input: int
    output: int
    cacheRead: int
    cacheWrite: int
    cost: float | None
    partial: NotRequired[bool]
    """True if some of the tokens have no price, so that `cost` is only a lower bound."""
    estimated: NotRequired[bool]
    """True if the figures hold an estimate, such as that for an answer which broke off."""


class Cost(TypedDict):
    usd: float | None
    """Unless it is known, this is a lower bound above zero or None. So 0 is always exact."""
    known: bool
    estimated: NotRequired[bool]
    """True if `usd` holds an estimate."""


class Accepted(TypedDict):
    message: int
    note: NotRequired[str]
    """Why a request that was sent with `now` only went to the front of the queue."""


class Result(TypedDict):
    message: int
    ok: bool
    outcome: str
    """One of a turn's outcomes. Later releases may add more."""
    text: str
    """The answer, or else `The turn failed: ` and why."""
    usage: Usage | None


class Turn(TypedDict):
    turn: int
    kind: str
    message: int | None
    began: str
    ended: str | None
    outcome: str | None
    usage: Usage | None


LogRow = TypedDict(
    "LogRow",
    {
        "id": int,
        "at": str,
        "from": str,  # A thread's name, `human` or `(mosaic)`.
        "to": str,
        "class": Literal["REQUEST", "RESULT"],
        "replyTo": int | None,  # None in a request, and in what was said outside one, such as a question.
        "ok": bool,
        "outcome": str | None,
        "usage": Usage | None,
        "text": str,
        "byAgent": bool,  # Its text is an agent's own words, and so is likely to be Markdown.
        "dropped": bool,  # It is the result of a request that was taken off the queue before any turn heard it.
    },
)


ToolCall = TypedDict(
    "ToolCall",
    {
        "id": int,
        "at": str,
        "class": Literal["TOOL"],
        "turn": int,
        "message": int | None,
        "name": str,
        "summary": str,
        "input": str,  # The start of its arguments, as JSON text. `[...]` marks a cut.
        "state": Literal["running", "ok", "failed", "unfinished"],  # It is `unfinished` if its turn ended first.
        "ended": str | None,
        "output": str | None,  # The end of the result, as the model was given it.
    },
)


Passage = TypedDict(
    "Passage",
    {
        "id": int,
        "at": str,
        "class": Literal["TEXT"],
        "turn": int,
        "message": int | None,
        "state": Literal["running", "ok"],
        "text": str,
    },
)
"""What an agent wrote in a turn, other than its answer."""

Step = ToolCall | Passage


class PassageExcerpt(TypedDict):
    id: int
    """Ids give the order of a thread's passages and calls."""
    step: int
    text: str
    characters: int
    callsBefore: int
    failedCallsBefore: int


class Excerpt(LogRow):
    """A message whose `text` may be only its start."""

    characters: int
    """The length of the whole text."""
    unseen: bool
    """Whether it is in the inbox."""
    waits: bool
    """Whether it waits in the thread's queue."""
    hasAsked: bool
    """Whether it waits for the answer to a question that its turn has asked."""


class TurnWithCalls(Turn):
    calls: int
    failedCalls: int
    lastCalls: list[ToolCall]
    passages: int
    lastPassages: list[PassageExcerpt]
    checkpoint: bool
    """Whether the state at its start is kept, which its diff and its undo need."""
    undone: bool


class TurnCalls(TypedDict):
    calls: list[Step]
    total: int


class Notice(TypedDict):
    id: int
    at: str
    text: str


class Conversation(TypedDict):
    messages: list[Excerpt]
    turns: list[TurnWithCalls]
    """The turns that began between the first of these messages and the end of the page."""
    queued: list[Excerpt]
    """The first of the messages that have had no turn yet. They are not among `messages`."""
    moreQueued: bool
    earlier: int | None
    """The `before` of the page before this one, if there is one."""
    notices: list[Notice]
    """What the harness has lacked or warned of in that time, if that is not among the messages."""
    remembered: list[Excerpt]
    """On the first page of a fork: the last of the messages that its memory began with."""
    moreRemembered: bool
