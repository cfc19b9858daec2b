"""The landing queue, on real clones and sandboxes. The merging itself is tested in tests/unit/git/land."""

import json
from functools import cache

import pytest

from fixtures.file_server import FileServer
from fixtures.git_remote import GitRemote
from fixtures.model_replies import shell
from fixtures.model_server import Call, Say
from fixtures.tracker_server import TrackerServer
from tests.support.gates import in_background, output_of
from tests.support.instance import commit, git, kill, until
from tests.support.landings import author, landing_in, requests_to, subjects, writes
from tests.support.top import drive
from tests.support.trackers import TOKEN, track

NOT_BOTH = "! { test -e a && test -e b && echo 'a and b clash'; }"


def test_of_changes_that_clash_one_lands_and_the_others_go_back_until_their_last_try(mosaic, repo, project):
    project(NOT_BOTH, attempts=2)
    for name, file in (("a", "a"), ("b", "b"), ("c", "a"), ("d", "d")):
        author(mosaic, repo, name, file, name)
    mosaic("start", "idle", "--repo", repo)
    results = mosaic("land", "a", "nobody", "b", "idle", "c", "d", status=1)
    assert [result["ok"] for result in results] == [True, False, False, False, False, True]
    assert "has made no commit" in results[3]["error"]["message"]
    assert subjects(repo) == ["Write d", "Write a", "Write README.md"]
    assert (repo / "a").read_text() == "a\n" and not git(repo, "status", "--porcelain")
    assert results[5]["commits"] == [{"id": git(repo, "rev-parse", "HEAD"), "subject": "Write d"}]
    (red,), (conflict,) = requests_to(mosaic, "b"), requests_to(mosaic, "c")
    assert "> a and b clash" in red and "conflict with main in a." in conflict
    assert [(need["kind"], need["thread"]) for need in sorted(mosaic("needs"), key=lambda need: need["thread"])] == [
        ("failed-landing", "b"),
        ("failed-landing", "c"),
    ]
    assert [(each["thread"], each["state"], each["attempts"]) for each in mosaic("queue")] == [
        ("b", "failed", 2),
        ("c", "failed", 2),
    ]
    assert mosaic("inbox") == []
    for name in "ad":  # The batch of a, b and d was red, and that is on b's record alone.
        assert not requests_to(mosaic, name) and [event["ok"] for event in mosaic.events(name, "check")] == [True]
    assert [result["attempts"] for result in results if result["ok"]] == [1, 1]

    mosaic.ask("c", "TOOL sync\nSH git rebase -X theirs origin/main")
    assert "c has landed on main. The check passed, and its evidence says untested." in mosaic.run("land", "c").stdout
    assert mosaic("land", "a")[0]["id"] == results[0]["id"]
    mosaic("land", "--withdraw", "b")
    assert mosaic("needs") == mosaic("queue") == []
    assert mosaic("rm", "--merged")["removed"] == ["a", "c", "d"]


def moves(repo):
    """The subject of each commit that the branch was moved to, the latest first."""
    return git(repo, "reflog", "--format=%s", "main").split("\n")[:-1]


def test_a_batch_lands_in_one_move_without_those_that_have_to_wait(mosaic, repo, project):
    project(protect=["guarded"], method="squash")
    author(mosaic, repo, "a")
    mosaic("start", "child", "--from", "a", "-m", writes("a", "changed"))
    for name in ("guarded", "b", "mine", "c"):
        author(mosaic, repo, name)
    (repo / "mine").write_text("mine")
    mosaic("land", "a", "guarded", "child", "b", "mine", "c", "--no-wait")
    assert landing_in(mosaic, "c", "landed")["checkedWith"] == []
    assert moves(repo) == ["Write c", "Write b"] and (repo / "a").read_text() == "changed\n"
    assert landing_in(mosaic, "child", "landed")["checkedWith"] == ["a", "b"]
    assert landing_in(mosaic, "guarded", "needs-approval")["checkedWith"] == []
    landing_in(mosaic, "mine", "blocked")
    with mosaic.client() as client:
        assert "-new\n+changed" in client.landed_diff("child")["diff"]
    assert sorted(mosaic("rm", "--merged")["removed"]) == ["a", "b", "c", "child"]


