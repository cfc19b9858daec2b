"""The kinds of event in the log, and the shelf on which each is kept."""

from enum import StrEnum


class EventKind(StrEnum):
    COMPACTIONS = "compactions"
    SPAWN = "spawn"
    MENDED = "mended"
    NOTICE = "notice"
    SETUP = "setup"
    CHECK = "check"
    EXIT = "exit"
    EGRESS_DENIED = "egress-denied"
    CLEAR = "clear"
    UNDO = "undo"
    LANDING = "landing"
    FAILED = "failed"
    STATE_UNREADABLE = "state-unreadable"
    LONG_WAIT = "long-wait"
    LAUNCH_REVOKED = "launch.revoked"
    LAUNCH_RESTORED = "launch.restored"
    ACTION_ALLOWED = "action.allowed"
    ACTION_REFUSED = "action.refused"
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
