"""A project's sandbox settings, copies and set-up, and how code flows into its clones."""

from pathlib import Path

import pytest

from tests.support.instance import commit, git, kill, until


def project(mosaic, repo, **settings):
    mosaic.configure(projects={"app": {"repo": str(repo), **settings}})


def work(name):
    return f"SH echo {name} > {name}.txt && git add -A && git commit -qm {name}"


def test_a_project_is_chosen_by_its_repository_and_adds_to_the_sandbox(mosaic, repo):
    mosaic.configure(sandbox={"env": {"A": "all", "B": "all"}, "limits": {"tmpMiB": 7, "pids": 99}})
    project(mosaic, repo, sandbox={"env": {"B": "app"}, "limits": {"pids": 500}})
    (repo / "src").mkdir()
    show = "SH echo $A $B $MOSAIC_THREAD $(df -m --output=size /tmp | tail -1)"
    assert mosaic("start", "inside", "-m", show, cwd=repo / "src")["text"] == "all app inside 7\n"
    assert mosaic("start", "outside", "-m", show)["text"] == "all all outside 7\n"
    assert [thread["project"] for thread in mosaic("ls")] == ["app", "default"]
    mosaic("task", "add", "T-1", "Title", cwd=repo)
    assert mosaic("state", "--project", "app")["tasks"]["total"] == 1


def test_copied_files_arrive_stay_out_of_commits_and_follow_no_symlink(mosaic, repo):
    (mosaic.home / "secret").write_text("secret")
    (repo / "certs").mkdir()
    for name in (".env.test", "certs/a [1].pem", "README.md"):
        (repo / name).write_text("copied")
    (repo / ".env.link").symlink_to(mosaic.home / "secret")
    (repo / "linked").symlink_to(mosaic.home)
    project(mosaic, repo, copy=[".env.*", "certs", "README.md", "linked/secret", "missing"])
    done = mosaic.run(
        "start", "t", "--repo", repo, "-m", "SH git status -s; grep -rl --exclude-dir=.git -e copied -e secret . | sort"
    )
    assert done.stdout == "./.env.test\n./certs/a [1].pem\n"
    assert [text in done.stderr for text in (".env.link was not", "linked/secret was not", "matches missing")] == [
        True
    ] * 3
    project(mosaic, repo, copy=["../secret"])
    assert "projects.app.copy" in mosaic.refusal("reload", code="invalid-config")


def test_setup_runs_once_in_the_sandbox_and_shows_its_progress(mosaic, repo):
    project(mosaic, repo, setup="echo begun; until [ -e ~/go ]; do sleep 0.05; done; pwd >> ~/ran; sleep 600 &")
    with mosaic.spawn("start", "t", "--repo", repo, "-m", "SH cat ~/ran") as start:
        assert "begun\n" in iter(start.stderr.readline, "")
        assert (mosaic.thread("t")["state"], mosaic.thread("t")["why"]) == ("starting", "it runs its set-up")
        mosaic.run("exec", "t", "--", "sh", "-c", "touch ~/go")
        assert start.communicate()[0] == "/workspace\n"
    mosaic("stop", "t")
    assert mosaic.ask("t", "SH cat ~/ran") == "/workspace\n"


def test_a_failed_setup_refuses_with_its_log_and_a_pm_hears_of_it(mosaic, repo):
    project(mosaic, repo, setup='[ "$MOSAIC_THREAD" = pm ] || { echo no such package >&2; exit 4; }')
    assert mosaic.refusal("start", "t", "--repo", repo, code="setup-failed").endswith(
        "status 4. Its log ends:\nno such package"
    )
    assert mosaic("ls") == []
    mosaic("start", "pm", "--role", "pm", "--repo", repo)
    mosaic.tool("pm", "launch", name="coder", role="coder", message="SH touch ran")
    (result,) = until(lambda: mosaic.heard("pm"))
    assert "no such package" in result["text"]
    assert not Path(mosaic.reaches("coder", "failed")["workspace"], "ran").exists()
    project(mosaic, repo, setup="touch mended")
    mosaic("reload")
    assert "mended" in mosaic.ask("coder", "SH ls")


def test_a_setup_that_was_cut_off_runs_again_before_any_turn(mosaic, repo):
    project(mosaic, repo, setup="[ -e ~/once ] || { touch ~/once; echo begun; sleep 600; }; touch done")
    with mosaic.spawn("start", "t", "--repo", repo) as start:
        assert "begun\n" in iter(start.stderr.readline, "")
        kill(mosaic.supervisor())
    assert "done" in mosaic.ask("t", "SH ls")


