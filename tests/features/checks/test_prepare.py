"""A project's `prepare`: how often it runs, what it sees, who gets its result, and how it fails."""

import signal
from pathlib import Path

import pytest

from launcher.config.load import load_settings
from launcher.contract.refusal import Refusal
from launcher.engine.clones.prepared_store import KEPT
from tests.support.gates import in_background, output_of
from tests.support.instance import commit, git, kill, until
from tests.support.small_disk import small_disk

RANDOM = "cat /proc/sys/kernel/random/uuid"


def project(mosaic, repo, run, files=("lock",), **settings):
    mosaic.configure(projects={"app": {"repo": str(repo), "prepare": {"run": run, "files": files}, **settings}})


def workspace(mosaic, thread):
    return Path(mosaic.thread(thread)["workspace"])


def kept(mosaic):
    return list(mosaic.root.glob("prepared/*/*"))


def waiting_line(mosaic):
    """A line that goes on once the folder that is returned has the file `open`."""
    (gate := mosaic.folder / "gate").mkdir()
    mosaic.configure(sandbox={"readOnly": [str(gate)]})
    return gate, f"echo waiting; touch began; until test -e {gate}/open; do sleep 0.02; done"


def read_until(stream, text):
    assert f"{text}\n" in stream


def test_it_runs_once_for_each_state_of_its_files_and_everybody_gets_a_copy_of_their_own(mosaic, repo):
    for name, text in {".gitignore": "deps\nbegan\n", "lock": "one\n", "a/b/part.json": "", "a/source": ""}.items():
        commit(repo, name, text)
    gate, wait = waiting_line(mosaic)
    run = f"seen=$(find . ~ ! -type d | sort); {wait}; mkdir deps; echo $PWD $seen > deps/seen; {RANDOM} > deps/id"
    settings = {"setup": "cp deps/id deps/set-up", "check": "cat deps/set-up ~/cache"}
    project(mosaic, repo, f"{run}; cp lock ~/cache", ["lock", "**/*.json", "absent"], **settings)
    with in_background(mosaic, "start", "a", "--repo", repo) as one:
        read_until(one.stderr, "waiting")
        with in_background(mosaic, "start", "b", "--repo", repo) as other:
            read_until(other.stderr, "waiting")
            (gate / "open").touch()
            output_of(other)
        output_of(one)
    first = (workspace(mosaic, "a") / "deps/set-up").read_text()
    said = mosaic.ask("b", "SH cat deps/id deps/seen ~/cache; git status --porcelain; echo own | tee deps/id ~/cache")
    assert said == f"{first}/workspace ./a/b/part.json ./lock\none\nown\n"
    assert (workspace(mosaic, "a") / "deps/id").read_text() == first

    with mosaic.client() as client:
        assert client.check("b")["log"].endswith(f"{first}one")
        mosaic.ask("b", "SH echo two > lock; git commit -qam Upgrade")
        log = client.check("b")["log"]
        assert log.endswith("two") and first not in log
        mosaic("fork", "b", "c")
        assert (workspace(mosaic, "c") / "deps/id").read_text() in log
        assert client.check("a", again=True)["log"].endswith(f"{first}one")

        assert client.disk_usage()["rest"]["prepared"] > 0 and len(kept(mosaic)) == 2
        assert mosaic("gc", "--prepared")["freed"] > 0 and not kept(mosaic)
        assert first not in client.check("a", again=True)["log"]
        for number in range(KEPT):
            project(mosaic, repo, f"echo {number} > number", check="cat number", setup=None)
            assert client.check("a")["log"].endswith(f"\n{number}")
    assert sorted((path / "workspace/number").read_text() for path in kept(mosaic)) == [f"{n}\n" for n in range(KEPT)]
    until(lambda: not list((mosaic.root / "scratch").iterdir()))


def test_what_it_leaves_replaces_nothing_and_leads_nowhere(mosaic, repo):
    (outside := mosaic.folder / "outside").mkdir()
    (outside / "secret").write_text("secret\n")
    (repo / "link").symlink_to(outside)
    git(repo, "add", "link")
    commit(repo, "src/tracked", "tracked\n")
    run = f"""test ! -e link/secret && mkdir -p .git/hooks src/.git link deps/closed && touch link/planted .git/hooks/x
        echo replaced > src/tracked; echo new > src/new; mkfifo deps/pipe; ln -s {outside} deps/out
        echo inside > deps/closed/file; chmod 6000 deps/closed/file; chmod 0 deps/closed"""
    project(mosaic, repo, run, ["link/*", "*/secret"])
    said = mosaic.run("start", "t", "--repo", repo).stderr
    assert "'.git', 'link', 'src/.git', 'src/tracked'" in said
    clone = workspace(mosaic, "t")
    texts = [(clone / name).read_text() for name in ("src/tracked", "src/new", "deps/closed/file")]
    assert texts == ["tracked\n", "new\n", "inside\n"] and (clone / "deps/closed/file").stat().st_mode == 0o100600
    assert [path.name for path in outside.iterdir()] == ["secret"] and (clone / "deps/out").readlink() == outside
    assert not any((clone / name).exists() for name in (".git/hooks/x", "src/.git", "deps/pipe"))