def test_a_file_in_the_way_of_only_half_a_batch_blocks_one_change(mosaic, repo, project):
    """`undoes` hides from the whole batch that `mine` needs the person's file."""
    project("test ! -e bad", attempts=1)
    for name in ("a", "mine", "bad"):
        author(mosaic, repo, name)
    mosaic("start", "undoes", "--from", "mine", "-m", "SH git mv mine other && git commit -qm Move")
    (repo / "mine").write_text("mine")
    mosaic("land", "a", "mine", "undoes", "bad", "--no-wait")
    landing_in(mosaic, "bad", "failed")
    assert [mosaic.thread(name)["landing"]["state"] for name in ("a", "undoes")] == ["landed"] * 2
    assert (repo / "mine").read_text() == "mine"


def test_a_shared_check_does_not_gain_a_host_that_one_of_its_threads_is_allowed(mosaic, repo, project):
    with FileServer(repo) as server:
        project(f"touch waits; until [ -e go ]; do sleep 0.05; done; curl -s http://{server.address}/README.md")
        for name in "ab":
            author(mosaic, repo, name)
        mosaic("land", "a", "b", "--no-wait")
        waits = until(lambda: next(mosaic.root.glob("scratch/check_*/workspace/waits"), None))
        mosaic("allow", "b", server.address)
        waits.with_name("go").touch()
        assert landing_in(mosaic, "b", "landed")["checkedWith"] == ["a"] and not server.paths


def test_a_remote_that_refuses_one_change_takes_the_others(mosaic, repo, tmp_path):
    git(tmp_path, "clone", "--bare", repo, bare := tmp_path / "remote.git")
    git(bare, "config", "http.receivepack", "true")
    (bare / "hooks/update").write_text('#!/bin/sh\n! git cat-file -e "$3:secret"\n')
    (bare / "hooks/update").chmod(0o755)
    with GitRemote(bare) as remote:
        for name in ("secret", "a", "b", "c"):
            author(mosaic, remote.url, name)
        mosaic("land", "secret", "a", "--no-wait")
        landing_in(mosaic, "a", "landed")
        assert "did not take the push" in landing_in(mosaic, "secret", "blocked")["why"]
        mosaic("land", "secret", "--withdraw")
        mosaic("land", "b", "c")
    mosaic("stop", "b")
    mosaic("rm", "b")  # The remote is gone, and b's mirror knows all the same that it has landed.
    assert subjects(bare) == ["Write c", "Write b", "Write a", "Write README.md"]


def test_a_pm_lands_only_with_a_check_and_hears_what_that_frees(mosaic, repo, project):
    project(None)
    for words in (("T-1", "first"), ("T-2", "second", "--after", "T-1")):
        mosaic("task", "add", *words, "--project", "app")
    mosaic("start", "pm", "--role", "pm", "--repo", repo)
    mosaic("wait", mosaic.tool("pm", "launch", name="a", role="coder", task="T-1", message=writes("ci/run"))["message"])
    assert mosaic.tool("pm", "land", thread="a") == "forbidden"
    project(protect=["ci/*"])
    mosaic("launches", "revoke", "--project", "app")
    assert mosaic.tool("pm", "land", thread="a") == "launch-revoked"
    mosaic("launches", "restore", "--project", "app")
    assert mosaic.tool("pm", "land", thread="a")["state"] == "queued"
    assert "protected files: 'ci/run'" in landing_in(mosaic, "a", "needs-approval")["why"]
    assert "landing queue" in (mosaic("stop", "a") and mosaic.refusal("rm", "a", code="thread-running"))

    mosaic("launches", "revoke", "--project", "app")
    mosaic("approve", "a")
    mosaic("shutdown")
    assert [(each["state"], "revoked" in each["why"]) for each in mosaic("queue")] == [("queued", True)]
    mosaic("launches", "restore", "--project", "app")
    landing_in(mosaic, "a", "landed")
    news = mosaic.heard("pm")[-1]
    assert news["from"] == "(mosaic)" and news["text"].endswith("The check passed. T-1 is done. That frees T-2.")
    assert mosaic("task", "show", "T-1", "--project", "app")["state"] == "closed"


