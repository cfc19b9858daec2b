"""The one way in which Mosaic says no. Each code has a class, so that whoever catches one names what it means."""

from enum import StrEnum


class Code(StrEnum):
    INVALID_REQUEST = "invalid-request"
    INVALID_CONFIG = "invalid-config"
    UNAUTHENTICATED = "unauthenticated"
    FORBIDDEN = "forbidden"
    NOT_FOUND = "not-found"
    EXISTS = "exists"
    TOO_LARGE = "too-large"
    LIMIT_REACHED = "limit-reached"
    LAUNCH_REVOKED = "launch-revoked"
    WORKSPACE_BUSY = "workspace-busy"
    UNSAFE_MOUNT = "unsafe-mount"
    HARNESS_MISSING = "harness-missing"
    HARNESS_FAILED = "harness-failed"
    KEY_MISSING = "key-missing"
    SANDBOX_FAILED = "sandbox-failed"
    SETUP_FAILED = "setup-failed"
    THREAD_RUNNING = "thread-running"
    COMPACTION_FAILED = "compaction-failed"
    HANDOFF_FAILED = "handoff-failed"
    UNPULLED_WORK = "unpulled-work"
    BRANCH_DIVERGED = "branch-diverged"
    TRACKER_FAILED = "tracker-failed"
    GIT_FAILED = "git-failed"
    CANCELLED = "cancelled"
    STORAGE_FAILED = "storage-failed"
    DATABASE_DAMAGED = "database-damaged"
    UNAVAILABLE = "unavailable"
    INTERNAL = "internal"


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