def test_a_failure_is_explained_and_not_kept_and_the_next_try_mixes_in_nothing_of_the_last(mosaic, repo):
    commit(repo, "lock")
    project(mosaic, repo, "cat source")
    problem = mosaic.refusal("start", "t", "--repo", repo, code="setup-failed")
    assert "`cat source` exited with status 1. It saw only 'lock'" in problem and "No such file" in problem
    project(mosaic, repo, "curl -fsS http://127.0.0.2:9")
    assert "mosaic init --allow-host 127.0.0.2:9" in mosaic.refusal("start", "t", "--repo", repo, code="setup-failed")
    assert not kept(mosaic)

    mosaic("start", "pm", "--role", "pm", "--repo", repo, "--project", "other")
    mosaic.configure(
        projects={"other": {"prepare": {"run": "mkdir deps; touch deps/old", "files": []}, "setup": "false"}}
    )
    mosaic.tool("pm", "launch", name="t", role="coder", message="SH true")
    mosaic.reaches("t", "failed")
    mosaic.configure(projects={"other": {"prepare": {"run": "mkdir deps; touch deps/new"}, "setup": None}})
    assert mosaic.ask("t", "SH ls deps") == "new\n"

    mosaic.configure(projects={"other": {"prepare": {"run": "exit 3"}, "check": "true"}})
    for _ in range(2):
        red = mosaic("check", "t", status=1)
        assert "The preparation `exit 3` exited with status 3" in red["log"] and not red["remembered"]


def test_a_failure_points_at_the_files_only_if_they_may_be_its_cause(mosaic, repo):
    (repo / "lock").symlink_to("source")
    git(repo, "add", "lock")
    commit(repo, "source")
    project(mosaic, repo, "cat lock")
    assert "It saw only 'lock' (a symlink)" in mosaic.refusal("start", "t", "--repo", repo, code="setup-failed")
    project(mosaic, repo, "kill -KILL $$")
    problem = mosaic.refusal("start", "t", "--repo", repo, code="setup-failed")
    assert "killed by signal 9" in problem and "prepare.files" not in problem


def test_one_that_is_cancelled_or_killed_halfway_leaves_no_result(mosaic, repo):
    gate, wait = waiting_line(mosaic)
    mosaic("start", "t", "--repo", repo, "--project", "app")
    project(mosaic, repo, f"{wait}; touch whole", check="test -e whole")
    for end in (lambda check: check.send_signal(signal.SIGINT), lambda check: kill(mosaic.supervisor())):
        with in_background(mosaic, "check", "t") as check:
            read_until(check.stdout, "waiting")
            until(lambda: list(mosaic.root.glob("scratch/*/workspace/began")))
            end(check)
            check.wait()
        mosaic("ls")
        until(lambda: not list((mosaic.root / "scratch").iterdir()))
        assert not kept(mosaic)
    (gate / "open").touch()
    assert mosaic("check", "t")["ok"]


def test_a_copy_that_fills_the_disk_is_an_error_and_spoils_nothing(mosaic, repo):
    with small_disk(mosaic) as disk:
        project(mosaic, repo, "head -c 4000000 /dev/urandom > ~/deps", check="test $(wc -c < ~/deps) = 4000000")
        mosaic.configure(minFreeMiB=0)
        mosaic("start", "t", "--repo", repo)
        disk.fill(leaving=2 << 20)
        assert "No space left on device" in mosaic.refusal("check", "t", code="storage-failed")
        disk.make_room()
        assert mosaic("check", "t")["ok"]


@pytest.mark.parametrize("wrong", ["npm ci", {"run": "npm ci"}, {"run": "npm ci", "files": ["../lock"]}])
def test_a_wrong_shape_is_shown_the_right_one(mosaic, wrong):
    mosaic.configure(projects={"app": {"prepare": wrong}})
    with pytest.raises(Refusal, match=r'projects.app.prepare\S* is wrong.*Write it as \{"run"'):
        load_settings(str(mosaic.config_file), {})