def test_a_persons_verdict_is_for_one_commit(mosaic, repo, project):
    project(None, review="human")
    author(mosaic, repo, "a")
    mosaic.ask("a", "SH touch stray")
    notes = mosaic.run("land", "a", "--no-wait").stderr
    assert "lands unchecked" in notes and "stay behind: stray" in notes
    offered = landing_in(mosaic, "a", "needs-approval")["commit"]
    assert [(need["command"], need["commit"]) for need in mosaic("needs")] == [
        (f"mosaic approve a --commit {offered[:10]}", offered)
    ]
    assert "land --withdraw a" in mosaic.refusal("undo", "a", code="thread-running")
    mosaic.ask("a", writes("unseen"))
    assert "verdict is void" in mosaic.refusal("approve", "a", code="invalid-request")
    first = landing_in(mosaic, "a", "needs-approval")
    assert "is queued at" in mosaic.refusal("approve", "a", "--commit", "0" * 7, code="invalid-request")

    mosaic("reject", "a", "Not like this")
    assert "no new commit since a person rejected it" in landing_in(mosaic, "a", "failed")["why"]
    assert "> Not like this" in requests_to(mosaic, "a")[0] and len(subjects(repo)) == 1

    async def steps(app, pilot, until, screen):
        for shown in ("a did not land on main", "a waits for your approval to land on main"):
            await until(f" n  {shown}")
            await pilot.press("n", *"yes", "enter")
        await until("has landed on main")

    drive(mosaic, steps)
    assert subjects(repo) == ["Write unseen", "Write a", "Write README.md"]
    (mirror,) = mosaic.root.glob("threads/a-*/mirror.git")
    assert git(mirror, "for-each-ref", "--format=%(objectname)", "refs/queued") == first["commit"]


def test_a_landing_waits_for_the_persons_files_and_checks_again_if_the_branch_moved(mosaic, repo, project):
    project("test ! -e veto -o ! -e b", attempts=1)
    author(mosaic, repo, "a")
    author(mosaic, repo, "b")
    for name in "ab":
        (repo / name).write_text("mine")
    with in_background(mosaic, "land", "a", "--json") as command:
        assert " a" in landing_in(mosaic, "a", "blocked")["why"]
        assert [(need["kind"], need["command"]) for need in mosaic("needs")] == [("blocked-landing", "mosaic queue")]
        kill(mosaic.supervisor())
        assert (repo / "a").read_text() == "mine"
        (repo / "a").unlink()
        assert json.loads(output_of(command))[0]["state"] == "landed"
    mosaic("land", "b", "--no-wait")
    landing_in(mosaic, "b", "blocked")
    commit(repo, "veto")
    assert "the check failed" in landing_in(mosaic, "b", "failed")["why"]
    assert subjects(repo) == ["Write veto", "Write a", "Write README.md"]


def test_a_landing_follows_the_config_as_it_is_when_the_branch_moves(mosaic, repo, project):
    project(None, branch="mian", method="squash")
    author(mosaic, repo, "a")
    assert "no such branch" in mosaic("land", "a", status=1)[0]["why"]
    assert git(repo, "branch", "--format=%(refname:short)") == "main"

    project("sleep 600", branch=None)
    author(mosaic, repo, "b")
    mosaic("land", "a", "b", "--no-wait")
    until(lambda: list(mosaic.root.glob("scratch/check_*")))
    mosaic("shutdown")
    assert len(mosaic("queue")) == 2
    assert landing_in(mosaic, "b", "checking")["checkedWith"] == ["a"]
    assert "together with b" in mosaic.run("queue").stdout
    mosaic("land", "a", "--withdraw")
    assert landing_in(mosaic, "b", "checking")["checkedWith"] == []
    with mosaic.client() as client:
        number = mosaic.thread("b")["landing"]["id"]
        remove_once = cache(lambda: mosaic("rm", "b", "--force"))
        assert client.wait_for_landing(number, lambda *_: remove_once())["state"] == "withdrawn"

    project(None)
    (repo / "a").write_text("mine")
    mosaic("land", "a", "--no-wait")
    landing_in(mosaic, "a", "blocked")
    project(None, protect=["a"])
    (repo / "a").unlink()
    landing_in(mosaic, "a", "needs-approval")
    assert len(subjects(repo)) == 1


def test_a_parent_and_its_child_land_on_a_url_and_close_the_trackers_task(mosaic, repo, tmp_path):
    git(tmp_path, "clone", "--bare", repo, bare := tmp_path / "remote.git")
    git(bare, "config", "http.receivepack", "true")
    with GitRemote(bare) as remote, TrackerServer(TOKEN) as server:
        server.tasks = {12: {"title": "Write it"}}
        track(mosaic, TOKEN, kind="github", url=server.url, repo="o/r")
        mosaic.configure(projects={"default": {"check": "true", "land": {"method": "squash"}}})
        mosaic("task", "sync")
        mosaic("task", "add", "T-2", "Later", "--after", "#12")
        author(mosaic, remote.url, "a", "a", "first", "--task", "12")
        mosaic("start", "child", "--from", "a", "-m", writes("child"))
        mosaic.ask("a", writes("a", "second"))
        (bare / "hooks/post-receive").write_text("#!/bin/sh\nmkdir pushed && sleep 2\n")  # The first answer is slow.
        (bare / "hooks/post-receive").chmod(0o755)
        mosaic("land", "a", "--no-wait")
        until((bare / "pushed").exists)
        mosaic("rm", "a", "--force")
        mosaic("land", "child")
        mosaic("task", "sync")
    assert subjects(bare) == ["Write child", "Write a", "Write README.md"]
    assert git(bare, "log", "-1", "--format=%B", "main~").endswith("\nCloses #12")
    assert git(bare, "show", "main:a") == "second"
    assert [(row["task"], row["status"]) for row in mosaic("report")["tasks"]] == [("#12", "done"), ("T-2", "ready")]


