"""The JSON that the supervisor answers with. Keys are only ever added."""

from typing import Any, Literal, NotRequired, TypedDict

ThreadState = Literal["queued", "starting", "idle", "busy", "asleep", "stopped", "failed"]


class Compactions(TypedDict):
    count: int | None
    known: bool
    reason: str | None
    at: str | None


class Usage(TypedDict):
    input: int
    output: int
    cacheRead: int
    cacheWrite: int
    cost: float | None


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
    "budget",
    "failed",
    "stalled",
    "approval",
    "blocked-landing",
    "failed-landing",
    "disk",
    "cut-off",
]


class Need(TypedDict):
    kind: NeedKind
    thread: str
    at: str
    text: str
    """What follows the thread's name in a sentence."""
    command: str
    """The command that settles it. The person fills in a word in capitals."""
    question: int | None
    host: str | None
    commit: str | None
    """The one that waits for approval."""


class Commit(TypedDict):
    id: str
    subject: str


class Landing(TypedDict):
    id: int
    project: str
    thread: str
    task: str | None
    branch: str
    state: str
    """One of `launcher.records.landings.Stage`. Later releases may add more."""
    why: str | None
    commit: str
    """The thread's commit that is to land."""
    attempts: int
    checked: bool | None
    """Whether the check passed on the merged result. None if none was run."""
    approvedBy: str | None
    commits: list[Commit]
    """What it has put on the branch, oldest first. Empty until it has landed."""
    at: str
    since: str
    """When it came into its state."""


class Terminal(TypedDict):
    rows: int
    columns: int
    term: str


class Thread(TypedDict):
    name: str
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
    """Its latest."""
    turnStarted: str | None
    doing: str | None
    """The tool call that its agent is in."""
    usage: Usage | None
    context: Context | None
    key: str | None
    budget: float | None
    spent: float
    """The dollars spent by this thread and by the threads that it launched."""
    unread: int
    """How many of its answers and failures no person has seen."""
    queue: int
    compactions: Compactions


class Accepted(TypedDict):
    message: int
    note: NotRequired[str]
    """Why a request that was sent with `now` only went to the front of the queue."""


class Result(TypedDict):
    message: int
    ok: bool
    outcome: str
    """One of `launcher.contract.outcomes.Outcome`. Later releases may add more."""
    text: str
    usage: Usage | None


class Turn(TypedDict):
    turn: int
    kind: str
    message: int | None
    began: str
    ended: str | None
    outcome: str | None
    usage: Usage | None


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


LogRow = TypedDict(
    "LogRow",
    {
        "id": int,
        "at": str,
        "from": str,
        "to": str,
        "class": Literal["REQUEST", "RESULT"],
        "replyTo": int | None,
        "ok": bool,
        "outcome": str | None,
        "usage": Usage | None,
        "text": str,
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
        "input": str,
        "state": Literal["running", "ok", "failed", "unfinished"],
        "ended": str | None,
        "output": str | None,
    },
)


class Excerpt(LogRow):
    """A message whose `text` may be only its start."""

    characters: int
    """The length of the whole text."""
    unseen: bool
    """Whether it is in the inbox."""
    waits: bool
    """Whether it waits in the thread's queue."""


class TurnWithCalls(Turn):
    calls: int
    failedCalls: int
    lastCalls: list[ToolCall]
    checkpoint: bool
    """Whether the state at its start is kept, which its diff and its undo need."""
    undone: bool


class TurnCalls(TypedDict):
    calls: list[ToolCall]
    total: int


class Conversation(TypedDict):
    messages: list[Excerpt]
    turns: list[TurnWithCalls]
    """Those that began in the time of these messages."""
    queued: list[Excerpt]
    """The first of the messages that have had no turn yet. They are not among `messages`."""
    moreQueued: bool
    earlier: int | None
    """The `before` of the page before this one, if there is one."""


class Event(TypedDict):
    """Each kind adds keys of its own."""

    id: int
    at: str
    kind: str
    run: int | None


class ExitStatus(TypedDict):
    code: int | None
    signal: int | None


class Supervisor(TypedDict):
    pid: int
    version: str
    config: str
    dataRoot: str
    warnings: list[str]
    maxRunning: int
    tasks: int
    descriptors: int
    replaced: bool
    """Whether its package was installed again, or removed, since it started."""


class Leaving(TypedDict):
    previous: str | None
    """The version of the supervisor that was replaced, or None if none was running."""
    cutOff: list[str]
    """The threads whose turns were under way when it let go."""


class Restarted(Leaving):
    restarted: bool
    version: str
    pid: int


