"""The dashboard. Threads are pushed by `watch`; only the clock and the load are polled."""

import asyncio
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, ClassVar

from rich.text import Text
from textual import work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.notifications import SeverityLevel
from textual.widgets import DataTable, Footer, RichLog, Static

from launcher.cli.commands.landing import landing_text
from launcher.cli.commands.sessions import undone_text
from launcher.cli.output import inert
from launcher.cli.terminal.conversation import Conversation, plain
from launcher.cli.terminal.top import dialogs, needs, rows
from launcher.client import Client, Refusal, views
from launcher.client.display.figures import budget_text, dollars_text, whose
from launcher.client.display.report_words import of_shift
from launcher.client.display.thread_order import as_tree
from launcher.contract.evidence_words import as_lines
from launcher.contract.sums import total_cost


class Heard(Message):
    """A `watch` notification, passed from the thread that listens for it to the app."""

    def __init__(self, source: Client, method: str, params: dict[str, Any]) -> None:
        super().__init__()
        self.source, self.method, self.params = source, method, params


class Top(App[Refusal]):
    TITLE = "mosaic top"
    ENABLE_COMMAND_PALETTE = False
    CSS = """
    #summary { background: $panel; height: auto; max-height: 5; }
    #needs { height: auto; }
    DataTable { height: auto; max-height: 50%; }
    #details { background: $panel; height: auto; max-height: 3; }
    RichLog { height: 1fr; overflow-x: hidden; }
    #writing { height: auto; max-height: 3; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("n", "settle", "Settle", show=False),  # The line of the first need shows this key.
        ("m", "send", "Message"),
        ("t", "steer", "Steer"),
        ("i", "interrupt", "Interrupt"),
        ("s", "stop", "Stop"),
        ("r", "resume", "Resume"),
        ("c", "clear", "Clear"),
        ("u", "undo", "Undo"),
        ("d", "diff", "Diff"),
        Binding("k", "check", "Check", show=False),
        Binding("e", "evidence", "Evidence", show=False),
        Binding("o", "report", "Report", show=False),
        Binding("l", "launches", "Launches", show=False),  # The summary shows this key. The footer is full.
        Binding("g", "land", "Land", show=False),  # The summary shows this key too.
        ("q", "quit", "Quit"),
    ]

    def __init__(self, config: str) -> None:
        super().__init__()
        self.threads: dict[str, views.Thread] = {}
        self._project_needs: list[views.Need] = []
        self.selected: str | None = None
        self._config = config
        self._launches: dict[str, str] = {}
        self._work: list[views.Shift] = []
        self._loads: dict[int, rows.Load] = {}
        self._drawn: dict[str, dict[str, Text]] = {}
        self._widths: dict[str, int] = {}
        self._conversation = Conversation("")
        self._overview: Client | None = None
        self._following: Client | None = None
        self._checking: set[Client] = set()
        """These are hung up at the end, because the app cannot quit while one waits."""
        self.table: DataTable[Text] = DataTable(cursor_type="row", cursor_foreground_priority="renderable")
        self.pane = RichLog(wrap=True, max_lines=2000, min_width=20)
        self.summary, self.details, self.writing = (Static(id=name) for name in ("summary", "details", "writing"))
        self.needs = Static(id="needs")

    def compose(self) -> ComposeResult:
        yield from (self.summary, self.needs, self.table, self.details, self.pane, self.writing, Footer(compact=True))

    def on_mount(self) -> None:
        for number in (signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, self.exit)
        self._overview = self._watch(None)
        self.set_interval(2, self._measure)

    def on_unmount(self) -> None:
        for client in filter(None, (self._overview, self._following, *self._checking)):
            client.abandon()

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    def on_heard(self, heard: Heard) -> None:
        if heard.source is self._overview and heard.method == "ended":
            self.exit(heard.params["refusal"])
        elif heard.source is self._overview:
            for name in heard.params["removed"]:
                self.threads.pop(name, None)
            self.threads |= {thread["name"]: thread for thread in heard.params["threads"]}
            self._launches, self._project_needs = heard.params["launches"], heard.params["projectNeeds"]
            self._work = heard.params["work"]
            self._draw()
        elif heard.source is self._following:
            for renderable in self._conversation.hear(heard.method, heard.params):
                self.pane.write(renderable, expand=True)
            self.writing.update(plain(self._conversation.pending.strip()[-2 * self.size.width :]))

    def on_data_table_row_highlighted(self) -> None:
        name = list(self._drawn)[self.table.cursor_row] if self._drawn else None
        if name != self.selected:
            self.selected, self._conversation = name, Conversation(name or "")
            self.pane.clear()
            if self._following:
                self._following.abandon()
            self._following = self._watch(name) if name else None
            self._describe()

    def action_send(self) -> None:
        self._ask("Message to {}", lambda client, name, text: client.send(name, text))

    def action_steer(self) -> None:
        def steer(client: Client, name: str, text: str) -> None:
            self.notify(client.steer(name, text).get("note", f"{name} hears this at its next step."), markup=False)

        self._ask("Steer the turn of {}", steer)

    def action_settle(self) -> None:
        def typed(text: str | None) -> None:
            if need and text:
                self._act(whose(need), lambda client, _: needs.settle(client, need, text))

        if need := next(iter(needs.in_order(self.threads.values(), self._project_needs, self.selected)), None):
            self.push_screen(dialogs.Settle(need, needs.HINTS[need["kind"]]), typed)

    def action_clear(self) -> None:
        ways = {"yes": Client.clear, "note": Client.hand_off}
        question = "Clear the memory of {}? Type yes, or note to have it write one for its successor first"
        self._ask(question, lambda client, name, text: text in ways and ways[text](client, name))

    def action_undo(self) -> None:
        def undo(client: Client, name: str, text: str) -> None:
            if text == "yes":
                undone = client.undo(name)
                self.notify(inert(" ".join([undone_text(name, undone), *undone["warnings"]])), timeout=20, markup=False)

        self._ask("Undo the last turn of {}? Type yes", undo)

    def action_land(self) -> None:
        def land(client: Client, name: str, text: str) -> None:
            if text == "yes":
                client.land(name, lambda _, note: self.notify(inert(note["text"]), markup=False))

        self._ask("Land the commits of {}? Type yes", land)

    def action_interrupt(self) -> None:
        self._act(self.selected, Client.interrupt)

    def action_stop(self) -> None:
        self._act(self.selected, Client.stop)

    def action_resume(self) -> None:
        self._act(self.selected, Client.resume)

    def action_diff(self) -> None:
        def show(client: Client, name: str) -> None:
            diff = client.diff(name)
            self.call_later(self.push_screen, dialogs.Diff(diff))

        self._act(self.selected, show)

    def action_report(self) -> None:
        def show(client: Client, name: str) -> None:
            client.configure(project=self.threads[name]["project"])
            self.call_later(self.push_screen, dialogs.Report(client.report()))

        self._act(self.selected, show)

    def action_check(self) -> None:
        def check(client: Client, name: str) -> None:
            self.notify(f"Checking the last commit of {name}.")
            with self._left_at_quit(client):
                found = client.check(name)
            end = "" if found["ok"] else "\n" + "\n".join(found["log"].split("\n")[-5:])[-500:]
            text = f"The check of {name} {'passed' if found['ok'] else 'failed'} on {found['commit'][:10]}.{end}"
            self.notify(inert(text), severity="information" if found["ok"] else "error", timeout=20, markup=False)

        self._act(self.selected, check)

    def action_evidence(self) -> None:
        def gather(client: Client, name: str) -> None:
            self.notify(f"Gathering the evidence for {name}.")
            with self._left_at_quit(client):
                found = client.evidence(name)
            text = "\n".join([f"The evidence for {name}", *(line[:200] for line in as_lines(found, 3)[:10])])
            severity: SeverityLevel = "error" if found["verdict"] == "weakened" else "information"
            self.notify(inert(text), severity=severity, timeout=30, markup=False)

        self._act(self.selected, gather)

    @contextmanager
    def _left_at_quit(self, client: Client) -> Iterator[None]:
        """For a call that may take as long as a check, and that quitting is not to wait for."""
        self._checking.add(client)
        try:
            yield
        finally:
            self._checking.remove(client)

    def action_launches(self) -> None:
        def switch(client: Client, name: str) -> None:
            client.configure(project=(project := self.threads[name]["project"]))
            client.set_launches(allowed=self._launches[project] == "revoked")

        self._act(self.selected, switch)

    def _ask(self, question: str, action: Callable[[Client, str, str], object]) -> None:
        def answered(text: str | None) -> None:
            if text:
                self._act(selected, lambda client, name: action(client, name, text))

        if selected := self.selected:
            self.push_screen(dialogs.Ask(question.format(selected)), answered)

    @work(thread=True)
    def _act(self, name: str | None, action: Callable[[Client, str], object]) -> None:
        try:
            with Client(self._config) as client:
                if name:
                    action(client, name)
        except Refusal as refusal:
            self.notify(inert(str(refusal)), severity="error", markup=False)

    @work(thread=True, exclusive=True, group="load")
    def _measure(self) -> None:
        self._loads = rows.loads(thread["pid"] for thread in list(self.threads.values()) if thread["pid"])
        self.call_later(self._draw)

    def _watch(self, thread: str | None) -> Client | None:
        def listen() -> None:
            with client, suppress(RuntimeError):  # Posting a message raises this once the app has closed.
                try:
                    client.watch(lambda *news: self.post_message(Heard(client, *news)), thread, history=20)
                except Refusal as refusal:
                    self.post_message(Heard(client, "ended", {"refusal": refusal}))

        try:
            client = Client(self._config, autostart=False)
        except Refusal as refusal:
            self.exit(refusal)
            return None
        threading.Thread(target=listen, daemon=True).start()
        return client

    def _draw(self) -> None:
        columns = [name for name in rows.COLUMNS if self.size.width >= rows.WIDE or name not in rows.ONLY_WHEN_WIDE]
        tree = as_tree(self.threads.values())
        fresh = {t["name"]: rows.cells(branch, t, self._loads.get(t["pid"] or 0)) for branch, t in tree}
        # The table would measure a column only after it has drawn the new cell, and then keep showing that cut off.
        # While the rows stay the same no column shrinks, so that the table is seldom rebuilt.
        least = self._widths if list(fresh) == list(self._drawn) else {}
        widths = {
            column: max(len(column), least.get(column, 0), *(cells[column].cell_len for cells in fresh.values()))
            for column in columns
        }
        if (list(fresh), widths) != (list(self._drawn), self._widths):
            self.table.clear(columns=True)
            for column, width in widths.items():
                self.table.add_column(column, key=column, width=width)
            for name, cells in fresh.items():
                self.table.add_row(*(cells[column] for column in columns), key=name)
            if self.selected in fresh:
                self.table.move_cursor(row=list(fresh).index(self.selected))
        else:
            for name, column in ((name, column) for name in fresh for column in columns):
                if fresh[name][column].plain != self._drawn[name][column].plain:
                    self.table.update_cell(name, column, fresh[name][column])
        self._drawn, self._widths = fresh, widths
        self.on_data_table_row_highlighted()
        self._describe()

    def _describe(self) -> None:
        threads = self.threads.values()
        self.needs.display = bool(waiting := needs.in_order(threads, self._project_needs, self.selected))
        self.needs.update(needs.lines(waiting, self.size.width))
        revoked = ", ".join(project for project, state in self._launches.items() if state == "revoked")
        switch = (
            (f" Launches REVOKED in {revoked} (l) ", "bold white on red")
            if revoked
            else (" Launches allowed (l) ", "green")
        )
        busy, unread = sum(t["state"] == "busy" for t in threads), sum(t["unread"] for t in threads)
        landing = sum(map(rows.is_landing, threads))
        cost = dollars_text(total_cost([t["teamCost"] for t in threads if not t["countedWith"]]), "cost unknown")
        totals = f" {len(threads)} threads, {busy} busy, {unread} unread, {landing} landing (g), {cost}"
        work = (plain(f"\n {each['project']}: {of_shift(each)}", "cyan") for each in self._work)
        self.summary.update(Text.assemble(switch, totals, plain(rows.waits_text(threads), "bold yellow"), *work))
        if not (thread := self.threads.get(self.selected or "")):
            return self.details.update(" No threads. Start one with `mosaic start NAME`.")
        cells = self._drawn[thread["name"]]
        hidden = [f"{name.lower()} {cells[name]}" for name in rows.COLUMNS if name not in self._widths and cells[name]]
        budget = budget_text(thread) if thread["budget"] is not None else None
        found = thread["landing"] and thread["landing"]["pullRequest"]
        facts = [
            found and f"{found['url']} {found['why']}",
            thread["role"],
            thread["harness"],
            thread["model"],
            thread["effort"] and f"effort {thread['effort']}",
            *hidden,
            budget,
            thread["compactions"]["reason"],
            thread["why"],
            thread["landing"] and landing_text(thread["landing"]).partition("\n")[0].removeprefix(f"{thread['name']} "),
        ]
        return self.details.update(plain(f" {thread['name']}: {', '.join(filter(None, facts))}"))
