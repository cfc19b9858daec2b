"""Deletes the conversation of a removed thread. Its turns and its spend hold no text, and stay for the report."""

import json

from launcher.contract.events import EventKind
from launcher.records.storage.database import Database

AT_ONCE = 500
"""So many rows are deleted in one transaction, which holds up the event loop."""

_OF_THREAD = "(sender_id = ?1 OR recipient_id = ?1)"
_IS_SHARED = "EXISTS (SELECT 1 FROM threads t WHERE t.id IN (sender_id, recipient_id))"
_CHOSEN = "IN (SELECT value FROM json_each(?))"


class Conversations:
    def __init__(self, database: Database) -> None:
        self._database = database

    def delete_some(self, thread_id: int) -> bool:
        """Returns whether there was anything to delete. A message that another thread still has in its own stays."""
        query = f"SELECT id FROM messages WHERE {_OF_THREAD} AND NOT {_IS_SHARED} LIMIT ?2"
        messages = [number for (number,) in self._database.rows(query, thread_id, AT_ONCE)]
        # Whoever follows the log relies on its newest id, which the event of the removal may have.
        query = "SELECT id FROM events WHERE thread_id = ? AND shelf != 'news' AND kind != ? LIMIT ?"
        events = [number for (number,) in self._database.rows(query, thread_id, EventKind.REMOVED, AT_ONCE)]
        with self._database.transaction():
            for statement in (
                f"DELETE FROM unread WHERE message_id {_CHOSEN}",
                f"DELETE FROM questions WHERE notice {_CHOSEN}",
                f"UPDATE turns SET message = NULL WHERE message {_CHOSEN}",
                f"UPDATE landings SET message = NULL WHERE message {_CHOSEN}",
                f"DELETE FROM messages WHERE id {_CHOSEN}",
            ):
                self._database.change(statement, json.dumps(messages))
            self._database.change(f"DELETE FROM events WHERE id {_CHOSEN}", json.dumps(events))
            self._database.change("DELETE FROM flags WHERE thread_id = ?", thread_id)
        return bool(messages or events)

    def shared_with(self, thread_id: int) -> list[str]:
        """The threads that exist, and have exchanged messages with this one."""
        others = f"SELECT iif(sender_id = ?1, recipient_id, sender_id) FROM messages WHERE {_OF_THREAD}"
        return [name for (name,) in self._database.rows(f"SELECT name FROM threads WHERE id IN ({others})", thread_id)]
