"""The kinds of event in the log, and the shelf on which each is kept."""

from enum import StrEnum


class EventKind(StrEnum):
    COMPACTIONS = "compactions"
    """They were counted. It has `session`, `count`, `known` and `reason`, and `error` if that failed."""
    SPAWN = "spawn"
    """A sandbox has started. It has `pid`, `session`, `harness`, `path`, `version` and `warning`."""
    MENDED = "mended"
    """A torn transcript was mended. It has `session`, and `detail` names the original."""
    NOTICE = "notice"
    """`detail` says what the harness turned out to lack, or warned of."""
    SETUP = "setup"
    """The set-up has run. It has `ok` and `log`."""
    CHECK = "check"
    """A check has run. It has `ok`, `outcome`, `commit`, `seconds` and `remembered`."""
    EXIT = "exit"
    """A sandbox has ended. It has `reason`, `detail`, the harness's `code` or `signal`, and `traceback` after a crash
    of Mosaic's own."""
    EGRESS_DENIED = "egress-denied"
    """A host was denied. It has `host`, `port` and `fix`."""
    CLEAR = "clear"
    """The memory was cleared. It has `session` and `successor`."""
    UNDO = "undo"
    """It has `session`, `successor`, `turn` and `saved`."""
    LANDING = "landing"
    """A landing has a new state. It has `landing`, `state`, `commit` and `detail`."""
    FAILED = "failed"
    """The thread has failed, and `detail` says why."""
    STATE_UNREADABLE = "state-unreadable"
    """A turn could not be told the state. It has `message` and `code`."""
    LONG_WAIT = "long-wait"
    """A provider has to be waited for. It has `provider`, `until` and `detail`."""
    LAUNCH_REVOKED = "launch.revoked"
    LAUNCH_RESTORED = "launch.restored"
    ACTION_ALLOWED = "action.allowed"
    """The agent has changed something with a tool of Mosaic's. It has `tool` and `target`."""
    ACTION_REFUSED = "action.refused"
    """A tool has refused the agent. It has `tool`, `target` and `code`."""
    MESSAGE = "message"
    """The thread sent or received the message with the id `message`."""
    CHANGED = "changed"
    """A record has changed from which the thread's view is made."""
    REMOVED = "removed"
    WORK_ENDED = "work.ended"
    """`mosaic work` has ended in the project `of`."""


class Shelf(StrEnum):
    """Old events are dropped shelf by shelf, so that a flood of one sort cannot push out another."""

    LAUNCH = "launch"
    ALLOWED = "allowed"
    REFUSED = "refused"
    NEWS = "news"
    """These events serve only those who follow the log as it grows. `event.list` leaves them out."""


_SHELVES = {
    EventKind.ACTION_ALLOWED: Shelf.ALLOWED,
    EventKind.ACTION_REFUSED: Shelf.REFUSED,
    EventKind.MESSAGE: Shelf.NEWS,
    EventKind.CHANGED: Shelf.NEWS,
    EventKind.REMOVED: Shelf.NEWS,
    EventKind.WORK_ENDED: Shelf.NEWS,
}


def shelf_of(kind: EventKind) -> Shelf:
    return _SHELVES.get(kind, Shelf.LAUNCH)
