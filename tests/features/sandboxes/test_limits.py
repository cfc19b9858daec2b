"""Limits, with small numbers and programs that end by themselves, and builds that must still work."""

import sys
from pathlib import Path

import pytest

HOGS = {
    "memory-limit": ("""python3 -c 'import time; x = b"x" * (300 << 20); time.sleep(20)'""", "128 MiB (memoryMiB)"),
    "process-limit": ("for n in $(seq 60); do sleep 20 & done; wait", "40 processes and threads (pids)"),
}


@pytest.mark.parametrize("cgroups", [True, False], ids=["cgroups-where-possible", "watchdog"])
@pytest.mark.parametrize("reason", HOGS)
def test_a_thread_past_its_limit_ends_and_its_neighbour_answers(mosaic, reason, cgroups):
    mosaic.configure(sandbox={"limits": {"memoryMiB": 128, "pids": 40, "cgroups": cgroups}})
    mosaic("start", "neighbour")
    mosaic("start", "hog")
    message = mosaic.post("hog", f"SH {HOGS[reason][0]}")
    while True:
        assert mosaic.ask("neighbour", "SH echo here") == "here\n"
        if not mosaic.thread("hog")["queue"]:
            break
    assert HOGS[reason][1] in mosaic("wait", message, status=1)["text"]
    assert mosaic.events("hog", "exit")[0]["reason"] == reason
    assert mosaic.ask("hog", "SH echo again") == "again\n"
    assert mosaic.kinds("neighbour") == ["compactions", "spawn"]


def test_tmp_is_capped(mosaic):
    mosaic.configure(sandbox={"limits": {"tmpMiB": 2}})
    mosaic("start", "t")
    for folder in ("/tmp", "/dev/shm"):
        assert "No space left" in mosaic.ask("t", f"SH head -c 3000000 /dev/zero > {folder}/big")


def test_a_compiler_and_pytest_run_under_the_filter_from_a_toolchain_under_home(mosaic):
    (mosaic.home / "toolchain").symlink_to(sys.prefix)
    mosaic.environment["PATH"] = f"{mosaic.home}/toolchain/bin:{mosaic.home}/unlisted:/usr/bin"
    mosaic.configure(sandbox={"readOnly": ["~/toolchain", "~/missing", str(Path(sys.base_prefix, "bin"))]})
    mosaic("start", "t")
    assert mosaic.ask("t", "SH echo 'int main() { return 7; }' | gcc -x c - && ./a.out; echo $?") == "7\n"
    test = "from multiprocessing import Pool\\ndef test_it(): assert Pool(2).map(abs, [-1]) == [1]"
    assert "1 passed" in mosaic.ask("t", f"SH printf '{test}' > test_it.py; pytest -q")
    assert "unlisted" not in mosaic.ask("t", "SH echo $PATH")
    assert "Read-only" in mosaic.ask("t", f"SH touch {mosaic.home}/toolchain/x")
