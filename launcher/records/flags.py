"""The flags table: what agents want the person to know about a thread's work."""

from adapters.protocol.prompt import now
from launcher.contract import views
from launcher.contract.refusal import LimitReached
from launcher.records.storage.database import Database
from launcher.records.threads import Thread

MOST = 20
"""So many flags an agent may raise. It can still give up after that."""

_LAST_TURN = "(SELECT max(number) FROM turns WHERE turns.thread_id = flags.sender_id)"


class Flags:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, about_id: int, sender: Thread, turn: int, text: str, *, gives_up: bool) -> None:
        """A turn gives up only once, so its later reason replaces the earlier one."""
        with self._database.transaction():
            if gives_up:
                self._database.change(
                    "DELETE FROM flags WHERE sender_id = ? AND turn = ? AND gives_up", sender.id, turn
                )
            elif self._database.value("SELECT count(*) FROM flags WHERE sender_id = ?", sender.id) >= MOST:
                raise LimitReached(f"{sender.name} has raised {MOST} flags. Say the rest in your answer.")
            whose = {"thread_id": about_id, "sender_id": sender.id, "sender": sender.name}
            self._database.insert("flags", **whose, turn=turn, text=text, gives_up=gives_up, at=now())

    def about(self, thread_id: int) -> list[views.Flag]:
        """Oldest first."""
        return self._where("thread_id = ?", thread_id)

    def giving_up(self, sender_id: int) -> views.Flag | None:
        """The flag with which the agent has given up in its last turn, if it has."""
        return next(iter(self._where(f"sender_id = ? AND gives_up AND turn = {_LAST_TURN}", sender_id)), None)

    def _where(self, condition: str, number: int) -> list[views.Flag]:
        rows = self._database.rows(
            f"SELECT sender, at, text, gives_up FROM flags WHERE {condition} ORDER BY id", number
        )
        return [{"by": by, "at": at, "text": text, "givesUp": bool(gives_up)} for by, at, text, gives_up in rows]
