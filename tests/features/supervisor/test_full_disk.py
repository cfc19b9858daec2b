"""The data root is a real tmpfs of 24 MiB, and it really fills up."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from launcher.client import Refusal
from tests.support.gates import in_background, output_of
from tests.support.instance import Command, kill, until

WAIT = "SH touch up; until [ -e go ]; do sleep 0.05; done"


def folders(mosaic):
    found = [*(mosaic.root / "threads").iterdir(), *(mosaic.root / "scratch").iterdir()]
    return sorted(path.name.partition("-")[0] for path in found)


@pytest.mark.parametrize("command", ["cat /dev/zero > debug.log", "cat /dev/zero > debug.log; sleep 600"])
def test_a_writer_that_fills_the_disk_is_ended_and_named_and_the_others_go_on(mosaic, disk, command):
    mosaic("start", "other")
    mosaic("start", "hog")
    assert "most of it to 'debug.log'" in mosaic.failure("hog", f"SH {command}")
    assert [(need["thread"], need["kind"]) for need in mosaic("needs")] == [("hog", "disk-writer")]
    assert mosaic.ask("other", "SH echo done") == "done\n"
    mosaic.ask("hog", "SH rm debug.log")
    assert mosaic("needs") == []
    many = "mkdir out; n=0; while head -c 1M /dev/zero > out/$n; do n=$((n + 1)); done"
    assert "most of it to 'out'" in mosaic.failure("hog", f"SH {many}")
    assert mosaic.ask("other", "SH echo again") == "again\n"


def test_a_fast_write_that_fits_goes_on(mosaic, disk):
    build = "SH for n in 1 2 3; do head -c 4M /dev/zero >> build; sleep 0.1; done; sleep 0.3; echo done"
    assert mosaic("start", "t", "-m", build)["text"] == "done\n"


def test_a_steady_writer_of_many_files_is_ended_before_the_floor(mosaic, disk):
    mosaic.configure(minFreeMiB=10)
    mosaic("start", "hog")
    failure = mosaic.failure("hog", "SH for n in $(seq 999); do head -c 100K /dev/zero > $n; sleep 0.04; done")
    assert ("minFreeMiB" in failure, "cut off" in failure) == (True, False)
    assert shutil.disk_usage(mosaic.root).free > 10 << 20


def test_a_run_is_not_blamed_for_what_another_program_writes(mosaic, disk):
    workspace = Path(mosaic("start", "t")["workspace"])
    message = mosaic.post("t", f"SH head -c 2M /dev/zero > build; {WAIT.removeprefix('SH ')}")
    until((workspace / "up").exists)
    disk.fill(leaving=1 << 20)
    (workspace / "go").touch()
    assert (mosaic("wait", message)["ok"], (workspace / "build").stat().st_size) == (True, 2 << 20)


def test_no_checkpoint_takes_the_disk_below_its_floor(mosaic, disk, repo):
    mosaic("start", "t", "--repo", repo, "-m", "SH head -c 8M /dev/urandom > big")
    assert "minFreeMiB" in mosaic.refusal("diff", "t", "--turn", "1", code="git-failed")
    assert (mosaic.ask("t", "SH echo on"), mosaic("needs")) == ("on\n", [])


def test_an_agent_that_keeps_writing_leaves_mosaic_its_reserve(mosaic, disk, workspace):
    mosaic.configure(minFreeMiB=0)
    mosaic("start", "t", "--workspace", workspace)
    mosaic("start", "idle")
    spare = (mosaic.root / "reserve").stat().st_size
    message = mosaic.post("t", f"{WAIT}; seq 20000")
    until((workspace / "up").exists)
    mosaic("start", "hog")
    mosaic.post("hog", "SH while :; do cat /dev/zero >> big; sleep 0.01; done 2> /dev/null")
    until(lambda: not shutil.disk_usage(mosaic.root).free)
    (workspace / "go").touch()
    assert mosaic("wait", message)["text"].endswith("\n20000\n")
    for command in (["send", "t", "hello"], ["start", "other"]):
        assert "Make room" in mosaic.refusal(*command, code="storage-failed")
    assert mosaic("stop", "t")["state"] == "stopped"
    assert mosaic("shutdown") == {"stopped": True}

    disk.fill()
    assert [thread["state"] for thread in mosaic("ls")] == ["stopped", "asleep", "asleep"]
    kill(mosaic.supervisor())
    disk.fill()
    assert mosaic("stop", "idle")["state"] == "stopped"
    mosaic("rm", "hog", "--force")
    assert folders(mosaic) == ["idle", "t"]
    until(lambda: (mosaic.root / "reserve").stat().st_size == spare)

    # The stub's answer was torn, and it remembers what came before and after.
    assert mosaic.ask("t", "COMPACT") == "compacted"
    (transcript,) = mosaic.store("t").glob("session/*")
    assert [json.loads(line)["type"] for line in transcript.read_text().splitlines()][:3] == [
        "session",
        *["message"] * 2,
    ]
    assert (mosaic.count("t"), len(mosaic.events("t", "mended"))) == ((1, "store-incomplete"), 1)


def test_an_answer_too_large_for_the_reserve_is_written_or_shown(mosaic, disk, workspace):
    def hold_an_answer(size):
        for name in ("up", "go"):
            (workspace / name).unlink(missing_ok=True)
        message = mosaic.post("t", f"{WAIT}; printf '%{size}s' {size}")
        until((workspace / "up").exists)
        disk.fill()
        (workspace / "go").touch()
        mosaic.reaches("t", "idle")
        assert mosaic("turns", "t")[-1]["outcome"] is None
        return message

    mosaic("start", "t", "--workspace", workspace)
    message = hold_an_answer(1_700_000)
    assert mosaic("shutdown") == {"stopped": True}
    disk.make_room()
    assert mosaic("wait", message)["text"].endswith(" 1700000")

    hold_an_answer(3_740_000)
    assert "an answer of t" in mosaic.refusal("restart", "--now", code="storage-failed")
    done = mosaic.run("shutdown")
    assert ("only copy" in done.stderr, " 3740000" in done.stdout) == (True, True)
    disk.make_room()

    big = Path(mosaic("start", "hog")["workspace"]) / "big"
    big.write_bytes(bytes(8 << 20))
    message = hold_an_answer(3_740_000)
    with in_background(mosaic, "restart") as restart:
        assert "waits for room on the disk" in restart.stderr.readline()
        mosaic("rm", "hog", "--force")
        output_of(restart)
    assert mosaic("wait", message)["text"].endswith(" 3740000")


def test_below_the_minimum_work_waits_and_then_goes_on(mosaic, disk, repo):
    mosaic.configure(projects={"app": {"repo": str(repo), "check": "true"}})
    mosaic("start", "t", "--project", "app", "--repo", repo)
    disk.fill(leaving=1 << 20)
    message = mosaic.post("t", "SH echo done")
    assert "less than 2.4 MiB free (minFreeMiB)" in mosaic.reaches("t", "queued")["why"]
    assert [(need["thread"], need["kind"]) for need in mosaic("needs")] == [("t", "disk")]
    assert "No clone" in mosaic.refusal("start", "u", "--repo", repo, code="storage-failed")
    assert "No check" in mosaic.refusal("check", "t", code="storage-failed")
    assert "No turn" in mosaic.refusal("compact", "t", code="storage-failed")
    with mosaic.client() as client:
        assert [check["status"] for check in client.doctor() if check["name"] == "disk"] == ["fail"]
    assert mosaic("turns", "t") == []
    disk.make_room()
    assert mosaic("wait", message)["text"] == "done\n"
    assert mosaic("needs") == []
    mosaic.configure(minFreeMiB=100)
    assert "100 MiB" in mosaic.refusal("start", "u", "--repo", repo, code="storage-failed")


def test_a_landing_waits_for_room_untouched_and_the_queue_goes_on_by_itself(mosaic, disk, repo):
    workspace = Path(mosaic("start", "t", "--repo", repo)["workspace"])
    mosaic.ask("t", "SH touch work && git add work && git commit -qm Work")
    disk.fill(leaving=1 << 20)
    mosaic("land", "t", "--no-wait")
    assert [need["kind"] for need in mosaic("needs")] == ["disk"]
    mosaic("stop", "t")
    (landing,) = mosaic("queue")
    assert landing["state"] == "queued"

    shutil.copytree(workspace.parent, mosaic.root / "links", copy_function=os.link)  # So that `rm` frees nothing.
    disk.fill()
    mosaic("rm", "t", "--force")
    mosaic("shutdown")
    disk.fill()
    assert mosaic("ls") == []
    with mosaic.client() as client:  # The listener hears that it is still open.
        assert client.call("landing.wait", lambda *_: disk.make_room(), landing=landing["id"])["state"] == "withdrawn"


def test_a_repair_uses_the_reserve_or_says_how_to_make_room(mosaic, disk):
    mosaic("start", "t")
    mosaic("shutdown")
    (mosaic.root / "mosaic.db").write_bytes(b"")
    hidden = (mosaic.root / "reserve").rename(mosaic.root / "hidden")
    disk.fill()
    assert "by hand" in mosaic.refusal("repair", code="storage-failed")
    hidden.replace(mosaic.root / "reserve")
    assert mosaic("repair")["setAside"]
    mosaic("rm", "t", "--force")


DYING = """
import os, pkgutil, sys
from launcher.supervisor.main import main
owner, method = sys.argv.pop(1).rsplit(".", 1)
setattr(pkgutil.resolve_name(owner), method, lambda *_, **__: os.kill(os.getpid(), 9))
main()
"""


def test_the_next_supervisor_finishes_a_creation_or_a_removal_and_deletes_nothing_else(mosaic):
    def killed_at(step, *command):
        mosaic("shutdown")
        serve = [sys.executable, "-c", DYING, f"launcher.{step}", mosaic.config_file, "--background"]
        with Command(serve, env=mosaic.environment, stdout=subprocess.PIPE) as server:
            assert server.stdout.readline()
            with pytest.raises(Refusal) as lost, mosaic.client() as client:
                client.call(command[0], **command[1])
            if lost.value.code != "unavailable":
                server.terminate()
        assert server.returncode == -9

    for name in ("early", "late", "kept"):
        mosaic("start", name)
    (mosaic.root / "threads/unknown-0/workspace").mkdir(parents=True)
    killed_at("engine.scheduler.scheduler.Scheduler.forget", "thread.remove", {"thread": "late", "force": True})
    killed_at("records.threads.Threads.remove", "thread.remove", {"thread": "early", "force": True})
    killed_at("records.sessions.Sessions.add", "thread.start", {"thread": "new"})
    assert folders(mosaic) == ["kept", "new", "unknown"]
    assert [thread["name"] for thread in mosaic("ls")] == ["kept"]
    assert folders(mosaic) == ["kept", "unknown"]