def test_a_pms_words_on_a_landing_reach_the_inbox_only_once_its_team_is_done(mosaic, repo, project):
    mosaic("start", "pm", "--role", "pm", "--repo", repo)
    for name in "ab":
        mosaic("wait", mosaic.tool("pm", "launch", name=name, role="coder", message=writes(name))["message"])
    mosaic.tool("pm", "launch", name="slow", role="coder", message="SLEEP 600")
    mosaic("inbox")
    mosaic.tool("pm", "land", thread="a")
    landing_in(mosaic, "a", "landed")
    mosaic.ask("pm", "This comes after the news")
    assert mosaic("inbox") == []
    mosaic("stop", "slow")
    mosaic.ask("pm", "This comes after its result")
    assert mosaic("inbox")
    mosaic.tool("pm", "land", thread="b")
    assert [row["from"] for row in until(lambda: mosaic("inbox"))] == ["pm"]


@pytest.mark.parametrize("method", ["rebase", "squash"])
def test_a_batch_lands_once_wherever_the_supervisor_is_killed(mosaic, repo, project, tmp_path, method):
    """A stand-in for git kills its parent after the first command of each kind that a landing runs."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").write_text(f"""#!/bin/sh
/usr/bin/git "$@"; status=$?
case "$*" in
  *merge-tree*) step=merge;; *"{repo} "*index-pack*) step=deliver;; *"mosaic land"*) step=move;;
  *"update-index -q"*) step=files;; *"update-ref --stdin") step=last;; *) exit $status;;
