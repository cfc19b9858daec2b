"""`exec`, `attach` and `open` on a real terminal, and the manners of the other commands."""

import signal
import threading

import pytest

from fixtures.model_replies import Say, shell
from tests.support.instance import kill, until
from tests.support.terminal import Terminal


def test_exec_gets_a_terminal_of_its_own_that_follows_ours(mosaic):
    mosaic("start", "t")
    with Terminal(mosaic, "exec", "t", "--", "bash") as terminal:
        terminal.sees("$")
        terminal.type("stty size; ls /dev/pts | xargs echo only\r")
        terminal.sees("40 100\nonly 0 ptmx")
        terminal.resize(30, 90)
        terminal.type("until [ \"$(stty size)\" = '30 90' ]; do sleep 0.05; done; echo re''sized; sleep 600\r")
        terminal.sees("resized")
        terminal.until(lambda: "sleep" in mosaic.ask("t", "SH pgrep -fl '^sleep 600'"))
        terminal.type("\x03")
        terminal.sees("^C")
        terminal.type("exit 7\r")
        assert terminal.ends() == 7
    with Terminal(mosaic, "exec", "t", "--", "nonesuch") as terminal:
        assert (terminal.ends(), "No such file" in terminal.text) == (127, True)


@pytest.mark.parametrize(
    "command", [["exec", "t", "--", "sh", "-c", r"printf '\033[?25lt: idle'; sleep 600"], ["attach", "t"], ["top"]]
)
@pytest.mark.parametrize("end", ["sigterm", "supervisor"])
def test_the_terminal_is_restored_however_it_ends(mosaic, command, end):
    mosaic("start", "t")
    with Terminal(mosaic, *command) as terminal:
        terminal.sees("idle")
        terminal.process.send_signal(signal.SIGTERM) if end == "sigterm" else kill(mosaic.supervisor())
        assert terminal.ends() >= 0
        assert ("went away" in terminal.text) is (end == "supervisor")


def test_attach_shows_history_streams_markdown_and_is_shared_by_two_terminals(mosaic, model):
    mosaic.use("pi-1.10.0", model)
    mosaic("start", "t", "-m", "An earlier question")
    model.script(
        shell("echo hi"),
        Say("Some **bold** List<T>.\n\nHalf" + "way there." + "." * 18, pause=(rest := threading.Event())),
    )
    with Terminal(mosaic, "attach", "t") as first, Terminal(mosaic, "attach", "t") as second:
        for terminal in (first, second):
            terminal.sees("you: An earlier question\nok")
        first.type("line one\x1b\rline two\r")
        for terminal in (first, second):
            terminal.sees("bash: echo hi\n    hi\nSome bold List<T>.\n\nHalf")
        assert "line one\nline two" in model.requests[-1].text
        first.resize(20, 60)
        rest.set()
        first.sees("Halfway there.")
        first.sees("210 tokens")
        first.sees("t: idle")
        first.type("\x1b[A")
        first.sees("> line one")
        first.type("\x03\x04")
        assert first.ends() == 0
    assert mosaic.thread("t")["unread"] == 0


def test_attach_interrupts_runs_its_commands_and_leaves_the_turn_going(mosaic):
    mosaic.configure(idleSeconds=0.2)
    mosaic("start", "t")
    with Terminal(mosaic, "attach", "t") as terminal:
        terminal.sees("t: ")
        terminal.enter(r"SH printf '\033]0;owned\007 &#27;[2J'")
        terminal.sees(r"\x1b]0;owned\x07")
        terminal.enter("SLEEP 600")
        terminal.sees("t: busy")
        terminal.type("\x03")
        terminal.sees("The turn failed: interrupted")
        for command, shown in [("/compact", "compactions 1"), ("/clear", "Cleared."), ("/stop", "t: stopped")]:
            terminal.enter(command)
            terminal.sees(shown)
        terminal.enter("SH until [ -e go ]; do sleep 0.1; done")
        terminal.sees("you: SH until")
        assert terminal.screen.title == ""
    mosaic.run("exec", "t", "--", "touch", "go")
    assert until(lambda: mosaic("inbox"))[0]["ok"]


@pytest.mark.parametrize("harness", ["pi-1.10.0"], indirect=True)
def test_a_fork_made_in_pis_ui_is_followed_and_adds_no_compaction(mosaic, harness, model):
    mosaic.configure(harnesses={"pi": {"settings": {"compaction": {"keepRecentTokens": 10}}}})
    mosaic("start", "t", "-m", "Some words. " * 50)
    mosaic.ask("t", "More words. " * 50)
    mosaic("compact", "t")
    model.script(Say("Said in the fork"))
    with Terminal(mosaic, "open", "t") as terminal:
        terminal.sees("claude-sonnet-5")
        terminal.enter("/clone")
        terminal.sees("Cloned")
        terminal.enter("Go on")
        terminal.sees("Said in the fork")
    mosaic.ask("t", "And now?")
    assert "Said in the fork" in model.requests[-1].text
    assert (len(list(mosaic.store("t").glob("session/*"))), mosaic.count("t")) == (2, (1, None))


def test_screens_are_refused_without_a_terminal_or_a_ui(mosaic):
    mosaic("start", "t")
    assert "needs a terminal" in mosaic.run("attach", "t", status=2).stderr
    with Terminal(mosaic, "open", "t") as terminal:
        assert (terminal.ends(), "has no terminal UI" in terminal.text) == (1, True)


def test_tables_are_aligned_on_a_terminal_and_no_color_is_honoured(mosaic):
    mosaic("task", "add", "a-long-reference", "Title \x1b[31m")
    for variables, styled in (({}, True), ({"NO_COLOR": "1"}, False)):
        with Terminal(mosaic, "task", "list", **variables) as terminal:
            terminal.ends()
            assert terminal.text.split("\n")[:2] == [
                "TASK              STATE  ORIGIN  TITLE",
                "a-long-reference  open   local   Title \\x1b[31m",
            ]
            assert (b"\x1b" in terminal.raw) is styled
    assert mosaic.run("task", "list").stdout == "a-long-reference\topen\tlocal\tTitle \\x1b[31m\n"


def test_a_slow_start_spins_and_a_diff_is_shown_as_text(mosaic, repo):
    mosaic.configure(projects={"default": {"setup": r"sleep 1; printf '\033]0;owned\007' > new"}})
    with Terminal(mosaic, "start", "t", "--repo", repo) as terminal:
        terminal.sees("Starting t")
        assert (terminal.ends(), "Starting" in terminal.text) == (0, False)
    with Terminal(mosaic, "diff", "t") as terminal:
        terminal.sees(r"+\x1b]0;owned\x07")


@pytest.mark.parametrize(
    ("line", "offered"), [("mosaic sta", {"start", "state"}), ("mosaic stop lo", {"login", "logout"})]
)
def test_the_shell_completes_commands_and_thread_names(mosaic, line, offered):
    for name in ("login", "logout", "search"):
        mosaic("start", name)
    asked = {
        "_ARGCOMPLETE": "1",
        "COMP_LINE": line,
        "COMP_POINT": str(len(line)),
        "_ARGCOMPLETE_STDOUT_FILENAME": "words",
    }
    mosaic.run("", env=mosaic.environment | asked)
    assert set((mosaic.cwd / "words").read_text().split("\v")) == offered
    assert "complete " in mosaic.run("completion", "bash").stdout
