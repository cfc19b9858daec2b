"""Views of the supervisor, of its projects, and of the work in them."""

from typing import Any, Literal, TypedDict

from launcher.contract.views.evidence import Evidence, Flag, Verdict

ENDED_LANDING_STATES = ("landed", "failed", "withdrawn")
"""A landing in any other state is open."""


class Commit(TypedDict):
    id: str
    subject: str


class Followed(TypedDict):
    """A pull request that Mosaic has opened."""

    number: int
    url: str
    state: str
    """One of a pull request's states. Later releases may add more."""
    why: str | None
    """What it waits for."""
    commit: str | None
    """Where its merge has left the base."""


class Landing(TypedDict):
    id: int
    project: str
    thread: str
    task: str | None
    branch: str
    state: str
    """One of the states that `mosaic queue` shows. Later releases may add more."""
    why: str | None
    commit: str
    """The thread's commit that is to land."""
    attempts: int
    checked: bool | None
    """Whether the check passed on the merged result. None if none was run."""
    checkedWith: list[str]
    """The other threads of its batch, if its check is running or has passed. It was then not checked by itself."""
    verdict: Verdict | None
    """That of its evidence, once there is one."""
    approvedBy: str | None
    commits: list[Commit]
    """What it has put on the branch, oldest first. Empty until it has landed."""
    leftOut: list[Commit]
    """Commits under the thread's work that are not its own, and do not land with it."""
    alarm: bool
    """Whether it was held back for a secret or the like, which `landing.approve` can let through."""
    reverts: list[str]
    """The threads whose landed work it takes off the branch. Empty unless it is a revert."""
    reverted: str | None
    """When its work was seen to be off the branch again."""
    pullRequest: Followed | None
    at: str
    since: str
    """When it came into its state."""


class Error(TypedDict):
    code: str
    message: str


class Queued(TypedDict):
    """One of several threads that were to be queued. It has either a landing or an error."""

    thread: str
    landing: Landing | None
    error: Error | None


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
    notCopied: list[str]
    """The untracked files of settings, such as `.env`, that agents get only if a person names them."""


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
    """The newest id in the event log, from which `event.follow` can go on."""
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


TaskState = Literal["open", "closed", "deleted"]


class Task(TypedDict):
    task_ref: str
    title: str
    state: TaskState
    body: str
    origin: str
    url: str | None
    after: list[str]
    waitsFor: list[str]
    """Those of `after` that are not done yet."""
    added: str | None
    done: str | None
    """When it was closed or deleted, or its work landed. A tracker's task may be done and still open."""
    reverted: str | None
    """When its landed work was taken off the branch, which opened it again."""
    held: bool
    """Whether agents have to leave it until a person releases it."""
    accept: list[str]
    """Lines for `sh` that its work has to pass on the merged tree."""
    acceptFiles: list[str]
    """The paths of the files that only those lines get."""


class ListedTask(TypedDict):
    line: int
    task_ref: str
    title: str
    body: str
    after: list[str]
    accept: list[str]
    done: bool
    change: Literal["new", "changed", "same"]
    """What the list does to the project's task of that reference."""


class IgnoredItem(TypedDict):
    line: int
    text: str
    why: str


class Listing(TypedDict):
    """What was understood of a Markdown list."""

    tasks: list[ListedTask]
    ignored: list[IgnoredItem]


class EndedTask(Task):
    freed: list[str]
    """The tasks that waited only for this one."""


class Proposed(TypedDict):
    base: str | None
    """The commit to which the patch applies."""
    tip: str | None
    branch: str | None
    """Where the commits would land. None if they have no branch, and for what a turn or a landing has changed."""
    commits: list[str]
    leftOut: list[str]
    """Commits under those that are not the thread's own, and do not land."""
    problem: str | None
    """Why the commits cannot land as they are, such as a conflict."""


class Diff(Proposed):
    diff: str
    uncommitted: list[str]
    uncommittedDiff: str
    elsewhere: list[str]
    """Work in the clone that is in neither diff."""
    cut: bool


class Pulled(TypedDict):
    repo: str
    branch: str
    before: str | None
    tip: str | None
    uncommitted: list[str]
    elsewhere: list[str]
    warnings: list[str]
    """What to know before a merge, such as an ignored file that it would overwrite."""


class CheckResult(TypedDict):
    ok: bool
    outcome: str
    commit: str
    seconds: float | None
    """How long it ran. For a remembered result, that is how long the earlier run took."""
    log: str
    logFile: str | None
    """The file that holds more of the log."""
    remembered: bool
    failing: list[str]
    """The tests that the log names as failed."""


class AcceptanceResult(CheckResult):
    line: str


class Checked(CheckResult):
    uncommitted: list[str]
    warnings: list[str]
    """What would keep the commit from landing whatever the check says, such as an unfinished rebase."""


class RecordedCheck(CheckResult):
    mergeOf: str | None
    """The thread's queued commit, if `commit` is known to be its merge with the branch."""


class RunningCheck(TypedDict):
    commit: str
    mergeOf: str | None
    began: str
    """When it was asked for. It may still wait for its place."""
    log: str


class Review(TypedDict):
    hasClone: bool
    base: str | None
    """The source's commit that the clone began at. While `tip` is the same, there is nothing to land."""
    tip: str | None
    check: RecordedCheck | None
    runningCheck: RunningCheck | None
    hasLanded: bool
    evidence: Evidence | None
    """The latest on record, which may be of another commit than `tip`."""
    flags: list[Flag]
    lastAnswer: str | None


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
    """The ids of the messages that were queued, and may have run."""
    revoked: list[str]
    lost: list[str]
    """This and `next` hold sentences for a person."""
    next: list[str]
