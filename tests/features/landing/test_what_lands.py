"""What is shown is what lands: the thread's own, finished work, without secrets."""

from pathlib import Path

from fixtures.git_remote import GitRemote
from tests.support.github import github_for
from tests.support.instance import commit, git, until
from tests.support.landings import author, files, landing_in, requests_to, shown, writes
from tests.support.trackers import TOKEN, track

PASSWORD = "made-up-4711-password"


def take_back_last_commit(repo):
    git(repo, "reset", "-q", "--hard", "HEAD^")


def test_diff_reviewer_and_queue_agree_after_the_start_was_taken_back(mosaic, repo, project):
    project(review="agent")
    commit(repo, "prod.env")
    author(mosaic, repo, "a")
    take_back_last_commit(repo)
    assert shown(mosaic, "a") == ["a"] and "Write prod.env" in mosaic.run("diff", "a").stderr
    assert "not its own" in mosaic("pull", "a")["warnings"][0]
    mosaic("land", "a", "--no-wait")
    assert [each["subject"] for each in landing_in(mosaic, "a", "needs-approval")["leftOut"]] == ["Write prod.env"]
    assert "prod.env" not in requests_to(mosaic, "review-a-1-1")[0]
    assert mosaic.run("exec", "review-a-1-1", "--", "git", "ls-tree", "--name-only", "threads/a").stdout.split() == [
        *("README.md", "a")
    ]
    mosaic("approve", "a")
    assert "were left out" in mosaic.run("land", "a").stdout
    assert files(repo) == ["README.md", "a"] and shown(mosaic, "a") == []
    mosaic.ask("a", writes("more"))
    assert shown(mosaic, "a") == ["more"] and shown(mosaic, "a", "--landed") == ["a"]
    assert [line.partition(" ")[2] for line in mosaic("diff", "a")["commits"]] == ["Write more"]


def test_a_force_push_is_not_undone_by_a_landing_or_a_push(mosaic, repo, tmp_path):
    commit(repo, "prod.env")
    git(tmp_path, "clone", "--bare", repo, bare := tmp_path / "remote.git")
    git(bare, "config", "http.receivepack", "true")
    with GitRemote(bare) as remote, mosaic.served() as client:
        author(mosaic, remote.url, "a")
        git(bare, "update-ref", "refs/heads/main", "main^")
        client.call("thread.push", thread="a")
        mosaic("land", "a")
    assert files(bare) == files(bare, "mosaic/a") == ["README.md", "a"]
    assert "prod.env" not in git(bare, "rev-list", "--objects", "--all")


def test_another_threads_commits_come_along_only_while_it_has_them(mosaic, repo, project):
    author(mosaic, repo, "parent", "draft")
    mosaic("start", "child", "--from", "parent", "-m", writes("own"))
    mosaic("fork", "parent", "fork")
    assert shown(mosaic, "child") == ["draft", "own"]
    mosaic.ask("parent", "SH git mv draft final && git commit -q --amend --no-edit")
    assert shown(mosaic, "fork") == ["draft"]
    mosaic("rm", "fork", "--force")
    assert shown(mosaic, "child") == ["own"]
    mosaic("land", "parent", "child")
    assert files(repo) == ["README.md", "final", "own"]


def test_a_task_is_done_when_its_commits_have_landed_with_anothers(mosaic, repo, project):
    mosaic("task", "add", "T-1", "First", "--project", "app")
    author(mosaic, repo, "parent", "first", "new", "--task", "T-1")
    mosaic("start", "child", "--from", "parent", "-m", writes("own"))
    mosaic("land", "child")
    assert "with those of child. T-1 is done." in mosaic("land", "parent", status=1)[0]["why"]


def test_a_team_keeps_its_branch_whatever_the_person_switches_to(mosaic, repo, project):
    mosaic("start", "pm", "--role", "pm", "--repo", repo)
    mosaic("start", "shared", "--role", "pm", "--workspace", repo)
    git(repo, "switch", "-qc", "private")
    commit(repo, "diary")
    for pm, name in (("pm", "a"), ("shared", "b")):
        mosaic("wait", mosaic.tool(pm, "launch", name=name, role="coder", message=writes(name))["message"])
        assert not (Path(mosaic.thread(name)["workspace"]) / "diary").exists()
        mosaic.tool(pm, "land", thread=name)
        landing_in(mosaic, name, "landed")
    assert files(repo) == ["README.md", "a", "b"] and files(repo, "private") == ["README.md", "diary"]
    assert mosaic("report", "--project", "app")["teams"][0] == {"thread": "pm", "branch": "main"}
    assert mosaic.run("report", "--project", "app").stdout.startswith("app on main, from")
    git(repo, "branch", "-D", "main")
    assert mosaic.tool("pm", "launch", name="c", role="coder", message="Work") == "not-found"