class UnwrittenAnswer(TypedDict):
    thread: str
    message: int | None
    text: str


class Shutdown(Supervisor):
    unwritten: list[UnwrittenAnswer]
    """The answers that a full disk had no room for. They are nowhere else."""


class Check(TypedDict):
    name: str
    status: Literal["ok", "warn", "fail"]
    detail: str
    fix: str | None


class Proposal(TypedDict):
    project: str
    config: str
    entry: dict[str, Any]
    """The project's whole entry in the config: what is there already, with what is proposed."""
    changes: bool
    written: bool
    notes: list[str]


class LaunchSwitch(TypedDict):
    state: Literal["allowed", "revoked"]
    at: str | None
    event: int | None


class Project(TypedDict):
    name: str
    repo: str | None
    check: str | None
    launch: LaunchSwitch


class Overview(TypedDict):
    cursor: int
    """For `event.follow`."""
    projects: list[Project]
    harnesses: list[str]
    roles: list[str]
    needs: int


class OpenTask(TypedDict):
    task_ref: str
    title: str
    after: list[str]
    """The tasks that it still waits for."""


class OpenTasks(TypedDict):
    open: list[OpenTask]
    total: int
    cap: int


class State(TypedDict):
    launch: LaunchSwitch
    tasks: OpenTasks


class Task(TypedDict):
    task_ref: str
    title: str
    state: Literal["open", "closed", "deleted"]
    body: str
    origin: str
    url: str | None
    after: list[str]
    waitsFor: list[str]
    """Those of `after` that are not done yet."""
    added: str | None
    done: str | None
    """When it was closed or deleted, or its work landed. A tracker's task may be done and still open."""


class EndedTask(Task):
    freed: list[str]
    """The tasks that waited only for this one."""


class Diff(TypedDict):
    base: str | None
    tip: str | None
    commits: list[str]
    diff: str
    uncommitted: list[str]
    uncommittedDiff: str
    elsewhere: list[str]
    """Work in the clone that is in neither diff."""
    cut: bool


class Undone(TypedDict):
    turn: int
    """The last turn that the thread now has behind it, or 0."""
    saved: int
    """The number under which the state before the undo was saved."""
    session: Session
    warnings: list[str]


class Pulled(TypedDict):
    repo: str
    branch: str
    before: str | None
    tip: str | None
    uncommitted: list[str]
    elsewhere: list[str]
    warnings: list[str]
    """What to know before a merge, such as an ignored file that it would overwrite."""


class Checked(TypedDict):
    ok: bool
    commit: str
    log: str
    remembered: bool
    uncommitted: list[str]


class RecordedCheck(TypedDict):
    ok: bool
    commit: str
    log: str
    remembered: bool
    mergeOf: str | None
    """The thread's queued commit, if `commit` is known to be its merge with the branch."""


class Review(TypedDict):
    hasClone: bool
    tip: str | None
    check: RecordedCheck | None
    hasLanded: bool


class ThreadDisk(TypedDict):
    """In bytes."""

    name: str
    workspace: int | None
    """None for a shared workspace, which is not in the data root."""
    home: int
    mirror: int
    stores: int
    files: int
    total: int


class UnownedFolder(TypedDict):
    path: str
    bytes: int


class RestOfDisk(TypedDict):
    database: int
    sharedHistory: int
    snapshots: int
    prepared: int
    """The kept results of the projects' `prepare`."""
    unowned: list[UnownedFolder]
    other: int


class Freeable(TypedDict):
    thread: str
    kind: Literal["merged", "unreferenced"]
    bytes: int
    command: str


class DiskUsage(TypedDict):
    dataRoot: str
    total: int
    free: int
    complete: bool
    """False if some folder could not be read."""
    threads: list[ThreadDisk]
    rest: RestOfDisk | None
    """None if one thread was asked for."""
    freeable: list[Freeable]


class Freed(TypedDict):
    freed: int
    failed: dict[str, str]
    """For each thread whose mirror could not be cleaned, why."""


class PullRequest(TypedDict):
    number: int
    url: str
    created: bool
    """False if one that was open has been updated."""
    branch: str
    base: str
    commit: str
    checked: bool | None
    """Whether the check passed. None if the project has none."""
    uncommitted: list[str]
    elsewhere: list[str]
    warnings: list[str]


class Synced(TypedDict):
    refs: dict[str, str]
    skipped: list[str]


class Repaired(TypedDict):
    damage: str | None
    snapshot: str | None
    setAside: str | None
    adopted: list[str]
    dropped: list[str]
    stopped: list[str]
    notRunAgain: list[int]
    revoked: list[str]
    lost: list[str]
    next: list[str]
