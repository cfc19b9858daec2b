"""The count through a supervisor, with the stub in a real sandbox."""

import os
import pty
import signal

import psutil
import pytest

from tests.support.instance import kill, until
from tests.support.transcripts import HEADER, append, boundary, compaction, message

SESSION = "/mosaic/store/session"


def test_a_compaction_is_counted_in_the_middle_of_its_turn(mosaic):
    mosaic("start", "t")
    mosaic.post("t", "COMPACT\nCOMPACT\nSLEEP 600")
    until(lambda: mosaic.count("t") == (2, None))
    assert mosaic.thread("t")["state"] == "busy"


def test_collections_come_before_the_spawn_at_the_exit_and_in_the_sweep(mosaic):
    mosaic("start", "t", "-m", "hello")
    (transcript,) = mosaic.store("t").glob("session/*")
    append(transcript, compaction("unannounced"))
    assert mosaic("stop", "t")["compactions"]["count"] == 1
    append(transcript, compaction("while-stopped"))
    assert mosaic("resume", "t")["compactions"]["count"] == 2
    append(transcript, compaction("before-the-crash"))
    kill(mosaic.supervisor())
    assert mosaic("ls")[0]["compactions"]["count"] == 3


def test_compact_waits_for_the_turn_and_leaves_a_stopped_thread_stopped(mosaic):
    mosaic("start", "t")
    message = mosaic.post("t", "SLEEP 1\nSH echo whole")
    assert mosaic("compact", "t")["compactions"]["count"] == 1
    assert mosaic("wait", message)["text"] == "whole\n"
    mosaic("stop", "t")
    thread = mosaic("compact", "t")
    assert (thread["state"], thread["pid"], thread["compactions"]["count"]) == ("stopped", None, 2)


def test_a_ledger_that_is_a_folder_changes_nothing_of_the_run(mosaic):
    def life(name):
        answers = [mosaic.ask(name, text) for text in ("COMPACT", "SH echo fine")]
        mosaic("stop", name)
        return answers, mosaic.kinds(name), [(e["reason"], e["code"], e["signal"]) for e in mosaic.events(name, "exit")]

    for name in ("healthy", "broken"):
        mosaic("start", name, "-m", "hello")
        mosaic("stop", name)
    (ledger := mosaic.store("broken") / "compactions.jsonl").unlink()
    ledger.mkdir()
    assert life("broken") == life("healthy")
    assert (mosaic.count("broken"), mosaic.count("healthy")) == ((None, "store-unreadable"), (1, None))
    assert "unknown (store-unreadable)" in mosaic.run("ls").stdout


def test_an_empty_ledger_and_a_failed_collection_at_exit_never_read_as_known(mosaic):
    mosaic("start", "t", "-m", "COMPACT")
    ledger = mosaic.store("t") / "compactions.jsonl"
    aside = ledger.rename(ledger.with_name("aside"))
    ledger.mkdir()
    mosaic("stop", "t")
    ledger.rmdir()
    aside.rename(ledger)
    assert mosaic.count("t") == (1, "store-unreadable")
    mosaic("shutdown")
    assert "≥1 (store-unreadable)" in mosaic.run("sessions", "t").stdout
    mosaic("resume", "t")
    assert mosaic.count("t") == (1, None)
    ledger.write_bytes(b"")
    assert mosaic.count("t") == (None, "not-collected")


@pytest.mark.parametrize(
    ("mischief", "reason"),
    [
        ("mkfifo z.jsonl", "store-unreadable"),
        ("ln -s {host} z.jsonl", "store-unreadable"),
        ("truncate -s 10G z.jsonl", "not-collected"),
        ("seq -f z%g.jsonl 20000 | xargs touch", "not-collected"),
        ("(printf '[%.0s' $(seq 5000); printf ']%.0s' $(seq 5000); echo) | tee -a *.jsonl", "store-incomplete"),
        ("truncate -s 0 *.jsonl", "store-incomplete"),
        (r"""printf '\n{{"text": "\\ud800"}}\r\n' | tee -a *.jsonl""", None),
    ],
    ids=["fifo", "symlink", "sparse", "many", "deep", "truncated", "untidy"],
)
def test_what_an_agent_does_to_its_folder_gives_a_reason_and_harms_no_neighbour(mosaic, mischief, reason):
    append(host := mosaic.folder / "host.jsonl", HEADER, compaction("host"))
    mosaic("start", "neighbour")
    mosaic("start", "t", "-m", "COMPACT\nSH true")
    mosaic.ask("t", f"SH cd {SESSION}; {mischief.format(host=host)}")
    with mosaic.spawn("stop", "t") as stop:
        assert mosaic.ask("neighbour", "SH echo here") == "here\n"
        assert stop.wait() == 0
    assert mosaic.count("t") == (1, reason)
    assert psutil.Process(mosaic.supervisor()).memory_info().rss < 200 << 20
    mosaic("rm", "t")


@pytest.mark.parametrize(
    ("setting", "files"),
    [
        ({"compactionReadBytes": 1 << 20}, {"z": [message("x" * (1 << 20))]}),
        ({"compactionStreams": 32}, {f"z{n}": [] for n in range(32)}),
    ],
)
def test_each_limit_comes_from_the_config(mosaic, setting, files):
    mosaic.configure(**setting)
    mosaic("start", "t", "-m", "COMPACT")
    folder = mosaic.store("t") / "session"
    for name, lines in files.items():
        append(folder / f"{name}.jsonl", HEADER, *lines)
    mosaic("stop", "t")
    assert mosaic.count("t") == (1, "not-collected")
    mosaic.configure(**{key: value * 2 for key, value in setting.items()})
    mosaic("reload")
    assert mosaic("resume", "t")["compactions"]["known"]


@pytest.mark.parametrize("crash", [False, True])
def test_a_boundary_that_was_announced_and_never_written_is_missed(mosaic, crash):
    """A program in Claude Code's place, because the real one cannot be made to lose a line on cue."""
    announce = '{"type": "system", "subtype": "compact_boundary", "uuid": "lost"}'
    command = ["sh", "-c", f"echo '{announce}'; exec cat >/dev/null"]
    mosaic.environment["ANTHROPIC_API_KEY"] = "made-up"
    mosaic.configure(
        harnesses={"claude": {"command": command}}, providers={"anthropic": {"baseUrl": "http://127.0.0.1:9"}}
    )
    mosaic("start", "t", "--harness", "claude")
    until(lambda: len(mosaic.events("t", "compactions")) > 2)
    kill(mosaic.supervisor()) if crash else mosaic("stop", "t")
    assert mosaic("ls")[0]["compactions"]["reason"] == "store-incomplete"


def test_scan_needs_no_supervisor_and_shows_progress_only_on_a_terminal(mosaic):
    append(transcript := mosaic.cwd / "a.jsonl", boundary("1"))
    assert mosaic("scan", "a.jsonl") == {"count": 1, "known": True, "reason": None, "at": None}
    append(transcript, b"{}\n" * 8_000_000)
    ours, theirs = pty.openpty()
    with mosaic.spawn("scan", ".", stderr=theirs) as scan:
        assert b"Scanning: " in os.read(ours, 100)
        scan.send_signal(signal.SIGINT)  # The rest would take many seconds.
        assert (scan.stdout.read(), scan.wait()) == ("", 130)
    os.close(ours)
    os.close(theirs)
    assert not mosaic.root.exists()
