"""A `sync` that is cut off leaves the clone fit for the agent and for the next `sync`."""

import subprocess
import time
from pathlib import Path

import pytest

from tests.support.gates import in_background
from tests.support.instance import git, kill

BRANCHES = [f"b{number:04}" for number in range(1000)]


def update_branches(repo, line):
    lines = "".join(line.format(f"refs/heads/{name}") + "\n" for name in BRANCHES)
    subprocess.run(["git", "-C", repo, "update-ref", "--stdin"], input=lines, text=True, check=True)


def wait_for_lock(lock, sync):
    """Polls without a pause, because git holds a lock for only some milliseconds."""
    deadline = time.monotonic() + 60
    while not lock.exists() and sync.poll() is None:
        assert time.monotonic() < deadline


@pytest.mark.parametrize("how", ["stop", "kill"])
@pytest.mark.parametrize(
    ("change", "lock"),
    [("added", f"refs/remotes/origin/{BRANCHES[0]}.lock"), ("deleted", "packed-refs.lock")],
    ids=["adding branches", "deleting branches"],
)
def test_a_sync_that_is_cut_off_leaves_no_lock(mosaic, repo, change, lock, how):
    if change == "deleted":
        update_branches(repo, "create {} HEAD")
    mosaic("start", "t", "--repo", repo, "-m", "SH git branch spare")
    update_branches(repo, "create {} HEAD" if change == "added" else "delete {}")
    clone, supervisor = Path(mosaic.thread("t")["workspace"]), mosaic.supervisor()

    with mosaic.client() as client, in_background(mosaic, "sync", "t") as sync:
        wait_for_lock(clone / ".git" / lock, sync)
        client.stop("t") if how == "stop" else kill(supervisor)

    assert mosaic.ask("t", "SH find .git -name '*.lock' | head -3; git branch -qD spare && echo deleted") == "deleted\n"
    mosaic("sync", "t")
    synced = git(clone, "for-each-ref", "--format=%(refname:lstrip=3)", "refs/remotes/origin/b*").split()
    assert synced == (BRANCHES if change == "added" else [])
