"""The typed client of the supervisor's socket, and Mosaic's only public Python surface.

    with Client() as mosaic:
        mosaic.start("fix", harness="pi", repo="/code/app")
        print(mosaic.ask("fix", "Fix the failing test")["text"])

Every method raises `Refusal` when the supervisor says no. A client makes one call at a time. `wait` outlasts the
supervisor, and so do `start`, `send` and `ask` unless the client was made with `autostart=False`.

Quick commands import this, so it imports neither trio nor filelock, nor even `typing`.
"""

from __future__ import annotations

import binascii
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence

from launcher import instance
from launcher.client.connection import Connection, Disconnected, Listener, running_data_root
from launcher.contract.refusal import Code, Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Self

    from launcher.client import views

__all__ = ["Client", "Code", "Disconnected", "Listener", "NotRunning", "Refusal"]

Files = Sequence[tuple[str, bytes]]
"""The files that go with a message: the name and the content of each."""


class NotRunning(Refusal):
    def __init__(self) -> None:
        super().__init__(Code.UNAVAILABLE, "No supervisor is running.")


class Client:
    def __init__(self, config: str | os.PathLike[str] | None = None, *, autostart: bool = True) -> None:
        """Connect to the instance of `config`, or else to the one that `mosaic` would use."""
        self.config = os.path.abspath(config) if config else instance.config_path()
        self.warnings: list[str] = []
        """What the supervisor has said is wrong with the config: when this client started it, and at each call."""
        self.on_warning: Callable[[str], object] = lambda _: None
        """This is also called with each warning that comes with a call."""
        self.data_root = self._find_data_root()
        self._autostart = autostart
        self.connection = self._connect(autostart)
        self._abandoned = False
        self._configured: list[dict[str, object]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.connection.close()

    def abandon(self) -> None:
        """From another thread: end the call that this client is waiting in, for good."""
        self._abandoned = True
        self.connection.hang_up()

    def call(self, method: str, listener: Listener | None = None, /, **params: object) -> Any:
        """Call any verb. Parameters that are None are left out."""
        given = {name: value for name, value in params.items() if value is not None}
        self.connection.on_warning = self._warn
        return self.connection.call(method, given, listener)

    # Threads

    def start(self, thread: str, *, listener: Listener | None = None, **options: object) -> views.Thread:
        """Create a thread and start its run. The options are those of `thread.start`; paths are absolute."""
        params = {**options, "thread": thread, "key": options.get("key") or _new_key()}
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
        """Take a host back, or dismiss the thread's wish for it."""
        denied: views.Thread = self.call("thread.deny", thread=thread, host=host, team=team)
        return denied

    def needs(self, project: str | None = None) -> list[views.Need]:
        """All that waits for a person, oldest first."""
        return list(self.call("need.list", project=project))

    def remove(self, thread: str, *, force: bool = False) -> None:
        self.call("thread.remove", thread=thread, force=force)

    def remove_merged(self, project: str | None = None, listener: Listener | None = None) -> list[str]:
        return list(self.call("thread.remove_merged", listener, project=project)["removed"])

    def resume_interrupted(self, project: str | None = None, listener: Listener | None = None) -> list[views.Thread]:
        return list(self.call("thread.resume_interrupted", listener, project=project))

    def resume_failed(self, project: str | None = None, listener: Listener | None = None) -> list[views.Thread]:
        return list(self.call("thread.resume_failed", listener, project=project))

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
        self.call("watch", listener, thread=thread, history=history, present=present)

    def events(self, thread: str) -> Iterator[views.Event]:
        return self._pages("event.list", thread=thread)

    def turns(self, thread: str) -> Iterator[views.Turn]:
        return self._pages("turn.list", "turn", thread=thread)

    # Messages

    def send(self, thread: str, text: str, *, key: str | None = None, files: Files = ()) -> int:
        """Queue a message and return its id, by which time it is on disk. A repeat with one `key` adds none."""
        params = {"thread": thread, "text": text, "key": key or _new_key(), "files": _encoded(files)}
        return int(self._call_until_answered("message.send", None, params)["message"])

    def steer(self, thread: str, text: str, *, key: str | None = None, files: Files = ()) -> views.Accepted:
        """As `send`, but into the turn under way. If it only went to the front of the queue, `note` says why."""
        params = {"thread": thread, "text": text, "key": key or _new_key(), "files": _encoded(files), "now": True}
        accepted: views.Accepted = self._call_until_answered("message.send", None, params)
        return accepted

    def ask(
        self, thread: str, text: str, listener: Listener | None = None, *, now: bool = False, files: Files = ()
    ) -> views.Result:
        """Send a message and wait for its result. `listener` hears `accepted`, then `text` and `tool`."""
        accepted: list[int] = []

        def listen(method: str, params: dict[str, Any]) -> None:
            if method == "accepted":
                accepted.append(params["message"])
            if listener:
                listener(method, params)

        params = {"thread": thread, "text": text, "key": _new_key(), "wait": True}
        params |= {"now": now or None, "files": _encoded(files)}
        while not accepted:
            try:
                result: views.Result = self.call("message.send", listen, **params)
                return result
            except Refusal as refusal:
                if not (accepted or self._autostart):
                    raise
                self._outlast(refusal, listener)
        return self.wait(accepted[0], listener)

    def wait(self, message: int, listener: Listener | None = None) -> views.Result:
        """The message's result, now or when it comes, across restarts of the supervisor."""
        while True:
            try:
                result: views.Result = self.call("message.wait", listener, message=message)
                return result
            except Refusal as refusal:
                self._outlast(refusal, listener)

    def cancel(self, message: int) -> views.Result:
        """Take a message off the queue, or interrupt its turn."""
        result: views.Result = self.call("message.cancel", message=message)
        return result

    def log(self, thread: str, *, follow: bool = False, mark_seen: bool = False) -> Iterator[views.LogRow]:
        return self._pages("message.list", thread=thread, wait=follow, markSeen=mark_seen)

    def tool_calls(self, thread: str, *, after: int = 0) -> Iterator[views.ToolCall]:
        return self._pages("tool_call.list", after=after, thread=thread)

    def log_with_tools(
        self, thread: str, *, follow: bool = False, mark_seen: bool = False
    ) -> Iterator[views.LogRow | views.ToolCall]:
        """Messages and tool calls, oldest first. With `follow`, a call comes once it is over."""
        from heapq import merge
        from itertools import takewhile

        after = after_call = 0
        while True:
            # Messages are read first, so that every call that led to an answer is among the calls.
            rows = list(self._pages("message.list", after=after, thread=thread, markSeen=mark_seen))
            found = self.tool_calls(thread, after=after_call)
            calls = list(takewhile(lambda call: not follow or call["state"] != "running", found))
            # Within one millisecond, a request comes before a call, and a result after it.
            yield from merge(
                rows, calls, key=lambda row: (row["at"], ("REQUEST", "TOOL", "RESULT").index(row["class"]))
            )
            if not follow:
                return
            after, after_call = rows[-1]["id"] if rows else after, calls[-1]["id"] if calls else after_call
            self.call("log.wait", thread=thread, after=after, afterCall=after_call)

    def answer(self, thread: str, text: str, *, question: int | None = None) -> views.Thread:
        """Answer the thread's open question. If it has several, `question` is the id of one."""
        answered: views.Thread = self.call("question.answer", thread=thread, text=text, question=question)
        return answered

    def inbox(self) -> Iterator[views.LogRow]:
        """What no human has seen. From here on it counts as seen."""
        last = 0
        while page := [row for row in self.call("message.inbox") if row["id"] > last]:
            yield from page
            last = page[-1]["id"]

    # Sessions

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

    # Work

    def diff(self, thread: str, *, stat: bool = False, turn: int | None = None) -> views.Diff:
        method, which = ("thread.diff", {}) if turn is None else ("turn.diff", {"turn": turn})
        diff: views.Diff = self.call(method, None, thread=thread, stat=stat, **which)
        return diff

    def undo(self, thread: str, *, to: int | None = None, saved: int | None = None) -> views.Undone:
        undone: views.Undone = self.call("thread.undo", thread=thread, to=to, saved=saved)
        return undone

    def fork(
        self,
        thread: str,
        name: str,
        *,
        at: int | None = None,
        model: str | None = None,
        listener: Listener | None = None,
    ) -> views.Thread:
        fork: views.Thread = self.call("thread.fork", listener, thread=thread, name=name, at=at, model=model)
        return fork

    def sync(self, thread: str) -> views.Synced:
        synced: views.Synced = self.call("thread.sync", thread=thread)
        return synced

    def pull(self, thread: str, *, cwd: str | None = None) -> views.Pulled:
        pulled: views.Pulled = self.call("thread.pull", thread=thread, cwd=cwd)
        return pulled

    # The connection's project

    def configure(self, *, project: str | None = None, cwd: str | None = None, read_only: bool = False) -> None:
        """Pick the project, by name or by a folder in its repository. `read_only` cannot be undone."""
        self._configured.append({"project": project, "cwd": cwd, "readOnly": read_only})
        self.call("connection.configure", None, **self._configured[-1])

    def init(
        self, cwd: str, *, project: str | None = None, allow_hosts: Sequence[str] = (), write: bool = False
    ) -> views.Proposal:
        """Propose the config's entry for the repository around `cwd`, and with `write` put it there."""
        proposal: views.Proposal = self.call(
            "project.init", cwd=cwd, project=project, allowHosts=list(allow_hosts), write=write
        )
        return proposal

    def state(self) -> views.State:
        state: views.State = self.call("state")
        return state

    def set_launches(self, *, allowed: bool) -> views.State:
        state: views.State = self.call("launch.restore" if allowed else "launch.revoke")
        return state

    def tasks(self, *, sync: bool = False, listener: Listener | None = None) -> list[views.Task]:
        return list(self.call("task.sync" if sync else "task.list", listener))

    def task(self, ref: str) -> views.Task:
        return self._on_task("task.get", ref)

    def add_task(self, ref: str, title: str, body: str = "") -> views.Task:
        return self._on_task("task.add", ref, title=title, body=body)

    def close_task(self, ref: str) -> views.Task:
        return self._on_task("task.close", ref)

    def remove_task(self, ref: str) -> views.Task:
        return self._on_task("task.remove", ref)

    # The supervisor

    def status(self) -> views.Supervisor:
        status: views.Supervisor = self.call("supervisor.status")
        return status

    def reload(self, environment: Mapping[str, str] = os.environ) -> views.Supervisor:
        """Have the supervisor read its config again, and take its keys and PATH from `environment`."""
        text = {name: value for name, value in environment.items() if _is_text(name + value)}
        status: views.Supervisor = self.call("supervisor.reload", environment=text)
        return status

    def doctor(self) -> list[views.Check]:
        return list(self.call("supervisor.doctor"))

    def shutdown(self) -> None:
        """Return once every run has ended and the supervisor has exited."""
        import select

        from sandbox import syscalls

        process = syscalls.pidfd_open(self.status()["pid"])
        try:
            self.call("supervisor.shutdown")
            select.select([process], [], [])
        finally:
            os.close(process)

    def _on_thread(self, method: str, thread: str) -> views.Thread:
        view: views.Thread = self.call(method, thread=thread)
        return view

    def _on_task(self, method: str, ref: str, **params: str) -> views.Task:
        task: views.Task = self.call(method, None, ref=ref, **params)
        return task

    def _pages(self, method: str, cursor: str = "id", /, after: int = 0, **params: object) -> Iterator[Any]:
        while page := self.call(method, after=after, **params):
            yield from page
            after = page[-1][cursor]

    def _call_until_answered(self, method: str, listener: Listener | None, params: Mapping[str, object]) -> Any:
        """Call again if the supervisor goes away. The key among the parameters makes that safe."""
        while True:
            try:
                return self.call(method, listener, **params)
            except Refusal as refusal:
                if not self._autostart:
                    raise
                self._outlast(refusal, listener)

    def _warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)
            self.on_warning(text)

    def _find_data_root(self) -> str:
        try:
            return instance.data_root(self.config, instance.read_config(self.config))
        except Refusal:
            if (root := running_data_root(self.config)) is None:
                raise
            return root

    def _connect(self, autostart: bool) -> Connection:
        try:
            try:
                return Connection(self.data_root)
            except (FileNotFoundError, ConnectionError):
                if not autostart:
                    raise NotRunning from None
            from launcher.client.autostart import start_supervisor

            connection, self.warnings = start_supervisor(self.config, self.data_root)
            return connection
        except OSError as error:
            message = f"Cannot use the data root {self.data_root}: {error.strerror}."
            raise Refusal(Code.UNAVAILABLE, message) from None

    def _outlast(self, refusal: Refusal, listener: Listener | None) -> None:
        """Connect again. A supervisor that died is replaced; one that was shut down is waited for."""
        if refusal.code != Code.UNAVAILABLE or self._abandoned:
            raise refusal
        self.close()
        died = isinstance(refusal, Disconnected)
        if listener and not died:
            listener("note", {"text": "The supervisor was shut down. Waiting until it is started again."})
        while not self._abandoned:
            time.sleep(0.2)
            try:
                self.connection = self._connect(autostart=died)
                for params in self._configured:
                    self.call("connection.configure", None, **params)
                return
            except NotRunning:
                continue
        raise refusal


def _encoded(files: Files) -> list[dict[str, str]] | None:
    return [{"name": name, "data": binascii.b2a_base64(data, newline=False).decode()} for name, data in files] or None


def _new_key() -> str:
    return os.urandom(12).hex()


def _is_text(value: str) -> bool:
    return value.encode(errors="replace").decode() == value
