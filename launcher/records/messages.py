"""The messages table. Every REQUEST gets exactly one RESULT, and no RESULT is ever answered."""

import json
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from adapters.reports import MAX_TEXT_BYTES
from adapters.request import now
from launcher.contract.refusal import Code, Refusal
from launcher.records.database import Database
from launcher.records.feed import Feed, Notice
from launcher.records.threads import HUMAN, Thread

_UNREAD = "SELECT m.* FROM unread u JOIN messages m ON m.id = u.message_id WHERE u.recipient_id IS ?"


class Kind(StrEnum):
    REQUEST = "REQUEST"
    RESULT = "RESULT"


@dataclass(frozen=True)
class Party:
    id: int | None
    """A thread's, or None for a human."""
    name: str

    @staticmethod
    def of(thread: Thread | None) -> "Party":
        return Party(thread.id, thread.name) if thread else Party(None, HUMAN)


@dataclass(frozen=True)
class Message:
    id: int
    at: str
    sender: Party
    recipient: Party
    kind: Kind
    reply_to: int | None
    ok: bool
    text: str


def check_text(text: str) -> None:
    if (size := len(text.encode())) > MAX_TEXT_BYTES:
        message = f"The message is {size} bytes, and the limit is 4 MiB. Put it in a file in the workspace."
        raise Refusal(Code.TOO_LARGE, message)
    if not text.strip():
        raise Refusal(Code.INVALID_REQUEST, "The message is empty.")