def test_half_a_rebase_and_its_markers_go_back_to_the_author(mosaic, repo, project):
    project(attempts=2)
    author(mosaic, repo, "a", "first")
    mosaic.ask("a", writes("README.md", "mine"))
    commit(repo, "README.md", "theirs\n")
    mosaic.ask("a", "TOOL sync\nSH git rebase origin/main || true")
    for command in ("check", "pull"):
        assert "middle of a rebase" in mosaic.run(command, "a").stderr
    assert "middle of a rebase" in mosaic("diff", "a")["problem"]
    mosaic("land", "a", status=1)
    assert "Finish the rebase" in requests_to(mosaic, "a")[0]

    mosaic.ask("a", "SH git add -A && git rebase --continue")  # That would open an editor.
    assert "Conflict markers are committed in README.md" in mosaic("check", "a")["warnings"][0]
    assert mosaic("land", "a", status=1)[0]["alarm"]
    assert "Conflict markers" in requests_to(mosaic, "a")[1] and files(repo) == ["README.md"]
    mosaic.ask("a", writes("README.md", "both"))
    mosaic("land", "a")
    assert files(repo) == ["README.md", "first"]


def test_a_secret_that_the_agent_was_given_lands_only_as_a_false_alarm(mosaic, repo):
    (repo / ".env").write_text(f"DB_HOST=localhost\nDB_PASSWORD={PASSWORD}\n")
    mosaic.environment["SERVICE_TOKEN"] = "made-up-token-0815"
    settings = {"repo": str(repo), "check": "true", "copy": [".env"], "sandbox": {"passEnv": ["SERVICE_TOKEN"]}}
    mosaic.configure(projects={"app": settings})
    author(mosaic, repo, "plain", "host", "localhost")
    author(mosaic, repo, "variable", "token", "$SERVICE_TOKEN")
    author(mosaic, repo, "file", "copy", "$(cat .env)")
    mosaic.ask("file", "SH git rm -q copy && git commit -qm Oops\n" + writes("work"))
    assert "add a secret" in mosaic("diff", "file")["problem"]
    results = mosaic("land", "plain", "variable", "file", status=1)
    assert [each["state"] for each in results] == ["landed", "failed", "failed"]
    (request,) = requests_to(mosaic, "file")
    assert "the value of DB_PASSWORD in the copied .env in copy" in request
    assert PASSWORD not in str([results, mosaic("log", "file"), mosaic("needs"), mosaic.events("file", "landing")])
    assert "made-up" not in git(repo, "log", "-p", "--all")

    need = next(need for need in mosaic("needs") if need["thread"] == "variable")
    assert need["kind"] == "alarm"
    mosaic.run(*need["command"].split()[1:])
    landing_in(mosaic, "variable", "landed")
    mosaic.ask("file", writes("unseen"))
    assert "moved on" in mosaic.refusal("approve", "file", code="invalid-request")


def test_a_pull_request_has_only_finished_work_of_its_own(mosaic, repo):
    credential = "ghp" + "_" + "a1" * 18
    with github_for(repo) as server:
        bare = server.bare
        commit(repo, "unpublished")
        track(mosaic, TOKEN, kind="github", url=server.url, repo="o/r")
        author(mosaic, repo, "t", "a", credential)
        refusal = mosaic.refusal("pr", "t", code="forbidden")
        assert "GitHub Token" in refusal and credential not in refusal and git(bare, "branch") == "* main"
        mosaic.ask("t", "SH cat a; git bisect start")
        tip = mosaic("diff", "t")["tip"]
        assert "middle of a bisect" in mosaic.refusal("pr", "t", "--false-alarm", tip, code="branch-diverged")
        mosaic.ask("t", "SH git bisect reset; cat a")
        mosaic("pr", "t", "--false-alarm", tip[:10])
        assert files(bare, "mosaic/t") == ["README.md", "a"] and "[secret]" in server.pulls[1]["body"]
        mosaic.ask("t", writes("b"))
        mosaic("pr", "t")
        assert files(bare, "mosaic/t") == ["README.md", "a", "b"]


def test_a_check_runs_as_in_ci_on_the_whole_tree_and_its_log_has_no_colours(mosaic, repo, tmp_path):
    commit(repo, "far/away", "whole\n")
    git(repo, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "-q", "--sparse", "--filter=blob:none", f"file://{repo}", sparse := tmp_path / "sparse")
    colours = r"printf '\033[3'; sleep 0.1; printf '2mgreen\033[0m \033]8;;x\007link\n'"
    mosaic.configure(projects={"app": {"repo": str(sparse), "check": f"cat far/away; echo $CI; {colours}"}})
    author(mosaic, sparse, "a")
    assert mosaic.ask("a", "SH ls; echo ${CI-none}").split() == ["README.md", "a", "none"]
    away = repo.rename(tmp_path / "away")
    assert "could not fetch" in mosaic.refusal("check", "a", code="git-failed")
    away.rename(repo)
    assert mosaic("check", "a")["log"] == "whole\ntrue\ngreen link"
    mosaic("land", "a")
    assert not git(sparse, "status", "--porcelain") and not (sparse / "far").exists()


def test_a_switch_that_ends_after_the_landing_is_caught_up_or_is_a_need(mosaic, repo, project):
    author(mosaic, repo, "a", "README.md")
    mosaic.ask("a", writes("other"))
    git(repo, "switch", "-qc", "side")
    (repo / "README.md").write_text("mine\n")
    mosaic("land", "a")
    git(repo, "symbolic-ref", "HEAD", "refs/heads/main")  # The last step of a switch that had read the old tip.
    (need,) = until(lambda: mosaic("needs"))
    assert (need["kind"], git(repo, "status", "--porcelain")) == ("files-behind", "M README.md")
    (repo / "README.md").write_text("merged\n")
    assert mosaic("needs") == []
