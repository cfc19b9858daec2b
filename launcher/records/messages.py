"""The messages table. Every REQUEST gets exactly one RESULT, and no RESULT is ever answered."""

import json
import sqlite3
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import partial

from adapters.protocol.prompt import now
from adapters.protocol.reports import MAX_TEXT_BYTES
from launcher.contract.events import EventKind
from launcher.contract.outcomes import FAILURE_PREFIX, Outcome
from launcher.contract.refusal import InvalidRequest, NotFound, TooLarge
from launcher.contract.views.instance import ENDED_LANDING_STATES
from launcher.records.events import Events
from launcher.records.landings import WAITS_FOR_A_PERSON
from launcher.records.storage.database import Database
from launcher.records.threads import HUMAN, Thread

_UNREAD = "SELECT m.* FROM unread u JOIN messages m ON m.id = u.message_id WHERE u.recipient_id IS ?"
_WAITING = _UNREAD.replace("m.*", "m.id")
"""This leaves out the texts, which may be large, so that sorting the queue is cheap."""
_NOT_BEGUN = "NOT EXISTS (SELECT 1 FROM turns WHERE message = coalesce(u.joins, u.message_id) AND ended IS NULL)"
_QUEUE_ORDER = "EXISTS (SELECT 1 FROM turns WHERE message = u.message_id) DESC, u.urgent DESC, u.message_id"
"""A message whose turn was set aside stays at the head. The urgent ones come next."""
_NOT_HELD = (
    "NOT EXISTS (SELECT 1 FROM questions q JOIN messages held ON held.id = q.message"
    " WHERE q.thread_id = u.recipient_id AND q.answer IS NULL"
    " AND (held.id = m.id OR (held.kind = 'REQUEST' AND m.kind = 'REQUEST')))"
)
"""An open question holds its message. Requests stay in order, but results pass, so that a PM can go on working."""
_UNTOUCHED = (
    "SELECT message_id FROM unread u WHERE recipient_id = ?1 AND joins IS NULL"
    " AND NOT EXISTS (SELECT 1 FROM turns WHERE message = u.message_id)"
)
_OK = (None, Outcome.ANSWERED, Outcome.ASKED)


class Kind(StrEnum):
    REQUEST = "REQUEST"
    RESULT = "RESULT"


@dataclass(frozen=True)
class Party:
    id: int | None
    """The id of a thread, or None for a person."""
    name: str

    @staticmethod
    def of(thread: Thread | None) -> "Party":
        return Party(thread.id, thread.name) if thread else Party(None, HUMAN)


MOSAIC = Party(None, "(mosaic)")
"""The sender of what Mosaic itself tells an agent. No thread can have this name, and no result is queued for it."""


@dataclass(frozen=True)
class Message:
    id: int
    at: str
    sender: Party
    recipient: Party
    kind: Kind
    reply_to: int | None
    outcome: Outcome | None
    """How the turn ended that a RESULT tells of. None in a REQUEST."""
    text: str
    by_mosaic: bool = False
    """Whether Mosaic has written this news in its sender's name."""
    dropped: bool = False
    """Whether it is the result of a request that no turn has heard."""

    @property
    def ok(self) -> bool:
        return self.outcome in _OK

    @property
    def is_by_an_agent(self) -> bool:
        """Whether the words are an agent's own. Mosaic words each failure, and puts each question."""
        return self.sender.id is not None and self.outcome in (None, Outcome.ANSWERED) and not self.by_mosaic


def check_text(text: str) -> None:
    if (size := len(text.encode())) > MAX_TEXT_BYTES:
        message = f"The message is {size} bytes, and the limit is 4 MiB. Put it in a file in the workspace."
        raise TooLarge(message)
    if not text.strip():
        raise InvalidRequest("The message is empty.")


