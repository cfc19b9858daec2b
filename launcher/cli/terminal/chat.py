"""`mosaic attach`. Finished blocks of text scroll away, and the unfinished block shows just above the prompt."""

import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from prompt_toolkit import PromptSession
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.patch_stdout import patch_stdout
from rich.console import Console, Group, RenderableType

from launcher.cli.output import inert
from launcher.cli.terminal.conversation import Conversation, plain
from launcher.client import Client, Refusal, views
from launcher.client.display.figures import context_bar, cost_text, count_text

HISTORY = 20

_COMMANDS: dict[str, tuple[Callable[[Client, str], object], str]] = {
    "/compact": (Client.compact, "Compacted."),
    "/handoff": (Client.hand_off, "Cleared. The agent will know only the note that it wrote."),
    "/clear": (Client.clear, "Cleared. The agent remembers nothing from before."),
    "/stop": (Client.stop, "Stopped. A message starts it again."),
}


class Chat:
    def __init__(self, config: str, thread: views.Thread) -> None:
        self._config = config
        self._thread = thread
        self._conversation = Conversation(thread["name"])
        self._console = Console(force_terminal=True, highlight=False)
        self._ordered_calls = ThreadPoolExecutor(1)
        self._slow_calls = ThreadPoolExecutor(1)
        self._ended: Refusal | None = None
        self._prompt: PromptSession[str] = PromptSession(
            self._above_input,
            multiline=True,
            key_bindings=self._keys(),
            bottom_toolbar=self._status,
            erase_when_done=True,
        )

    def run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: self._leave())
        with patch_stdout(raw=True):
            self._prompt.prompt(pre_run=threading.Thread(target=self._watch, daemon=True).start)
            self._ordered_calls.shutdown()  # Finish sending what was typed, even after Ctrl-D.
        if self._ended:
            raise self._ended

    def _keys(self) -> KeyBindings:
        keys = KeyBindings()

        @keys.add("enter")
        def submit(event: KeyPressEvent) -> None:
            if (text := event.current_buffer.text).strip():
                event.current_buffer.reset(append_to_history=True)
                self._submit(text)

        @keys.add("c-s")
        def steer(event: KeyPressEvent) -> None:
            if (text := event.current_buffer.text).strip():
                event.current_buffer.reset(append_to_history=True)
                self._ordered_calls.submit(self._call, lambda client, name: self._steer(client, name, text))

        @keys.add("c-c")
        def interrupt(event: KeyPressEvent) -> None:
            # A message may have been sent an instant ago. So queue the interrupt behind it, and send it on an
            # empty prompt even if the thread looks idle.
            if self._thread["state"] == "busy" or not event.current_buffer.text:
                self._ordered_calls.submit(self._call, Client.interrupt)
            else:
                event.current_buffer.reset()

        keys.add("escape", "enter")(lambda event: event.current_buffer.newline(copy_margin=False))
        keys.add("c-d", filter=Condition(lambda: not self._prompt.default_buffer.text))(lambda _: self._leave())
        return keys

    def _submit(self, text: str) -> None:
        if text.strip() in _COMMANDS:
            # These two wait for the turn to end. They have their own executor so that they cannot delay a /stop.
            executor = self._slow_calls if text.strip() in ("/compact", "/handoff") else self._ordered_calls
            executor.submit(self._call, *_COMMANDS[text.strip()])
        elif text.startswith("/answer "):
            self._ordered_calls.submit(self._call, lambda client, name: client.answer(name, text.partition(" ")[2]))
        else:
            self._ordered_calls.submit(self._call, lambda client, name: client.send(name, text))

    def _steer(self, client: Client, name: str, text: str) -> None:
        self._show(plain(client.steer(name, text).get("note", "The agent hears this at its next step."), "dim"))

    def _call(self, action: Callable[[Client, str], object], done: str = "") -> None:
        try:
            with Client(self._config) as client:
                action(client, self._thread["name"])
        except Refusal as refusal:
            return self._show(plain(f"{refusal} ({refusal.code})", "red"))
        return self._show(plain(done, "dim")) if done else None

    def _watch(self) -> None:
        try:
            with Client(self._config) as client:
                client.watch(self._on_notification, self._thread["name"], history=HISTORY, present=True)
        except Refusal as refusal:
            self._ended = refusal
            self._leave()

    def _on_notification(self, method: str, params: dict[str, Any]) -> None:
        if method == "threads" and params["threads"]:
            self._thread = params["threads"][0]
        for renderable in self._conversation.hear(method, params):
            self._show(renderable)
        self._prompt.app.invalidate()

    def _show(self, renderable: RenderableType) -> None:
        with self._console.capture() as drawn:
            # Outside a group, Rich would wrap a line that asks to be cut short.
            self._console.print(Group(renderable), width=os.get_terminal_size(1).columns)
        sys.stdout.write(drawn.get())

    def _leave(self) -> None:
        app = self._prompt.app
        if app.loop:
            with suppress(RuntimeError):  # The event loop has already closed.
                app.loop.call_soon_threadsafe(
                    lambda: None if app.is_done or not app.is_running else app.exit(result="")
                )

    def _above_input(self) -> StyleAndTextTuples:
        writing = inert(self._conversation.pending[-600:]).strip().split("\n")[-8:]
        return [("", "".join(f"{line}\n" for line in writing if line)), ("bold", "> ")]

    def _status(self) -> str:
        thread = self._thread
        parts = [
            f"{thread['name']}: {thread['state']}"
            + (f", {thread['queue'] - 1} waiting" if thread["queue"] > 1 else ""),
            *(["asks you: /answer TEXT"] if thread["questions"] else []),
            f"context {context_bar(thread['context'])}",
            cost_text(thread["usage"]),
            f"compactions {count_text(thread['compactions'])}",
            "^S steers" if thread["state"] == "busy" else "^D leaves",
        ]
        return inert(" | ".join(parts))
