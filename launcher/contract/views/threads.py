"""Views of a thread and of its sessions."""

from typing import Literal, TypedDict

from launcher.contract.views.instance import Landing
from launcher.contract.views.messages import Cost, Usage

ThreadState = Literal[
    "starting",  # Its sandbox is coming up, it runs its set-up, or it waits to be restarted after a crash.
    "idle",  # Its sandbox is up, and it has nothing to do.
    "busy",  # A turn is under way.
    "queued",  # It waits for room under `maxRunning`, for its provider, or for what `why` names.
    "asleep",  # It has no process. A message wakes it, with its memory.
    "stopped",  # Somebody has stopped it. Your message starts it again.
    "failed",  # Its set-up has failed, or its sandbox has died several times in a row.
]


class Compactions(TypedDict):
    count: int | None
    """Unless it is `known`, this is a lower bound above zero, or None."""
    known: bool
    reason: str | None
    """Why it is not known."""
    at: str | None
    """When they were last counted."""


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
    "question",  # An agent asks, and has no PM or one that has not answered.
    "host",  # A thread was denied a host.
    "server-tool",  # A thread was denied a tool of its provider's.
    "budget",  # The budget of a thread, of `mosaic work` or of one of its tasks is used up.
    "failed-turn",  # A thread's last turn did not finish, and nobody else goes on with it.
    "cut-off",  # The same, because the supervisor went down.
    "failed",  # A thread is in the state `failed`.
    "gave-up",  # An agent has given up.
    "task",  # `mosaic work` has failed at a task.
    "work",  # `mosaic work` starts no more coders, because several in a row could not work.
    "stalled",  # A PM stays quiet after its reminders.
    "loop",  # A PM's team has gone in circles.
    "approval",  # A change waits for your verdict.
    "alarm",  # A change was held back for a secret or the like, and was not mended.
    "blocked-landing",  # Something is in the way of a landing.
    "failed-landing",  # A landing has had its last try, or commits came after a pull request's merge.
    "red-branch",  # Changes wait for a branch that is red by itself.
    "pull-request",  # A pull request waits for your merge, or Mosaic cannot get it further.
    "reverted",  # A task's work was taken off the branch, and the task is held.
    "files-behind",  # You switched to a branch as it moved, and a file that you had edited lacks the change.
    "disk",  # A message or a landing waits for room on the disk.
    "disk-writer",  # A thread's sandbox was ended, because it was filling the disk.
    "tracker",  # A project's token cannot tell who may write to the repository.
    "config",  # A mistake in the config holds up a project's work.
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
    """`human`, or the PM that launched it."""
    harness: str
    model: str | None
    effort: str | None
    workspace: str
    source: str | None
    task: str | None
    allowHosts: list[str]
    session: str
    pid: int | None
    """That of its sandbox's first process, on the host."""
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
    """How many of its messages have no result yet."""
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
