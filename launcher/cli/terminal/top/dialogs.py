"""The dialogs that open over the dashboard."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Footer, Input, Static

from launcher.cli.output import inert
from launcher.cli.report_text import as_text
from launcher.cli.terminal.conversation import plain
from launcher.client import views
from launcher.client.display.figures import whose

_DIFF_LINES = 5000
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan", "d": "bold", "#": "bold yellow"}


class Ask(ModalScreen[str]):
    """Asks for one line of text. Its result is that line, or an empty string if it is cancelled."""

    BINDINGS: ClassVar[list[BindingType]] = [("escape", "dismiss('')", "Cancel")]
    DEFAULT_CSS = "Ask { align: center middle; } Ask Input { width: 90%; border: round $accent; }"

    def __init__(self, question: str) -> None:
        super().__init__()
        self._question = question

    def compose(self) -> ComposeResult:
        line = Input()
        line.border_title, line.border_subtitle = self._question, "Esc cancels"
        yield line

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value)


class Settle(Ask):
    """Shows a need in full, above the line that settles it."""

    DEFAULT_CSS = """
    Settle VerticalScroll { width: 90%; height: auto; max-height: 70%; padding: 1 2; background: $panel; }
    """
    AUTO_FOCUS = "Input"

    def __init__(self, need: views.Need, hint: str) -> None:
        super().__init__(hint)
        self._need = need

    def compose(self) -> ComposeResult:
        yield VerticalScroll(Static(plain(f"{whose(self._need)} {self._need['text']}")))
        yield from super().compose()


class Report(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [("escape,q", "dismiss", "Back")]
    DEFAULT_CSS = "Report { background: $surface; }"

    def __init__(self, report: views.Report) -> None:
        super().__init__()
        self._report = report

    def compose(self) -> ComposeResult:
        columns, rows = self.app.size
        lines = as_text(self._report, max(columns, 80) - 2, rows)  # The scroll bar takes two columns.
        with VerticalScroll():
            yield Static(Text("\n").join(Text.from_ansi(f"\x1b[{style or 0}m{inert(line)}") for line, style in lines))
        yield Footer()


class Diff(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [("escape,q", "dismiss", "Back")]
    DEFAULT_CSS = "Diff { background: $surface; }"

    def __init__(self, diff: views.Diff) -> None:
        super().__init__()
        self._diff = diff

    def compose(self) -> ComposeResult:
        diff = self._diff
        text = "".join(f"# {commit}\n" for commit in diff["commits"]) + diff["diff"]
        text += f"# Uncommitted work:\n{diff['uncommittedDiff']}" if diff["uncommitted"] else ""
        text += "".join(f"# Not shown: {place}\n" for place in diff["elsewhere"])
        lines = (text or "No changes.").split("\n")
        lines[_DIFF_LINES:] = ["# `mosaic diff` shows the rest."] * (len(lines) > _DIFF_LINES)
        with VerticalScroll():
            yield Static(Text("\n").join(plain(line[:1000], _DIFF_STYLES.get(line[:1], "")) for line in lines))
        yield Footer()
