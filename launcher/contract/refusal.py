"""The one way in which Mosaic says no."""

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
    """`message` names the cause and the next step. `code` is a `Code`, or one from a newer supervisor."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
