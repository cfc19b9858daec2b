"""A `sync` or a commit that is cut off leaves the clone fit for the agent and for the next `sync`."""

import subprocess
import time
from pathlib import Path

import pytest

from tests.support.gates import in_background
from tests.support.instance import git, kill, until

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


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_the_agents_own_git_leaves_no_lock_when_its_run_ends(mosaic, repo, how):
    mosaic("start", "t", "--repo", repo)
    clone, supervisor = Path(mosaic.thread("t")["workspace"]), mosaic.supervisor()
    hook = ".git/hooks/reference-transaction"  # Git runs it while it holds the index, HEAD and the branch.
    mosaic.ask("t", f"SH mkdir -p .git/hooks; echo 'touch held; sleep 600' > {hook}; chmod +x {hook}")
    with mosaic.client() as client, in_background(mosaic, "send", "t", "SH echo new > README.md; git commit -qam One"):
        until((clone / "held").exists)
        assert {"index.lock", "HEAD.lock", "t.lock"} <= {lock.name for lock in clone.glob(".git/**/*.lock")}
        client.stop("t") if how == "stop" else kill(supervisor)

    assert mosaic.ask("t", f"SH rm {hook}; git commit -qam Two && git log -1 --format=%s") == "Two\n"


def test_no_lock_is_removed_through_a_symlink(mosaic, repo, tmp_path):
    (theirs := tmp_path / "theirs").mkdir()
    (theirs / "uv.lock").touch()
    mosaic(
        "start", "t", "--repo", repo, "-m", f"SH rm -r .git/logs; ln -s {theirs} .git/logs; ln -s {theirs} .git/refs/x"
    )
    mosaic("stop", "t")
    assert (theirs / "uv.lock").exists()
