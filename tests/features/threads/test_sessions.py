"""Named sessions, `clear`, and adopted stores."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.transcripts import AT, HEADER, append, boundary, compaction, line

MEMORY = "SH cat /mosaic/store/session/*"


def summary(sessions):
    return [(s["name"], s["default"], s["compactions"]["count"], s["compactions"]["reason"]) for s in sessions]


def test_each_named_session_has_its_own_memory_and_count(mosaic):
    mosaic("start", "t", "-m", "COMPACT\nSH echo first-memory")
    assert summary(mosaic("sessions", "t", "--new", "side")) == [
        ("main", True, 1, None),
        ("side", False, None, "not-collected"),
    ]
    mosaic.refusal("sessions", "t", "--new", "side", code="exists")
    mosaic.refusal("sessions", "t", "--use", "other", code="not-found")
    main, _ = mosaic("sessions", "t", "--use", "side")
    assert mosaic.thread("t")["state"] == "idle"
    assert "first-memory" not in mosaic.ask("t", f"COMPACT\nCOMPACT\n{MEMORY}")
    assert summary(mosaic("sessions", "t", "--use", main["id"])) == [("main", True, 1, None), ("side", False, 2, None)]
    assert "first-memory" in mosaic.ask("t", MEMORY)


def test_clear_retires_the_memory_and_keeps_the_workspace_and_the_queue(mosaic):
    mosaic("start", "t", "-m", "COMPACT\nSH echo old-memory > kept")
    running, queued = mosaic.occupy("t"), mosaic.post("t", f"SH ls\n{MEMORY}")
    successor = mosaic("clear", "t")
    assert "cleared" in mosaic("wait", running, status=1)["text"]
    answer = mosaic("wait", queued)["text"]
    assert answer.startswith("kept\n")
    assert "old-memory" not in answer
    retired, _ = sessions = mosaic("sessions", "t")
    assert summary(sessions) == [("main", False, 1, None), ("main", True, 0, None)]
    assert successor["predecessor"] == retired["id"]
    mosaic.refusal("sessions", "t", "--use", retired["id"], code="invalid-request")
    mosaic("stop", "t")
    assert summary([mosaic("clear", "t")]) == [("main", True, 0, None)]
    assert mosaic.thread("t")["state"] == "stopped"


@pytest.mark.parametrize(
    "step",
    [
        "Run end 1",
        "Counts collect 1",
        "Counts collect 2",
        "Sessions retire 1",
        "Sessions add 1",
        "Events add 4",
        "Counts collect 3",
        "Events add 2",
    ],
)
def test_a_clear_that_is_killed_at_any_step_is_finished_at_the_next_start(mosaic, step):
    argv = [
        sys.executable,
        "-P",
        Path(__file__).with_name("dying_supervisor.py"),
        *step.split(),
        mosaic.config_file,
        "--background",
    ]
    with subprocess.Popen(argv, env=mosaic.environment, stdout=subprocess.PIPE) as supervisor:
        supervisor.stdout.readline()
        mosaic("start", "t", "-m", "COMPACT")
        append(next(mosaic.store("t").glob("session/*")), compaction("unannounced"))
        try:
            mosaic.refusal("clear", "t", code="unavailable")
        finally:
            supervisor.terminate()
    assert supervisor.returncode == -9
    retired, successor = mosaic("sessions", "t")
    assert summary([retired]) == [("main", False, 2, None)]
    assert (successor["default"], successor["predecessor"]) == (True, retired["id"])
    mosaic.ask("t", "hello")
    assert mosaic.count("t") == (0, None)


@pytest.fixture
def store(tmp_path):
    append(tmp_path / "store/session/newest.jsonl", HEADER, compaction("1"))
    append(tmp_path / "store/session/older.jsonl", HEADER, compaction("2"))
    os.utime(tmp_path / "store/session/older.jsonl", (0, 0))
    return tmp_path / "store"


def test_an_adopted_store_is_resumed_in_place_with_another_launchers_ledger(mosaic, store):
    foreign = line(v=1, kind="compaction", entry="pruned", completedAt=AT, stream="x.jsonl", at=AT)
    append(store / "compactions.jsonl", foreign)
    mosaic("start", "t", "--store", store, "-m", "COMPACT")
    assert (mosaic.store("t"), mosaic.count("t")) == (store, (4, None))
    assert b"COMPACT" in (store / "session/newest.jsonl").read_bytes()
    mosaic("rm", "t", "--force")
    assert (store / "compactions.jsonl").read_bytes().startswith(foreign)


@pytest.mark.parametrize("cwd", ["/usr/lib", "/mosaic/x", "/", "/tmp", "relative", "/a/../usr"])
def test_start_says_when_the_memory_cannot_be_resumed(mosaic, store, cwd):
    (store / "session/newest.jsonl").write_bytes(HEADER.replace(b"/workspace", cwd.encode()))
    assert "without the store's memory" in mosaic.run("start", "t", "--store", store, "-m", "hello").stderr


def test_claude_history_in_an_adopted_store_is_unsupported(mosaic, tmp_path):
    append(tmp_path / "store/claude-projects/-app/a.jsonl", boundary("1"))
    assert "without that memory" in mosaic.run("start", "t", "--store", tmp_path / "store").stderr
    assert mosaic.count("t") == (None, "harness-unsupported")


def test_a_store_belongs_to_one_session_and_lies_in_no_workspace(mosaic, store, workspace):
    (inside := workspace / "store").mkdir()
    mosaic.refusal("start", "t", "--store", inside, "--workspace", workspace, code="unsafe-mount")
    mosaic.refusal("start", "t", "--store", store / "session", code="invalid-request")
    mosaic("start", "first", "--store", store, "--workspace", workspace)
    mosaic.refusal("start", "t", "--store", store, code="exists")
    for overlapping in (inside, store / "session", mosaic.root / "locks"):
        mosaic.refusal("start", "t", "--store", overlapping, code="unsafe-mount")
    mosaic.refusal("start", "t", "--workspace", store / "session", code="unsafe-mount")
    assert len(mosaic("ls")) == 1


def test_a_store_whose_folder_is_a_symlink_is_refused(mosaic, store):
    (store / "claude-projects").symlink_to(mosaic.cwd)
    mosaic.refusal("start", "t", "--store", store, code="unsafe-mount")