@pytest.mark.parametrize("ref", ["side", "v1", "side~0"])
def test_a_clone_can_begin_at_a_ref(mosaic, repo, ref):
    git(repo, "checkout", "-qb", "side")
    tip = commit(repo, "side.txt")
    git(repo, "tag", "v1")
    git(repo, "checkout", "-q", "main")
    assert mosaic("start", "t", "--repo", repo, "--from", ref, "-m", "SH git rev-parse HEAD")["text"] == f"{tip}\n"
    assert mosaic("diff", "t")["diff"] == ""
    mosaic.refusal("start", "u", "--repo", repo, "--from=--nonesuch", code="not-found")


def test_a_clone_can_begin_at_another_threads_commits(mosaic, repo):
    mosaic("start", "one", "--repo", repo, "--project", "app", "-m", f"{work('one')}; touch draft")
    assert (
        mosaic("start", "two", "--from", "one", "-m", f"{work('two')}; ls")["text"] == "README.md\none.txt\ntwo.txt\n"
    )
    assert [line.split()[1] for line in mosaic("diff", "two")["commits"]] == ["one", "two"]
    assert mosaic.thread("two")["project"] == "app"


def test_an_agent_cannot_begin_at_a_stash_or_another_projects_thread(mosaic, repo):
    mosaic("start", "foreign", "--repo", repo, "--project", "other", "-m", work("foreign"))
    mosaic("start", "pm", "--role", "pm", "--repo", repo)
    (repo / "README.md").write_text("private")
    git(repo, "stash")
    for name in ("foreign", "stash", git(repo, "rev-parse", "stash")):
        assert mosaic.tool("pm", "launch", name="t", role="coder", message="hi", **{"from": name}) == "not-found"
    assert isinstance(mosaic.tool("pm", "launch", name="t", role="coder", message="hi", **{"from": "main"}), dict)


def test_sync_brings_branches_and_threads_and_touches_nothing_of_the_agents(mosaic, repo):
    git(repo, "branch", "doomed")
    for name, where in (("t", "default"), ("peer", "default"), ("broken", "default"), ("foreign", "other")):
        mosaic("start", name, "--repo", repo, "--project", where, "-m", f"{work(name)}; touch draft")
    mosaic.ask("broken", "SH rm -rf .git")
    git(repo, "branch", "-D", "doomed")
    moved = commit(repo, "moved")
    synced = mosaic.tool("t", "sync")
    assert (list(synced["refs"]), synced["refs"]["origin/main"], synced["skipped"]) == (
        ["origin/main", "threads/peer"],
        moved,
        ["broken"],
    )
    shown = mosaic.ask(
        "t", "SH git status -s; git branch -r --format='%(refname:lstrip=2)'; git show threads/peer:peer.txt"
    )
    assert shown.split() == ["??", "draft", "origin/HEAD", "origin/main", "threads/peer", "peer"]
    mosaic.ask("t", "SH git rebase -q origin/main")
    assert (mosaic("diff", "t")["base"], len(mosaic("diff", "t")["commits"])) == (moved, 1)

    mosaic("stop", "t")
    repo.rename(repo.with_name("gone"))
    mosaic.refusal("sync", "t", code="git-failed")
    repo.with_name("gone").rename(repo)
    assert mosaic("sync", "t") == synced
    assert mosaic.thread("t")["state"] == "stopped"


def test_a_persons_commit_survives_an_agent_that_merged_it_and_then_dropped_it(mosaic, repo):
    mosaic("start", "t", "--repo", repo, "-m", work("one"))
    mosaic("pull", "t")
    git(repo, "checkout", "-q", "mosaic/t")
    commit(repo, "mine")
    git(repo, "checkout", "-q", "main")
    mosaic.ask("t", f"TOOL sync\nSH git merge -q origin/mosaic/t\n{work('two')}")
    mosaic("pull", "t")
    mosaic.ask("t", "SH git reset -q --hard HEAD~2")
    mosaic.refusal("pull", "t", code="branch-diverged")


def test_rm_merged_takes_only_threads_with_nothing_left_to_lose(mosaic, repo):
    for name in ("merged", "squashed", "unmerged", "dirty", "busy"):
        mosaic("start", name, "--repo", repo, "-m", work(name))
        mosaic("pull", name)
    mosaic("start", "fresh", "--repo", repo)
    git(repo, "merge", "--no-edit", "mosaic/merged", "mosaic/dirty", "mosaic/busy")
    git(repo, "merge", "--squash", "mosaic/squashed")
    git(repo, "commit", "-m", "Squashed")
    mosaic.ask("dirty", "SH touch draft")
    mosaic.occupy("busy")
    mosaic.ask("fresh", "TOOL sync\nSH git rebase -q origin/main")
    assert mosaic("rm", "--merged")["removed"] == ["merged", "squashed"]
