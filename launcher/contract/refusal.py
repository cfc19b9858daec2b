"""The one way in which Mosaic says no. Each code has a class, so that whoever catches one names what it means."""

from enum import StrEnum


class Code(StrEnum):
    INVALID_REQUEST = "invalid-request"
    """An argument or a parameter is wrong."""
    INVALID_CONFIG = "invalid-config"
    """The config is wrong, or lacks a setting."""
    UNAUTHENTICATED = "unauthenticated"
    """The caller is another user, or an agent whose sandbox has ended."""
    FORBIDDEN = "forbidden"
    """This caller may not do that."""
    NOT_FOUND = "not-found"
    """A name or an id is unknown."""
    EXISTS = "exists"
    """A name, a key or a port is taken."""
    TOO_LARGE = "too-large"
    """The input is past a limit."""
    LIMIT_REACHED = "limit-reached"
    """A budget is used up, or an agent has met a limit on its launches or messages."""
    LAUNCH_REVOKED = "launch-revoked"
    """A person has revoked launches in the project."""
    WORKSPACE_BUSY = "workspace-busy"
    """Another thread works in that folder, or in one inside or around it."""
    UNSAFE_MOUNT = "unsafe-mount"
    """The sandbox would see Mosaic's own files."""
    HARNESS_MISSING = "harness-missing"
    """The harness's program, or the Node that it needs, was not found."""
    HARNESS_FAILED = "harness-failed"
    """The harness died as it started, or did not answer."""
    KEY_MISSING = "key-missing"
    """A provider's key could not be read."""
    SANDBOX_FAILED = "sandbox-failed"
    """No sandbox could be started."""
    SETUP_FAILED = "setup-failed"
    """The project's `prepare` or `setup` failed."""
    THREAD_RUNNING = "thread-running"
    """The thread's work, or its place in the landing queue, is in the way."""
    COMPACTION_FAILED = "compaction-failed"
    """The harness did not compact."""
    HANDOFF_FAILED = "handoff-failed"
    """The agent wrote no note, so nothing was cleared."""
    UNPULLED_WORK = "unpulled-work"
    """The thread holds the only copy of some work."""
    BRANCH_DIVERGED = "branch-diverged"
    """Commits of somebody else's would be dropped."""
    TRACKER_FAILED = "tracker-failed"
    """A tracker or a forge failed, or refused."""
    GIT_FAILED = "git-failed"
    """Git failed, or the repository does not allow it."""
    CANCELLED = "cancelled"
    """The thread was stopped or removed while this was waiting."""
    STORAGE_FAILED = "storage-failed"
    """The data root cannot be written, most likely because its disk is full."""
    DATABASE_DAMAGED = "database-damaged"
    """The database is empty, missing or overwritten. `mosaic repair` restores it."""
    UNAVAILABLE = "unavailable"
    """The supervisor does not answer, or is ending."""
    INTERNAL = "internal"
    """Mosaic has a bug. `supervisor.log` in the data root has more."""


class Refusal(Exception):
    """`message` names the cause and the next step. `log` is the end of a failed program's output."""

    code: str
    """A `Code`, or one from a newer supervisor."""

    def __init__(self, message: str, log: str | None = None) -> None:
        super().__init__(message if log is None else f"{message} Its log ends:\n{log}")
        self.message = message
        self.log = log

    @staticmethod
    def of(code: str, message: str, log: str | None = None) -> "Refusal":
        """The refusal for a code that came from elsewhere."""
        refusal = _BY_CODE.get(code, Refusal)(message, log)
        refusal.code = code
        return refusal


class Temporary(Refusal):
    """It is nobody's fault, and the same request may succeed later: the supervisor is ending, or the disk is full."""

    seconds: float = 1
    """When it is worth trying again."""


class StorageError(Refusal):
    """The data root cannot be written, or its database cannot be read."""


class InvalidRequest(Refusal):
    code = Code.INVALID_REQUEST


class InvalidConfig(Refusal):
    code = Code.INVALID_CONFIG


class Unauthenticated(Refusal):
    code = Code.UNAUTHENTICATED


class Forbidden(Refusal):
    code = Code.FORBIDDEN


class NotFound(Refusal):
    code = Code.NOT_FOUND


class AlreadyExists(Refusal):
    code = Code.EXISTS


class TooLarge(Refusal):
    code = Code.TOO_LARGE


class LimitReached(Refusal):
    code = Code.LIMIT_REACHED


class LaunchRevoked(Refusal):
    code = Code.LAUNCH_REVOKED


class WorkspaceBusy(Refusal):
    code = Code.WORKSPACE_BUSY


class UnsafeMount(Refusal):
    code = Code.UNSAFE_MOUNT


class HarnessMissing(Refusal):
    code = Code.HARNESS_MISSING


class HarnessFailed(Refusal):
    code = Code.HARNESS_FAILED


class KeyMissing(Refusal):
    code = Code.KEY_MISSING


class SandboxFailed(Refusal):
    code = Code.SANDBOX_FAILED


class SetupFailed(Refusal):
    code = Code.SETUP_FAILED


class ThreadRunning(Refusal):
    code = Code.THREAD_RUNNING


class CompactionFailed(Refusal):
    code = Code.COMPACTION_FAILED


class HandoffFailed(Refusal):
    code = Code.HANDOFF_FAILED


class UnpulledWork(Refusal):
    code = Code.UNPULLED_WORK


class BranchDiverged(Refusal):
    code = Code.BRANCH_DIVERGED


class TrackerFailed(Refusal):
    code = Code.TRACKER_FAILED


class GitFailed(Refusal):
    code = Code.GIT_FAILED


class CalledOff(Temporary):
    code = Code.CANCELLED


class StorageFailed(StorageError, Temporary):
    code = Code.STORAGE_FAILED


class DatabaseDamaged(StorageError):
    code = Code.DATABASE_DAMAGED


class Unavailable(Temporary):
    code = Code.UNAVAILABLE


class InternalError(Refusal):
    code = Code.INTERNAL


_BY_CODE: dict[str, type[Refusal]] = {
    kind.code: kind
    for base in (Refusal, Temporary, StorageError)
    for kind in base.__subclasses__()
    if hasattr(kind, "code")
}
