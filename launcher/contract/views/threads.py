"""Views of a thread and of its sessions."""

from typing import Literal, TypedDict

from launcher.contract.views.instance import Landing
from launcher.contract.views.messages import Cost, Usage

ThreadState = Literal["queued", "starting", "idle", "busy", "asleep", "stopped", "failed"]


class Compactions(TypedDict):
    count: int | None
    known: bool
    reason: str | None
    at: str | None


class Context(TypedDict):
    tokens: int
    window: int | None


class Waiting(TypedDict):
    provider: str
    since: str
    until: str
    """When the provider's limit resets, or else the time of the next try."""


class Question(TypedDict):
    id: int
    at: str
    message: int
    """The message that stays open until the question is answered."""
    text: str
    options: list[str]


NeedKind = Literal[
    "question",
    "host",
    "server-tool",
    "budget",
    "failed",
    "stalled",
    "approval",
    "blocked-landing",
    "failed-landing",
    "disk",
    "cut-off",
    "failed-turn",
    "loop",
    "disk-writer",
    "tracker",
    "config",
    "alarm",
    "reverted",
    "files-behind",
    "red-branch",
    "gave-up",
    "task",
    "work",
    "pull-request",
]


class Need(TypedDict):
    kind: NeedKind
    project: str
    thread: str | None
    """None if the need is the project's as a whole."""
    at: str
    text: str
    """What follows the thread's name in a sentence, or else the project's."""
    command: str
    """The command that settles it. The person fills in a word in capitals."""
    question: int | None
    host: str | None
    """The host or the provider's tool that was denied, as `mosaic deny` takes it."""
    commit: str | None
    """The commit that waits for approval, or at which the branch is red."""
    task: str | None
    """The task that is held, or that is to mend the branch."""
    url: str | None
    """That of the pull request."""


class Terminal(TypedDict):
    rows: int
    columns: int
    term: str


class Origin(TypedDict):
    thread: str
    turn: int
    """The last of that thread's turns whose work the fork has, or 0."""
    removed: bool


class Thread(TypedDict):
    name: str
    uid: str
    """It tells the thread from any other that has had its name."""
    forkedFrom: Origin | None
    project: str
    role: str
    owner: str
    harness: str
    model: str | None
    effort: str | None
    workspace: str
    source: str | None
    task: str | None
    allowHosts: list[str]
    session: str
    pid: int | None
    state: ThreadState
    why: str | None
    """What it waits for, or why it failed."""
    waiting: Waiting | None
    questions: list[Question]
    needs: list[Need]
    landing: Landing | None
    """The thread's latest landing."""
    turnStarted: str | None
    doing: str | None
    """The tool call that its agent is in."""
    usage: Usage | None
    context: Context | None
    key: str | None
    budget: float | None
    spent: float
    """The dollars that this thread and the threads that it launched are known to have spent."""
    teamCost: Cost
    """The same, and how exact that is."""
    countedWith: str | None
    """An earlier thread whose `teamCost` holds this one's too: its PM, the coder that it reviews, or its origin."""
    unread: int
    """How many of its answers and failures no person has seen."""
    queue: int
    compactions: Compactions


class Session(TypedDict):
    id: str
    at: str
    name: str
    predecessor: str | None
    default: bool
    retired: bool
    usage: Usage | None
    store: str
    compactions: Compactions
    note: str | None
    """What it wrote for its successor, if it handed off."""


class Event(TypedDict):
    """Each kind adds keys of its own."""

    id: int
    at: str
    kind: str
    run: int | None


class ExitStatus(TypedDict):
    code: int | None
    signal: int | None


class Undone(TypedDict):
    turn: int
    """The last turn that the thread now has behind it, or 0."""
    saved: int
    """The number under which the state before the undo was saved."""
    session: Session
    warnings: list[str]
