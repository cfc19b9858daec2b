"""Work on a repository of 20,000 files, beside the git command that does the like without any confinement."""

import itertools
import random
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from launcher.client import Refusal
from tests.soak.benchmarks.measure import Row, in_turn, process
from tests.support.instance import MOSAIC, git


def fast_import(repo, stream):
    subprocess.run(["git", "-C", repo, "fast-import", "--quiet"], input="".join(stream), text=True, check=True)


def large_repository(folder, files=20_000):
    """Files of about 4 kB in folders of 50, committed on `main` and packed, as after a clone."""
    chance = random.Random(0)
    lines = [f"    value_{chance.getrandbits(24):x} = compute({chance.getrandbits(32)})\n" for _ in range(5000)]
    stream = ["commit refs/heads/main\ncommitter Test <test@example.org> 1700000000 +0000\ndata 5\nBegin\n"]
    for number in range(files):
        name, text = f"{number // 1000}/{number // 50}/{number}.py", "".join(chance.choices(lines, k=100))
        stream.append(f"M 644 inline {name}\ndata {len(text)}\n{text}")
    stream.append("M 644 inline .gitignore\ndata 9\npackages\n")
    folder.mkdir()
    git(folder, "init", "--quiet", "--initial-branch=main")
    fast_import(folder, stream)
    git(folder, "reset", "--quiet", "--hard")
    return folder


def one_change(mosaic):
    """Before each round a file changes, so no snapshot can be used twice."""
    repo = large_repository(mosaic.home / "repo")
    workspace = Path(mosaic("start", "t", "--repo", repo)["workspace"])
    numbers = itertools.count()

    def change():
        for folder in (repo, workspace):
            (folder / "0/0/0.py").write_text(f"{next(numbers)}\n")

    status = process(mosaic, "git", "-C", repo, "status")
    with mosaic.client() as client:
        client.ask("t", "SH git status")
        git(repo, "status")
        diff, baseline = in_turn(process(mosaic, MOSAIC, "diff", "t", "--stat"), status, between=change)
        assert client.diff("t", stat=True)["uncommitted"] == ["0/0/0.py"]
        yield Row("`mosaic diff --stat` after one change in 20,000 files", diff, "`git status`", baseline)

        def commit():
            change()
            mosaic.run("exec", "t", "--", "git", "commit", "--quiet", "--all", "--message", "Change a file")

        pull, baseline = in_turn(process(mosaic, MOSAIC, "pull", "t"), status, between=commit, rounds=11)
        yield Row("`mosaic pull` of one commit", pull, "the same", baseline)

        def turn():  # It waits for the checkpoint before it. The one after it, which finds no change, is not timed.
            client.ask("t", "hi")

        def settle_and_change():
            client.diff("t", turn=len([*client.turns("t")]))  # This waits for that checkpoint.
            change()

        checkpoint, baseline = in_turn(turn, status, between=settle_and_change)
        yield Row("a checkpoint after one change, with its turn", checkpoint, "the same", baseline)


def second_thread(mosaic):
    repo = large_repository(mosaic.home / "repo")
    mosaic("start", "first", "--repo", repo)
    worktree = mosaic.home / "worktree"

    def size(path):
        return int(subprocess.check_output(["du", "--summarize", "--block-size=1", path]).split()[0]) / 2**20

    def tidy():
        with mosaic.client() as client, suppress(Refusal):
            client.remove("second", force=True)
        shutil.rmtree(worktree, ignore_errors=True)
        git(repo, "worktree", "prune")

    start = process(mosaic, MOSAIC, "start", "second", "--repo", repo)
    add = process(mosaic, "git", "-C", repo, "worktree", "add", "--detach", worktree)
    ours, theirs = in_turn(start, add, between=tidy, rounds=7)
    yield Row("`mosaic start` of a second thread on 20,000 files", ours, "`git worktree add`", theirs)

    before = size(mosaic.root)
    start()
    mosaic("diff", "second")
    workspace = Path(mosaic.thread("second")["workspace"])
    added = size(mosaic.root) - before - (size(workspace) - size(workspace / ".git"))
    yield Row("its disk beyond its files, once it was read", added, "`.git`", size(repo / ".git"), "MiB")


def syncing(mosaic):
    repo = large_repository(mosaic.home / "repo")
    branch = "commit refs/heads/topic/{0}\ncommitter Test <test@example.org> 1700000000 +0000\ndata 0\n"
    branch += "from refs/heads/main^0\nM 644 inline topic-{0}\ndata 0\n\n"
    fast_import(repo, map(branch.format, range(999)))
    git(repo, "pack-refs", "--all")
    git(mosaic.home, "clone", "--quiet", "--no-checkout", repo, "clone")
    for name in map(str, range(20)):
        mosaic("start", name, "--repo", repo)
        mosaic.run("exec", name, "--", "git", "commit", "--quiet", "--allow-empty", "--message", name)
    assert len(mosaic("sync", "0")["refs"]) == 1000 + 19
    fetch = process(mosaic, "git", "-C", mosaic.home / "clone", "fetch")
    ours, theirs = in_turn(process(mosaic, MOSAIC, "sync", "0"), fetch)
    yield Row("`mosaic sync` with nothing new, 1,000 branches and 20 threads", ours, "`git fetch`", theirs)
