"""The client's methods on threads and their sessions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from launcher.client.base import BaseClient, new_key
from launcher.client.connection import Listener

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from launcher.client import views


class ThreadCalls(BaseClient):
    def start(self, thread: str, *, listener: Listener | None = None, **options: object) -> views.Thread:
        """Create a thread and start its run. The options are those of `thread.start`; paths are absolute."""
        params = {**options, "thread": thread, "key": options.get("key") or new_key()}
        started: views.Thread = self._call_until_answered("thread.start", listener, params)
        return started

    def thread(self, thread: str) -> views.Thread:
        return self._on_thread("thread.get", thread)

    def threads(self, project: str | None = None) -> list[views.Thread]:
        return list(self.call("thread.list", project=project))

    def stop(self, thread: str) -> views.Thread:
        return self._on_thread("thread.stop", thread)

    def resume(self, thread: str) -> views.Thread:
        return self._on_thread("thread.resume", thread)

    def interrupt(self, thread: str) -> views.Thread:
        return self._on_thread("thread.interrupt", thread)

    def allow(
        self, thread: str, host: str, *, team: bool = False, go_on: bool = False, listener: Listener | None = None
    ) -> views.Thread:
        """With `team`, for its PM and all that the PM launches. With `go_on`, the agent is told to try again."""
        options = {"team": team or None, "continue": go_on or None}
        allowed: views.Thread = self.call("thread.allow", listener, thread=thread, host=host, **options)
        return allowed

    def deny(self, thread: str, host: str, *, team: bool = False) -> views.Thread:
        """Take a host back, or take one that the thread was denied off the needs."""
        denied: views.Thread = self.call("thread.deny", thread=thread, host=host, team=team)
        return denied

    def needs(self, project: str | None = None) -> list[views.Need]:
        """All that waits for a person, oldest first."""
        return list(self.call("need.list", project=project))

    def remove(
        self, thread: str, *, force: bool = False, purge: bool = False, listener: Listener | None = None
    ) -> None:
        self.call("thread.remove", listener, thread=thread, force=force, purge=purge or None)

    def remove_merged(self, project: str | None = None, listener: Listener | None = None) -> list[str]:
        return list(self.call("thread.remove_merged", listener, project=project)["removed"])

    def resume_interrupted(
        self, project: str | None = None, listener: Listener | None = None, *, thread: str | None = None
    ) -> list[views.Thread]:
        return list(self.call("thread.resume_interrupted", listener, project=project, thread=thread))

    def resume_failed(
        self, project: str | None = None, listener: Listener | None = None, *, thread: str | None = None
    ) -> list[views.Thread]:
        return list(self.call("thread.resume_failed", listener, project=project, thread=thread))

    def serve_port(self, thread: str, port: int, local: int | None, listening: Listener) -> None:
        """Serve a port of the sandbox on the host's loopback. Ends only by a refusal or with the connection."""
        self.call("thread.port", listening, thread=thread, port=port, local=local)

    def execute(
        self, thread: str, argv: Sequence[str], started: Listener, terminal: views.Terminal | None = None
    ) -> views.ExitStatus:
        """Run a command in the sandbox. At `started`, `connection.descriptors` has its pipes or its terminal."""
        status: views.ExitStatus = self.call("thread.exec", started, thread=thread, argv=list(argv), terminal=terminal)
        return status

    def open(self, thread: str, terminal: views.Terminal, started: Listener) -> views.ExitStatus:
        """As `execute`, for the harness's own terminal UI."""
        status: views.ExitStatus = self.call("thread.open", started, thread=thread, terminal=terminal)
        return status

    def set_budget(self, thread: str, usd: float, listener: Listener | None = None) -> views.Thread:
        changed: views.Thread = self.call("thread.budget", listener, thread=thread, usd=usd)
        return changed

    def set_model(
        self, thread: str, model: str | None = None, *, effort: str | None = None, listener: Listener | None = None
    ) -> views.Thread:
        """Change the model, the effort or both, from the thread's next message on. None leaves a value as it is."""
        changed: views.Thread = self.call("thread.set", listener, thread=thread, model=model, effort=effort)
        return changed

    def watch(self, listener: Listener, thread: str | None = None, *, history: int = 0, present: bool = False) -> None:
        """Hear of all threads, or of all that one says. Ends only by a refusal or with the connection."""
        last_row = 0

        def hear_rows_once(method: str, params: dict[str, Any]) -> None:
            """After a restart, the next supervisor begins with the history again."""
            nonlocal last_row
            if method == "row":
                if params["id"] <= last_row:
                    return
                last_row = params["id"]
            listener(method, params)

        self.call("watch", hear_rows_once, thread=thread, history=history, present=present)

    def events(self, thread: str) -> Iterator[views.Event]:
        return self._pages("event.list", thread=thread)

    def turns(self, thread: str) -> Iterator[views.Turn]:
        return self._pages("turn.list", "turn", thread=thread)

    def sessions(self, thread: str) -> list[views.Session]:
        return list(self.call("session.list", thread=thread))

    def new_session(self, thread: str, name: str) -> list[views.Session]:
        return list(self.call("session.new", thread=thread, name=name))

    def use_session(self, thread: str, session: str) -> list[views.Session]:
        return list(self.call("session.use", thread=thread, session=session))

    def clear(self, thread: str) -> views.Session:
        successor: views.Session = self.call("session.clear", thread=thread)
        return successor

    def hand_off(self, thread: str) -> views.Session:
        """Clear it once its agent has written a note for the successor."""
        successor: views.Session = self.call("session.handoff", thread=thread)
        return successor

    def compact(self, thread: str) -> views.Thread:
        return self._on_thread("thread.compact", thread)