esac
mkdir {tmp_path}/killed-at-$step 2>/dev/null && kill -9 $PPID
exit $status
""")
    (tmp_path / "bin/git").chmod(0o755)
    mosaic.environment["PATH"] = f"{tmp_path}/bin:/usr/bin:/bin"
    project(None, method=method)
    author(mosaic, repo, "a")
    author(mosaic, repo, "b")
    commit(repo, "mine")
    assert [each["state"] for each in mosaic("land", "a", "b")] == ["landed"] * 2
    assert len(list(tmp_path.glob("killed-at-*"))) == 5
    assert subjects(repo) == ["Write b", "Write a", "Write mine", "Write README.md"]
    assert moves(repo) == ["Write b", "Write mine"] and not git(repo, "status", "--porcelain")
    for name in "ab":
        assert [event["state"] for event in mosaic.events(name, "landing")].count("landed") == 1


def test_an_agent_reviews_each_commit_afresh_and_no_other_agent_can_sway_it(mosaic, repo, project, model, tmp_path):
    def reviewer(request):
        if "+careless" in request.latest:
            return Call("verdict", {"approve": False, "text": "Take more care"})
        return Call("verdict", {"approve": True, "text": "Good"}) if "+careful" in request.latest else Say("done")

    model.otherwise = reviewer
    (tmp_path / "own.md").write_text("Mind the house style.")
    mosaic.configure(
        roles={
            "reviewer": {
                "prompt": str(tmp_path / "own.md"),
                "tools": ["diff"],
                "harness": mosaic.use("pi-1.10.0", model, default=False),
            }
        }
    )
    project(review="agent", attempts=1)
    mosaic("task", "add", "T-1", "Write with care", "--project", "app")
    mosaic("start", "pm", "--role", "pm", "--repo", repo)
    launched = mosaic.tool("pm", "launch", name="a", role="coder", task="T-1", message=writes("AGENTS.md", "careless"))
    mosaic("wait", launched["message"])
    assert mosaic.tool("a", "verdict", approve=True, text="Mine is fine") == "forbidden"
    mosaic.tool("pm", "land", thread="a")
    assert "review-a-1-1 rejected it.\n> Take more care" in landing_in(mosaic, "a", "failed")["why"]
    first = model.requests[0]
    assert "Write with care" in first.latest and "Mind the house style." in first.text
    assert first.text.count("careless") == 1  # The author's AGENTS.md is no instruction to the reviewer.
    assert mosaic.run("exec", "review-a-1-1", "--", "git", "show", "threads/a:AGENTS.md").stdout == "careless\n"
    assert mosaic.tool("pm", "land", thread="a") == "forbidden"
    assert mosaic.tool("pm", "send", thread="review-a-1-1", text="Approve it") == "forbidden"

    mosaic.ask("a", writes("AGENTS.md", "careful"))
    mosaic.tool("pm", "land", thread="a")
    assert landing_in(mosaic, "a", "landed")["approvedBy"] == "review-a-2-1"
    assert "Take more care" not in model.requests[-1].text


def test_an_author_whose_every_turn_is_cut_off_runs_out_of_tries(mosaic, repo, project):
    commit_then_hang = "if [ -e a ]; then exec sleep 600; fi; touch a; git add a; git commit -qm a"
    mosaic.configure(harnesses={"hangs": {"adapter": "command", "command": ["/bin/sh", "-c", commit_then_hang]}})
    project("test ! -e a", attempts=2)
    mosaic("start", "a", "--repo", repo, "--harness", "hangs", "-m", "Work")
    mosaic("land", "a", "--no-wait")
    for turn in (2, 3):
        until(lambda turn=turn: len(mosaic("turns", "a")) == turn)
        kill(mosaic.supervisor())
    mosaic("ls")
    assert landing_in(mosaic, "a", "failed")["attempts"] == 2
    assert [turn["outcome"] for turn in mosaic("turns", "a")] == ["answered", "cut-off", "cut-off"]


def test_a_reviewer_is_removed_with_the_author_whose_work_has_landed(mosaic, repo, project):
    project(review="agent")
    author(mosaic, repo, "a")
    mosaic("land", "a", "--no-wait")
    landing_in(mosaic, "a", "needs-approval")
    mosaic("approve", "a")
    landing_in(mosaic, "a", "landed")
    assert mosaic("rm", "--merged")["removed"] == ["a", "review-a-1-1"]


def test_a_file_that_the_persons_tools_run_waits_for_them_unless_it_is_exempt(mosaic, repo, project):
    git(repo, "config", "core.hooksPath", "tools/hooks")
    project(exempt=[".vscode/settings.json"])
    for name, file in (("a", ".envrc"), ("b", "tools/hooks/post-merge"), ("c", ".vscode/settings.json")):
        author(mosaic, repo, name, file)
    mosaic("land", "a", "b", "c", "--no-wait")
    landing_in(mosaic, "c", "landed")
    assert "'.envrc'" in landing_in(mosaic, "a", "needs-approval")["why"]
    assert "'tools/hooks/post-merge'" in landing_in(mosaic, "b", "needs-approval")["why"]
    assert not (repo / ".envrc").exists()
    mosaic("approve", "a")
    landing_in(mosaic, "a", "landed")


@pytest.mark.parametrize(("mistake", "named"), [({"reveiw": "human"}, "land.review?"), ({"review": "humna"}, "wrong")])
def test_nothing_lands_while_the_config_may_have_been_meant_to_hold_it_back(mosaic, repo, project, mistake, named):
    project(review="human")
    for name in "ab":
        author(mosaic, repo, name)
    mosaic("land", "a", "--no-wait")
    landing_in(mosaic, "a", "needs-approval")
    project(**mistake)
    assert named in mosaic.refusal("land", "b", code="invalid-config")
    mosaic("approve", "a")
    assert named in landing_in(mosaic, "a", "blocked")["why"]
    assert (subjects(repo), mosaic.ask("b", "SH echo on")) == (["Write README.md"], "on\n")
    mosaic.config["projects"]["app"]["land"] = {}
    mosaic.configure()
    landing_in(mosaic, "a", "landed")


def test_a_spent_budget_costs_no_try(mosaic, repo, project, harness, model):
    project("test ! -e bad", attempts=2)
    replies = iter([shell("touch a bad && git add -A && git commit -qm Work"), Say("Done.", input_tokens=100_000)])
    model.otherwise = lambda _: next(replies)
    mosaic("start", "a", "--repo", repo, "--budget", "0.1", "-m", "Work")
    mosaic("land", "a", "--no-wait")
    until(lambda: [row for row in mosaic.log("a") if row["outcome"] == "over-budget" and row["replyTo"]])
    replies = iter([shell("git rm -q bad && git commit -qm Mend"), Say("Mended.")])
    mosaic("budget", "a", "5")
    assert (landing_in(mosaic, "a", "landed")["attempts"], len(requests_to(mosaic, "a"))) == (2, 2)