class Messages:
    def __init__(self, database: Database, feed: Feed) -> None:
        self._database = database
        self._feed = feed
        self.on_queued: Callable[[int], None] = lambda _: None
        """Told the id of each thread that gets a message, once that is on disk."""

    def request(self, sender: Thread | None, recipient: Thread, text: str, key: str | None = None) -> int:
        return self._post(Party.of(sender), Party.of(recipient), Kind.REQUEST, text, key=key)

    def with_key(self, key: str | None) -> Message | None:
        row = self._database.row("SELECT * FROM messages WHERE key = ?", key) if key else None
        return _message(row) if row else None

    def begin(self, message: Message, begun: bool = True) -> None:
        """From here on it may have had effects, so it is never run again."""
        with self._database.transaction():
            self._database.change("UPDATE unread SET begun = ? WHERE message_id = ?", begun, message.id)

    def finish(self, thread: Thread, message: Message, ok: bool, text: str) -> None:
        """End the message's turn with the answer, or with why there is none."""
        text = text if ok else f"The turn failed: {text}"
        with self._database.transaction():
            self.mark_read(message)
            if message.kind is Kind.REQUEST:
                self._post(message.recipient, message.sender, Kind.RESULT, text, ok, message.id)
            elif text:
                self.remark(thread, text, ok)

    def remark(self, thread: Thread, text: str, ok: bool = True, *, wake_owner: bool = False) -> None:
        """Log what answers no request. A human owner gets it to read; an agent only with `wake_owner`."""
        owner = Party(thread.owner_id, thread.owner)
        self._post(Party.of(thread), owner, Kind.RESULT, text, ok, queue=wake_owner or owner.id is None)

    def fail_begun(self, thread: Thread, why: str) -> list[Message]:
        return self._fail(thread, "u.begun", why)

    def fail_queued_requests(self, thread: Thread, why: str) -> list[Message]:
        return self._fail(thread, f"NOT u.begun AND m.kind = '{Kind.REQUEST}'", why)

    def drop_unread(self, thread: Thread) -> None:
        self._database.change(
            "DELETE FROM unread WHERE recipient_id = ?1 OR (recipient_id IS NULL AND sender_id = ?1)", thread.id
        )

    def mark_read(self, message: Message) -> None:
        self._database.change("DELETE FROM unread WHERE message_id = ?", message.id)

    def next_for(self, thread: Thread) -> Message | None:
        row = self._database.row(f"{_UNREAD} AND NOT u.begun ORDER BY u.message_id LIMIT 1", thread.id)
        return _message(row) if row else None

    def is_queued(self, message: Message) -> bool:
        return bool(self._database.value("SELECT NOT begun FROM unread WHERE message_id = ?", message.id))

    def unread_count(self, thread_id: int) -> int:
        return int(self._database.value("SELECT count(*) FROM unread WHERE recipient_id = ?", thread_id))

    def inbox(self) -> list[Message]:
        rows = self._database.page(f"{_UNREAD} ORDER BY u.message_id", None, size=lambda row: len(row["text"]))
        return [_message(row) for row in rows]

    def unseen(self, message_id: int) -> Message | None:
        """The message, if it is in the inbox."""
        row = self._database.row(f"{_UNREAD} AND u.message_id = ?", None, message_id)
        return _message(row) if row else None

    def unseen_count(self, thread: Thread) -> int:
        query = "SELECT count(*) FROM unread INDEXED BY inbox_by_sender WHERE recipient_id IS NULL AND sender_id = ?"
        return int(self._database.value(query, thread.id))

    def mark_seen(self, messages: list[Message]) -> None:
        """A human has read these."""
        senders = {message.sender.id for message in messages if message.sender.id}
        unseen = json.dumps([message.id for message in messages if message.recipient.id is None])
        statement = "DELETE FROM unread WHERE message_id IN (SELECT value FROM json_each(?))"
        self._database.eventually(lambda: self._database.change(statement, unseen))
        for sender in senders:
            self._feed.publish(Notice(sender, "changed", {}))

    def recent(self, thread: Thread, count: int) -> list[int]:
        query = "SELECT id FROM messages WHERE sender_id = ?1 OR recipient_id = ?1 ORDER BY id DESC LIMIT ?2"
        return [number for (number,) in reversed(self._database.rows(query, thread.id, count))]

    def has_requests(self, thread: Thread) -> bool:
        return bool(self._database.row(f"{_UNREAD} AND m.kind = ? LIMIT 1", thread.id, Kind.REQUEST))

    def latest(self, thread: Thread) -> int | None:
        latest: int | None = self._database.value("SELECT max(id) FROM messages WHERE recipient_id = ?", thread.id)
        return latest

    def get(self, message_id: int) -> Message:
        return _message(self._database.rows("SELECT * FROM messages WHERE id = ?", message_id)[0])

    def get_request(self, message_id: int) -> Message:
        if row := self._database.row("SELECT * FROM messages WHERE id = ? AND kind = ?", message_id, Kind.REQUEST):
            return _message(row)
        raise Refusal(Code.NOT_FOUND, f"There is no request {message_id}. `mosaic log THREAD` lists them.")

    def result_of(self, request: Message) -> Message | None:
        row = self._database.row("SELECT * FROM messages WHERE reply_to = ?", request.id)
        return _message(row) if row else None

    def log(self, thread: Thread, after: int) -> list[Message]:
        sent, received = (f"SELECT * FROM messages WHERE {who}_id = ? AND id > ?" for who in ("sender", "recipient"))
        query = f"{sent} UNION ALL {received} ORDER BY id"
        rows = self._database.page(query, thread.id, after, thread.id, after, size=lambda row: len(row["text"]))
        return [_message(row) for row in rows]

    def _fail(self, thread: Thread, condition: str, why: str) -> list[Message]:
        with self._database.transaction():
            rows = self._database.rows(f"{_UNREAD} AND {condition} ORDER BY u.message_id", thread.id)
            for message in (failed := [_message(row) for row in rows]):
                self.finish(thread, message, False, why)
        return failed

    def _post(
        self,
        sender: Party,
        recipient: Party,
        kind: Kind,
        text: str,
        ok: bool = True,
        reply_to: int | None = None,
        *,
        queue: bool = True,
        key: str | None = None,
    ) -> int:
        removed = recipient.id and not self._database.value("SELECT 1 FROM threads WHERE id = ?", recipient.id)
        with self._database.transaction():
            message_id = self._database.insert(
                "messages",
                at=now(),
                sender_id=sender.id,
                sender=sender.name,
                recipient_id=recipient.id,
                recipient=recipient.name,
                kind=kind,
                reply_to=reply_to,
                key=key,
                ok=ok,
                text=text,
            )
            if queue and not removed:
                self._database.insert("unread", message_id=message_id, sender_id=sender.id, recipient_id=recipient.id)
            self._database.once_committed(lambda: self._announce(message_id, sender, recipient))
        return message_id

    def _announce(self, message_id: int, sender: Party, recipient: Party) -> None:
        for party in (sender, recipient):
            if party.id is not None:
                self._feed.publish(Notice(party.id, "message", {"message": message_id}))
        if recipient.id is not None:
            self.on_queued(recipient.id)


def _message(row: sqlite3.Row) -> Message:
    return Message(
        id=row["id"],
        at=row["at"],
        sender=Party(row["sender_id"], row["sender"]),
        recipient=Party(row["recipient_id"], row["recipient"]),
        kind=Kind(row["kind"]),
        reply_to=row["reply_to"],
        ok=bool(row["ok"]),
        text=row["text"],
    )