class Messages:
    def __init__(self, database: Database, events: Events) -> None:
        self._database = database
        self._events = events
        self.on_queued: Callable[[int], None] = lambda _: None
        """This is called with the id of each thread that gets a message, once the message is on disk."""

    def request(
        self, sender: Thread | None, recipient: Thread, text: str, key: str | None = None, continues: int | None = None
    ) -> int:
        """Queue a request. With `continues`, its turn goes on with the recipient's turn of that number."""
        with self._database.transaction():
            message = self._post(Party.of(sender), Party.of(recipient), text, key=key)
            self._queue(message, Party.of(sender), Party.of(recipient), continues)
        return message

    def instruct(self, recipient: Thread, text: str, continues: int | None = None) -> int:
        """Queue a request of Mosaic's own. Its result is only logged."""
        with self._database.transaction():
            message = self._post(MOSAIC, Party.of(recipient), text)
            self._queue(message, MOSAIC, Party.of(recipient), continues)
        return message

    def inform(self, recipient: Thread, text: str, outcome: Outcome = Outcome.ANSWERED) -> int:
        """Queue news of Mosaic's own for an agent, as a RESULT. So it passes an open question, and outlasts a stop."""
        with self._database.transaction():
            self._queue(message := self._post(MOSAIC, Party.of(recipient), text, outcome), MOSAIC, Party.of(recipient))
        return message

    def set_delivery(self, request: int, urgent: bool, images: Mapping[str, str]) -> None:
        """Say how a request is to be delivered, in the transaction that queues it."""
        if urgent or images:
            statement = "UPDATE unread SET urgent = ?, images = ? WHERE message_id = ?"
            self._database.change(statement, urgent, json.dumps(images), request)

    def images_of(self, message: Message) -> dict[str, str]:
        return dict(
            json.loads(self._database.value("SELECT images FROM unread WHERE message_id = ?", message.id) or "{}")
        )

    def steers_of(self, message: Message) -> list[Message]:
        """The requests that have joined this message's turn, and share its result."""
        query = f"{_UNREAD} AND u.joins = ? ORDER BY u.message_id"
        return [_message(row) for row in self._database.rows(query, message.recipient.id, message.id)]

    def with_key(self, key: str | None) -> Message | None:
        row = self._database.row("SELECT * FROM messages WHERE key = ?", key) if key else None
        return _message(row) if row else None

    def answer(self, thread: Thread, message: Message, outcome: Outcome, text: str) -> None:
        """Take a message off the thread's queue, with the answer to it or with why there is none."""
        said, text = text, text if outcome is Outcome.ANSWERED else f"{FAILURE_PREFIX}{text}"
        with self._database.transaction():
            dropped = bool(self._database.row(f"{_UNTOUCHED} AND message_id = ?2", thread.id, message.id))
            self._database.change("DELETE FROM unread WHERE message_id = ?", message.id)
            if message.kind is Kind.REQUEST:
                result = self._post(
                    message.recipient, message.sender, text, outcome, reply_to=message.id, dropped=dropped
                )
                self._queue(result, message.recipient, message.sender)
            elif text and outcome is Outcome.ANSWERED and message.sender == MOSAIC and self._awaits_more(thread):
                self.log_only(Party.of(thread), Party(thread.owner_id, thread.owner), text)
            elif text:
                self.remark(thread, text, outcome)
            for steer in self.steers_of(message):
                self.answer(thread, steer, outcome, said)

    def remark(
        self, thread: Thread, text: str, outcome: Outcome, *, wake_owner: bool = False, by_mosaic: bool = False
    ) -> int:
        """Log something that answers no request.

        If a person owns the thread, it goes to their inbox. An agent that owns it gets it only with `wake_owner`,
        so that two agents cannot echo each other for ever.
        """
        sender, owner = Party.of(thread), Party(thread.owner_id, thread.owner)
        with self._database.transaction():
            message = self._post(sender, owner, text, outcome, by_mosaic=by_mosaic)
            if wake_owner or owner.id is None:
                self._queue(message, sender, owner)
        return message

    def log_only(
        self,
        sender: Party,
        recipient: Party,
        text: str,
        outcome: Outcome = Outcome.ANSWERED,
        *,
        by_mosaic: bool = False,
    ) -> int:
        """Log words that reach the recipient in another way than by its queue."""
        return self._post(sender, recipient, text, outcome, by_mosaic=by_mosaic)

    def fail_queued_requests(self, thread: Thread, why: str, outcome: Outcome = Outcome.FAILED) -> list[Message]:
        query = f"{_UNREAD} AND {_NOT_BEGUN} AND m.kind = ? ORDER BY u.message_id"
        with self._database.transaction():
            failed = [_message(row) for row in self._database.rows(query, thread.id, Kind.REQUEST)]
            for message in failed:
                if not self.result_of(message):  # A steer gets its result with the message that it joined.
                    self.answer(thread, message, outcome, why)
        return failed

    def take_back(self, result: Message) -> None:
        """Take a result that is out of date off an agent's queue, unless a turn has begun on it."""
        statement = f"DELETE FROM unread WHERE message_id IN ({_UNTOUCHED} AND message_id = ?2)"
        self._database.change(statement, result.recipient.id, result.id)

    def drop_unread(self, thread: Thread) -> None:
        self._database.change(
            "DELETE FROM unread WHERE recipient_id = ?1 OR (recipient_id IS NULL AND sender_id = ?1)", thread.id
        )

    def next_for(self, thread: Thread) -> Message | None:
        waiting = f"{_WAITING} AND u.joins IS NULL AND {_NOT_BEGUN} AND {_NOT_HELD}"
        first = self._database.value(f"{waiting} ORDER BY {_QUEUE_ORDER} LIMIT 1", thread.id)
        return self.get(first) if first else None

    def is_queued(self, message: Message) -> bool:
        return bool(self._database.value(f"SELECT {_NOT_BEGUN} FROM unread u WHERE message_id = ?", message.id))

    def is_held(self, message: Message) -> bool:
        """Whether it has to wait until a question is answered."""
        query = f"{_WAITING} AND m.id = ? AND NOT {_NOT_HELD}"
        return bool(self._database.row(query, message.recipient.id, message.id))

    def half_done(self, thread: Thread) -> list[Message]:
        """The messages in its queue that are to go on with an earlier turn."""
        query = f"{_UNREAD} AND u.continues IS NOT NULL AND {_NOT_BEGUN}"
        return [_message(row) for row in self._database.rows(query, thread.id)]

    def requests_since_a_person_wrote(self, sender: Thread, recipient: Thread) -> int:
        """How many the sender has sent the recipient since a person last sent a request to either."""
        by_person = "SELECT max(id) FROM messages WHERE recipient_id = ? AND sender = ? AND kind = 'REQUEST'"
        since = max(self._database.value(by_person, thread.id, HUMAN) or 0 for thread in (sender, recipient))
        query = "SELECT count(*) FROM messages WHERE sender_id = ? AND id > ? AND recipient_id = ? AND kind = 'REQUEST'"
        return int(self._database.value(query, sender.id, since, recipient.id))

    def last_from_a_person(self, thread: Thread) -> str | None:
        """When a person last sent the thread a request or an answer."""
        query = "SELECT at FROM messages WHERE recipient_id = ? AND sender = ? ORDER BY id DESC LIMIT 1"
        at: str | None = self._database.value(query, thread.id, HUMAN)
        return at

    def count_instructions(self, thread: Thread) -> int:
        query = "SELECT count(*) FROM messages WHERE recipient_id = ? AND sender = ? AND kind = 'REQUEST'"
        return int(self._database.value(query, thread.id, MOSAIC.name))

    def first_request(self, thread: Thread) -> Message | None:
        query = "SELECT * FROM messages WHERE recipient_id = ? AND kind = 'REQUEST' ORDER BY id LIMIT 1"
        row = self._database.row(query, thread.id)
        return _message(row) if row else None

    def last_result(self, thread_id: int) -> Message | None:
        """That of the last request that it was sent. None while that has none."""
        last = "SELECT max(id) FROM messages WHERE recipient_id = ? AND kind = 'REQUEST'"
        row = self._database.row(f"SELECT * FROM messages WHERE reply_to = ({last})", thread_id)
        return _message(row) if row else None

    def queue_length(self, thread_id: int) -> int:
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
        """Take the messages that a person has now read out of the inbox."""
        unseen = json.dumps([message.id for message in messages if message.recipient.id is None])
        statement = "DELETE FROM unread WHERE message_id IN (SELECT value FROM json_each(?))"
        self._database.eventually(lambda: self._database.change(statement, unseen))

    def recent(self, thread: Thread, count: int) -> list[int]:
        query = "SELECT id FROM messages WHERE sender_id = ?1 OR recipient_id = ?1 ORDER BY id DESC LIMIT ?2"
        return [number for (number,) in reversed(self._database.rows(query, thread.id, count))]

    def untouched(self, thread: Thread, count: int) -> list[int]:
        """The first messages in its queue that have been in no turn."""
        query = f"{_UNTOUCHED} ORDER BY urgent DESC, message_id LIMIT ?2"
        return [number for (number,) in self._database.rows(query, thread.id, count)]

    def before(self, thread: Thread, before: int, count: int) -> list[int]:
        """Its last messages before that id, newest first, without the untouched ones."""
        sent, received = (f"SELECT id FROM messages WHERE {who}_id = ?1 AND id < ?2" for who in ("sender", "recipient"))
        query = f"{sent} UNION {received} AND id NOT IN ({_UNTOUCHED}) ORDER BY id DESC LIMIT ?3"
        return [number for (number,) in self._database.rows(query, thread.id, before, count)]

    def get_of(self, thread: Thread, message_id: int) -> Message:
        query = "SELECT * FROM messages WHERE id = ? AND ? IN (sender_id, recipient_id)"
        if row := self._database.row(query, message_id, thread.id):
            return _message(row)
        advice = f"`mosaic log {thread.name}` lists them."
        raise NotFound(f"{thread.name} has no message {message_id}. {advice}")

    def has_requests(self, thread: Thread) -> bool:
        return bool(self._database.row(f"{_UNREAD} AND m.kind = ? LIMIT 1", thread.id, Kind.REQUEST))

    def get(self, message_id: int) -> Message:
        return _message(self._database.rows("SELECT * FROM messages WHERE id = ?", message_id)[0])

    def get_request(self, message_id: int) -> Message:
        if row := self._database.row("SELECT * FROM messages WHERE id = ? AND kind = ?", message_id, Kind.REQUEST):
            return _message(row)
        raise NotFound(f"There is no request {message_id}. `mosaic log THREAD` lists them.")

    def result_of(self, request: Message) -> Message | None:
        row = self._database.row("SELECT * FROM messages WHERE reply_to = ?", request.id)
        return _message(row) if row else None

    def last_answer(self, thread: Thread) -> str | None:
        """What it said to the latest request that it answered."""
        query = "SELECT text FROM messages WHERE sender_id = ? AND outcome = ? AND reply_to IS NOT NULL"
        text: str | None = self._database.value(f"{query} ORDER BY id DESC LIMIT 1", thread.id, Outcome.ANSWERED)
        return text

    def first_answer_since(self, thread: Thread, request: int) -> str | None:
        """To that request, or to a later one if its turn did not finish."""
        query = "SELECT text FROM messages WHERE sender_id = ? AND outcome = ? AND reply_to >= ? ORDER BY id LIMIT 1"
        text: str | None = self._database.value(query, thread.id, Outcome.ANSWERED, request)
        return text

    def log(self, thread: Thread, after: int) -> list[Message]:
        sent, received = (f"SELECT * FROM messages WHERE {who}_id = ? AND id > ?" for who in ("sender", "recipient"))
        query = f"{sent} UNION ALL {received} ORDER BY id"
        rows = self._database.page(query, thread.id, after, thread.id, after, size=lambda row: len(row["text"]))
        return [_message(row) for row in rows]

    def _awaits_more(self, thread: Thread) -> bool:
        """Whether a result or a landing's outcome is still to come, so that it will have later words for its owner."""
        messages = (
            "SELECT 1 FROM unread u JOIN messages m ON m.id = u.message_id WHERE u.recipient_id IS NOT NULL"
            " AND iif(m.kind = 'RESULT', u.recipient_id, u.sender_id) = ?1"
        )
        landings = (
            "SELECT 1 FROM threads t JOIN landings l ON l.thread_id = t.id WHERE t.owner_id = ?1"
            f" AND l.state NOT IN {(*ENDED_LANDING_STATES, *map(str, WAITS_FOR_A_PERSON))}"
        )
        return bool(self._database.row(f"{messages} UNION ALL {landings} LIMIT 1", thread.id))

    def _post(
        self,
        sender: Party,
        recipient: Party,
        text: str,
        outcome: Outcome | None = None,
        *,
        reply_to: int | None = None,
        key: str | None = None,
        by_mosaic: bool = False,
        dropped: bool = False,
    ) -> int:
        message = self._database.insert(
            "messages",
            at=now(),
            sender_id=sender.id,
            sender=sender.name,
            recipient_id=recipient.id,
            recipient=recipient.name,
            kind=Kind.RESULT if outcome else Kind.REQUEST,
            reply_to=reply_to,
            key=key,
            ok=outcome in _OK,
            outcome=outcome,
            text=text,
            by_mosaic=by_mosaic,
            dropped=dropped,
        )
        for thread_id in filter(None, (sender.id, recipient.id)):
            self._events.add_by_id(thread_id, EventKind.MESSAGE, message=message)
        return message

    def _queue(self, message: int, sender: Party, recipient: Party, continues: int | None = None) -> None:
        if recipient == MOSAIC:
            return
        if recipient.id and not self._database.value("SELECT 1 FROM threads WHERE id = ?", recipient.id):
            return  # The recipient was removed while its request was being worked on.
        columns = {"sender_id": sender.id, "recipient_id": recipient.id, "continues": continues}
        self._database.insert("unread", message_id=message, **columns)
        if recipient.id:
            self._database.once_committed(partial(self.on_queued, recipient.id))


def _message(row: sqlite3.Row) -> Message:
    return Message(
        id=row["id"],
        at=row["at"],
        sender=Party(row["sender_id"], row["sender"]),
        recipient=Party(row["recipient_id"], row["recipient"]),
        kind=Kind(row["kind"]),
        reply_to=row["reply_to"],
        outcome=Outcome(row["outcome"]) if row["outcome"] else None,
        text=row["text"],
        by_mosaic=bool(row["by_mosaic"]),
        dropped=bool(row["dropped"]),
    )
