"""The questions table. An open question holds its message in the queue, and goes when that message has its result."""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from adapters.protocol.prompt import now
from launcher.contract.outcomes import Outcome
from launcher.records.messages import Message, Messages, Party
from launcher.records.storage.database import Database
from launcher.records.threads import Thread
from launcher.records.turns import Turn


@dataclass(frozen=True)
class Question:
    id: int
    thread_id: int
    turn: int
    message: int
    """The message that the agent was working on."""
    notice: int
    """The message that put the question to the thread's owner."""
    at: str
    text: str
    options: tuple[str, ...]
    answer: str | None
    answerer: str | None

    def __str__(self) -> str:
        return _with_options(self.text, self.options)


class Questions:
    def __init__(self, database: Database, messages: Messages) -> None:
        self._database = database
        self._messages = messages

    def ask(self, thread: Thread, turn: Turn, text: str, options: Sequence[str]) -> int:
        """Record the question, and put it to the thread's owner."""
        how = (
            "Reply with the tool `answer`. If only the person can decide it, `ask` them first."
            if thread.owner_id
            else f"To answer: `mosaic answer {thread.name} TEXT`"
        )
        words = f"{thread.name} asks: {_with_options(text, options)}\n\n{how}"
        with self._database.transaction():
            notice = self._messages.remark(thread, words, Outcome.ASKED, wake_owner=True)
            place = {"thread_id": thread.id, "turn": turn.number, "message": turn.message, "notice": notice}
            return self._database.insert("questions", **place, at=now(), text=text, options=json.dumps(options))

    def answer(self, thread: Thread, question: Question, by: Thread | None, text: str) -> None:
        """Log the answer and let the message go on. An owner who has not yet read the question is spared it."""
        database, answerer = self._database, Party.of(by)
        with database.transaction():
            statement = "UPDATE questions SET answer = ?, answerer = ? WHERE id = ?"
            database.change(statement, text, answerer.name, question.id)
            self._messages.log_only(answerer, Party.of(thread), text)
            if self._messages.is_queued(self._messages.get(question.notice)):
                database.change("DELETE FROM unread WHERE message_id = ?", question.notice)
            database.once_committed(partial(self._messages.on_queued, thread.id))

    def open(self, thread_id: int) -> list[Question]:
        """The thread's unanswered questions, oldest first. A PM can have one for each message in its queue."""
        return self._where("thread_id = ? AND answer IS NULL", thread_id)

    def askers_of(self, owner: Thread) -> list[int]:
        """The ids of the threads that it owns and that have a question open."""
        query = "SELECT t.id FROM questions JOIN threads t ON t.id = thread_id WHERE owner_id = ? AND answer IS NULL"
        return [thread_id for (thread_id,) in self._database.rows(query, owner.id)]

    def asked_in(self, turn: Turn) -> Question | None:
        return next(iter(self._where("thread_id = ? AND turn = ?", turn.thread_id, turn.number)), None)

    def about(self, message: Message) -> list[Question]:
        return self._where("message = ?", message.id)

    def is_with_owner(self, question: Question) -> bool:
        """Whether an agent has yet to finish with the message that put the question to it."""
        query = "SELECT 1 FROM unread WHERE message_id = ? AND recipient_id IS NOT NULL"
        return bool(self._database.row(query, question.notice))

    def _where(self, condition: str, *values: object) -> list[Question]:
        rows = self._database.rows(f"SELECT * FROM questions WHERE {condition} ORDER BY id", *values)
        return [_question(row) for row in rows]


def _with_options(text: str, options: Sequence[str]) -> str:
    return f"{text}\nOptions: {' | '.join(options)}" if options else text


def _question(row: sqlite3.Row) -> Question:
    fields = dict(row)
    return Question(options=tuple(json.loads(fields.pop("options"))), **fields)
