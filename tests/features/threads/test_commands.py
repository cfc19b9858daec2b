"""Starting, entering and removing threads, and what is refused."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support.instance import commit, git, until


def assert_one_clear_line(mosaic, *words, says):
    done = mosaic.run("start", *words, status=1)
    assert done.stdout == ""
    assert done.stderr.count("\n") == 1
    assert says in done.stderr
    assert mosaic("ls") == []
    assert [*(mosaic.root / "threads").iterdir(), *(mosaic.root / "scratch").iterdir()] == []


@pytest.mark.parametrize("name", ["a b", "a/b", "..", "a..b", ".a", "a.lock", "a.", "x" * 65, "", "é", "a\n", "human"])
def test_a_bad_name_is_refused(mosaic, name):
    assert_one_clear_line(mosaic, name, says="cannot name a thread")


@pytest.mark.parametrize(
    ("words", "says"),
    [
        (["--harness", "pi"], "npm install -g"),
        (["--harness", "nonesuch"], "There is no harness"),
        (["--harness", "command"], "harnesses.command.command"),
        (["--model", "anthropic/x"], "ANTHROPIC_API_KEY. Set it, then run `mosaic reload`"),
        (["--model", "sonnet"], "PROVIDER/ID"),
        (["--role", "boss"], "There is no role"),
        (["--workspace", "missing"], "is not a folder"),
        (["--workspace", "~"], "unsafe-mount"),
        (["--repo", "."], "cannot be cloned"),
    ],
)
def test_a_start_that_cannot_work_leaves_no_thread(mosaic, words, says):
    mosaic.environment["PATH"] = str(only(mosaic, "bwrap", "git"))
    assert_one_clear_line(mosaic, "t", *words, says=says)


def only(mosaic, *programs):
    (folder := mosaic.folder / "bin").mkdir()
    for program in programs:
        (folder / program).symlink_to(f"/usr/bin/{program}")
    return folder


@pytest.mark.autostart
def test_a_missing_bwrap_is_named(mosaic):
    mosaic.environment["PATH"] = str(only(mosaic, "git"))
    assert_one_clear_line(mosaic, "t", says="apt install bubblewrap")


@pytest.mark.parametrize(("text", "says"), [('{"a": 1,}', "line 1"), ('{"idleSeconds": "soon"}', "idleSeconds")])
@pytest.mark.autostart
def test_a_broken_config_is_named(mosaic, text, says):
    mosaic.config_file.write_text(text)
    assert says in mosaic.refusal("start", "t", code="invalid-config")


@pytest.mark.autostart
def test_config_warnings_reach_the_command_that_started_the_supervisor(mosaic):
    mosaic.configure(idleSecs=3)
    assert "Did you mean idleSeconds?" in mosaic.run("ls").stderr
    assert mosaic.run("ls").stderr == ""


def test_reload_hands_a_key_to_a_running_supervisor(mosaic):
    mosaic.refusal("start", "t", "--model", "anthropic/x", code="key-missing")
    mosaic("reload", env=mosaic.environment | {"ANTHROPIC_API_KEY": "made-up"})
    assert mosaic("start", "t", "--model", "anthropic/x")["model"] == "anthropic/x"


def test_usage_errors_and_unknown_names(mosaic):
    mosaic.refusal("send", "t", code="invalid-request", status=2)
    mosaic.refusal("start", "t", "--repo", "a", "--workspace", "b", code="invalid-request", status=2)
    mosaic.refusal("start", "t", "--workspace", "", code="invalid-request", status=2)
    assert "Did you mean state or start?" in mosaic.run("strat", status=2).stderr
    mosaic("start", "login")
    mosaic.refusal("start", "login", code="exists")
    assert "Did you mean login?" in mosaic.refusal("stop", "logn", code="not-found")
    mosaic.refusal("wait", 99, code="not-found")


@pytest.mark.autostart
def test_a_long_data_root_and_paths_with_spaces_work(mosaic, tmp_path):
    mosaic.configure(dataRoot=str(tmp_path / ("data root " + "x" * 150)))
    (workspace := tmp_path / "my app").mkdir()
    assert mosaic("start", "t", "--workspace", workspace, "-m", "SH pwd")["text"] == f"{workspace}\n"
    assert mosaic("start", "u", "-m", "COMPACT")["ok"]


def test_exec_passes_stdio_and_status(mosaic):
    mosaic("start", "t", "-m", "SH echo shared > /tmp/file")
    done = mosaic.run("exec", "t", "--", "sh", "-c", "cat /tmp/file -; echo err >&2; exit 3", input="in\n", status=3)
    assert (done.stdout, done.stderr) == ("shared\nin\n", "err\n")
    assert mosaic.run("exec", "t", "--", "echo", "--", "--json").stdout == "-- --json\n"
    assert mosaic.run("exec", "t", "--", "cat", input="x" * 3_000_000).stdout == "x" * 3_000_000
    assert "No such file" in mosaic.run("exec", "t", "--", "nonesuch", status=127).stderr
    mosaic.run("exec", "t", "--", "sh", "-c", "sleep 600 & kill -9 $$", status=137)
    assert mosaic("exec", "t", "--", "pwd") == {"code": 0, "signal": None, "stdout": "/workspace\n", "stderr": ""}


def test_exec_leaves_a_stopped_thread_stopped_and_dies_with_its_caller(mosaic):
    mosaic("start", "t")
    with mosaic.spawn("exec", "t", "--", "sh", "-c", "echo up; exec sleep 600") as command:
        command.stdout.readline()
        command.kill()
    until(lambda: mosaic.ask("t", "SH pgrep sleep") == "")
    mosaic("stop", "t")
    assert mosaic.run("exec", "t", "--", "echo", "hi").stdout == "hi\n"
    assert [mosaic.thread("t")[key] for key in ("state", "pid")] == ["stopped", None]


def test_start_in_a_repository_clones_it_and_says_what_stays_behind(mosaic, repo):
    (repo / "draft").touch()
    done = mosaic.run("start", "t", "-m", "SH git branch --show-current; ls", cwd=repo)
    assert done.stdout == "mosaic/t\nREADME.md\n"
    assert "private clone" in done.stderr
    assert "Uncommitted changes" in done.stderr
    clone = Path(mosaic.thread("t")["workspace"])
    assert {path.stat().st_nlink for path in clone.rglob("*") if path.is_file()} == {1}


def test_a_shared_workspace_keeps_git_read_only_and_warns_of_the_ways_around(mosaic, repo):
    commit(repo, ".gitmodules", "")
    git(repo, "config", "core.hooksPath", ".husky")
    done = mosaic.run("start", "t", "--workspace", repo, "-m", "SH git status -s; touch new .git/hooks/x")
    assert "Read-only file system" in done.stdout
    assert (repo / "new").exists()
    assert "submodules" in done.stderr
    assert ".husky" in done.stderr


@pytest.mark.parametrize(
    "work",
    [
        "touch new",
        "git commit -q --allow-empty -m work",
        "git checkout -qb side && git commit -q --allow-empty -m work && git checkout -q -",
        "echo x >> README.md && git stash -q",
        "git commit -q --allow-empty -m work && git tag -am Kept kept && git reset -q HEAD~",
        "git worktree add -q ~/other",
        "git update-index --assume-unchanged README.md && echo x >> README.md",
    ],
)
def test_rm_keeps_work(mosaic, repo, work):
    assert mosaic("start", "t", "--repo", repo, "-m", f"SH {work}")["text"] == ""
    mosaic.refusal("rm", "t", code="thread-running")
    folder = Path(mosaic("stop", "t")["workspace"])
    assert "holds" in mosaic.refusal("rm", "t", code="unpulled-work")
    mosaic("rm", "t", "--force")
    assert not folder.parent.exists()


def test_rm_deletes_what_is_private_and_nothing_else(mosaic, repo):
    mosaic("start", "shared", "--workspace", repo, "-m", f"SH ln -s {repo} ~/link; mkdir -p ~/a/b; chmod 0 ~/a")
    mosaic("start", "clone", "--repo", repo)
    for name in ("shared", "clone"):
        mosaic("stop", name)
        mosaic("rm", name)
    assert (repo / "README.md").exists()
    assert [*(mosaic.root / "threads").iterdir(), *(mosaic.root / "scratch").iterdir()] == []
    mosaic("start", "shared")
    assert mosaic("log", "shared") == []


@pytest.mark.autostart
def test_the_demo_leaves_nothing_behind(mosaic):
    threads = mosaic("demo", env=mosaic.environment | {"TMPDIR": str(mosaic.cwd)})
    assert {thread["task"]: (thread["landing"]["state"], thread["landing"]["verdict"]) for thread in threads} == {
        "T-1": ("landed", "tested"),
        "T-2": ("landed", "tested"),
        "T-3": ("landed", "untested"),
        "T-4": ("needs-approval", "weakened"),
    }
    assert os.listdir(mosaic.cwd) == []
    assert subprocess.run(["pgrep", "-f", str(mosaic.cwd)]).returncode == 1


def test_a_node_that_is_too_old_for_pi_is_named(mosaic, tmp_path):
    header = "#define NODE_MAJOR_VERSION 20\n#define NODE_MINOR_VERSION 19\n"
    for name, text in {
        "bin/node": "",
        "bin/pi": "#!/usr/bin/env node\n",
        "include/node/node_version.h": header,
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    mosaic.environment["PATH"] += f":{tmp_path}/bin"
    assert_one_clear_line(mosaic, "t", "--harness", "pi", says="needs Node 22.19 or newer")


def test_a_flag_that_takes_one_value_is_refused_twice(mosaic, repo):
    for words in (("--repo", repo, f"--repo={repo}"), ("-m", "one", "--message", "two")):
        assert "is given twice" in mosaic.refusal("start", "t", *words, code="invalid-request", status=2)
    assert mosaic("start", "t", "--allow-host", "a.invalid", "--allow-host", "b.invalid", "--json")["name"] == "t"
