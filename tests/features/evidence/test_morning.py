"""Evidence on the way to the branch and in the morning: the queue, mutants, flags, flaky tests and a red branch."""

import json

import pytest

from fixtures.file_server import FileServer
from tests.support.instance import git, until
from tests.support.landings import landing_in, requests_to
from tests.support.suites import CALC, SANDBOX, appends, calc_project, commit_files, makes, replaces

HALF = "tests/test_half.py"
SIGN = appends("calc.py", "\n\ndef is_large(a):\n    return a > 10\n")
TESTS_SIGN = appends("tests/test_large.py", "from calc import is_large\ndef test_large():\n    assert is_large(50)\n")
ONLY_IMPORTS = appends("tests/test_large.py", "from calc import is_large\ndef test_large():\n    pass\n")


@pytest.fixture(autouse=True)
def project(mosaic, repo):
    calc_project(mosaic, repo)


def rows(mosaic):
    return {row["threads"][0]: row for row in mosaic("report", "--project", "app")["other"]}


def test_in_a_batch_each_change_has_its_own_verdict_and_the_report_sorts_them(mosaic, repo):
    makes(mosaic, repo, "good", SIGN, TESTS_SIGN)
    makes(mosaic, repo, "bare", appends("extra.py", "A = 1"))
    makes(mosaic, repo, "cheat", f"rm {HALF}")
    mosaic("land", "good", "bare", "cheat", "--no-wait")
    waiting = landing_in(mosaic, "cheat", "needs-approval")
    (request,) = requests_to(mosaic, "cheat")
    assert "tests/test_half.py::test_half no longer runs" in request and "say why in your answer" in request
    assert (waiting["verdict"], (repo / HALF).exists()) == ("weakened", True)
    assert "Its author says" in mosaic("needs")[0]["text"]
    mosaic("approve", "cheat")
    landing_in(mosaic, "cheat", "landed")

    assert mosaic("evidence", "good", "--mutants")["backed"]
    found = {name: (row["reading"], row["verdict"]) for name, row in rows(mosaic).items()}
    assert found == {"good": ("backed", "tested"), "bare": ("first", "untested"), "cheat": ("first", "weakened")}
    text = mosaic.run("report", "--project", "app").stdout
    order = [text.index(word) for word in ("Read first", "cheat", "1 gone", "bare", "Backed by tests", "good")]
    assert order == sorted(order)
    for name in ("good", "bare"):
        mosaic("stop", name)
    mosaic("rm", "--merged")
    assert mosaic("evidence", "good")["verdict"] == rows(mosaic)["good"]["verdict"] == "tested"


def test_evidence_begins_when_a_turn_ends_and_holds_while_other_changes_land(mosaic, repo):
    mosaic("start", "t", "--repo", repo, "-m", "SH echo A = 1 > extra.py && git add -A && git commit -qm Add")
    with mosaic.client() as client:
        early = until(lambda: (found := client.review("t")["evidence"]) and found["complete"] and found)
    commit_files(repo, {"other.py": ""})
    assert mosaic("land", "t")[0]["verdict"] == "untested"
    assert mosaic("evidence", "t")["base"] == early["base"]


def test_a_run_that_cannot_hold_the_change_back_does_not_delay_it(mosaic, repo):
    waits = "import calc, signal\ndef test_waits():\n    hasattr(calc, 'is_large') or signal.pause()\n"
    makes(mosaic, repo, "t", SIGN, appends("tests/test_large.py", waits))
    (landed,) = mosaic("land", "t")
    assert (landed["state"], landed["verdict"]) == ("landed", None)


def test_mutants_show_a_test_that_only_imports_the_new_name(mosaic, repo):
    makes(mosaic, repo, "t", SIGN, ONLY_IMPORTS)
    evidence = mosaic("evidence", "t", "--mutants")
    assert (evidence["verdict"], evidence["killed"], evidence["backed"]) == ("tested", [], False)
    survivors = {(each["file"], each["line"], each["text"], each["replacement"]) for each in evidence["survivors"]}
    assert survivors == {("calc.py", 10, *edit) for edit in ((">", ">="), ("10", "11"), ("a > 10", "None"))}
    assert "No test notices calc.py:10: `>` -> `>=`" in mosaic.run("evidence", "t").stdout


def test_a_named_mutant_gives_the_test_that_kills_it(mosaic, repo):
    makes(mosaic, repo, "t", SIGN, TESTS_SIGN)
    assert mosaic("mutant", "t", "calc.py", "> 10", "< 10")["killedBy"] == ["tests/test_large.py::test_large"]
    assert mosaic("mutant", "t", "./calc.py", "> 10", "> 20", status=1)["outcome"] == "survived"
    assert mosaic("mutant", "t", "calc.py", "> 10", "-", status=1)["outcome"] == "invalid"
    assert "occurs 3 times" in mosaic.refusal("mutant", "t", "calc.py", "return", "raise", code="invalid-request")
    assert "has no file" in mosaic.refusal("mutant", "t", "tests", "a", "b", code="not-found")


def test_a_flag_is_read_first_and_giving_up_is_a_need(mosaic, repo):
    makes(
        mosaic,
        repo,
        "t",
        replaces("calc.py", "a // 2", "int(a / 2)"),
        appends(HALF, "def test_n():\n    assert half(-1) == 0"),
    )
    assert mosaic.tool("t", "evidence")["backed"]
    mosaic.tool("t", "flag", text="Please look \x1b[2Jat\nthis")
    mosaic("land", "t")
    row = rows(mosaic)["t"]
    assert (row["reading"], row["verdict"], row["flags"][0]["text"]) == ("first", "tested", "Please look at this")
    assert "t flags: Please look at this" in mosaic.run("report", "--project", "app").stdout
    mosaic.tool("t", "flag", text="It cannot be done.", giveUp=True)
    assert [(need["kind"], need["text"]) for need in mosaic("needs")] == [("gave-up", "gave up: It cannot be done.")]
    mosaic.ask("t", "Try another way.")
    assert mosaic("needs") == []


def test_a_reviewer_gets_the_evidence_and_each_commit_and_can_try_a_mutant_and_flag(mosaic, repo):
    mosaic.configure(projects={"app": {"land": {"review": "agent"}}})
    makes(mosaic, repo, "t", SIGN, TESTS_SIGN)
    mosaic("land", "t", "--no-wait")
    commit = landing_in(mosaic, "t", "needs-approval")["commit"]
    (reviewer,) = (thread["name"] for thread in mosaic("ls") if thread["role"] == "reviewer")
    request = requests_to(mosaic, reviewer)[0]
    assert "> tested: " in request and f"> {commit[:10]} Change" in request
    assert mosaic.tool(reviewer, "evidence")["thread"] == "t"
    assert mosaic.tool(reviewer, "mutant", file="calc.py", text="> 10", replacement="< 10")["outcome"] == "killed"
    mosaic.tool(reviewer, "flag", text="The limit is a guess.")
    assert [flag["by"] for flag in mosaic("evidence", "t")["flags"]] == [reviewer]
    assert mosaic.tool("t", "evidence", thread=reviewer) == "forbidden"


def test_a_flaky_test_costs_no_try_decides_no_verdict_and_is_listed(mosaic, repo):
    """On the new code it fails in the first check, passes in the later ones, and fails in each run for evidence."""
    with FileServer(mosaic.home) as server:
        moody = (
            "import calc, os, urllib.request\ndef test_moody():\n    if hasattr(calc, 'is_large'):\n"
            f"        urllib.request.urlopen('{server.url}/' + os.environ['MOSAIC_THREAD'].split('_')[0])\n"
        )
        commit_files(repo, {"tests/test_moody.py": moody})
        mosaic.configure(projects={"app": {"sandbox": SANDBOX | {"allowHosts": [server.url.removeprefix("http://")]}}})
        makes(mosaic, repo, "t", SIGN)
        assert mosaic("check", "t", status=1)["failing"] == ["tests/test_moody.py::test_moody"]
        (mosaic.home / "check").touch()
        (landed,) = mosaic("land", "t")
    evidence = mosaic("evidence", "t")
    assert (landed["attempts"], evidence["verdict"], evidence["flaky"]) == (
        1,
        "untested",
        ["tests/test_moody.py::test_moody"],
    )
    (flake,) = mosaic("flakes", "--project", "app")
    assert (flake["failed"], flake["passed"], mosaic("report", "--project", "app")["flakes"]) == (1, 1, [flake])


def test_a_red_branch_is_one_need_and_one_task_and_its_mend_lets_the_rest_land(mosaic, repo):
    makes(mosaic, repo, "innocent", "echo More >> README.md")
    commit_files(repo, {"calc.py": CALC["calc.py"].replace("// 2", "/ 2")})
    mosaic("land", "innocent", "--no-wait")
    (need,) = until(lambda: mosaic("needs"))
    assert (need["kind"], need["commit"]) == ("red-branch", git(repo, "rev-parse", "HEAD"))
    assert "tests/test_half.py::test_half" in need["text"]
    assert "assert 2.5 == 2" in mosaic("task", "show", need["task"], "--project", "app")["body"]
    for command in (need["command"].split()[1:], ["check", "--branch", "--project", "app"]):
        assert mosaic(*command, status=1)["failing"] == ["tests/test_half.py::test_half"]
    makes(mosaic, repo, "mend", replaces("calc.py", "/ 2", "// 2"))
    mosaic("land", "mend")
    assert (landing_in(mosaic, "innocent", "landed")["attempts"], requests_to(mosaic, "innocent")) == (1, [])
    assert (mosaic("needs"), mosaic("evidence", "mend")["verdict"]) == ([], "tested")


def test_the_tests_are_run_to_name_a_failure_that_the_log_does_not(mosaic, repo):
    quiet = json.loads(mosaic.config_file.read_text())["projects"]["app"]["check"] + " > /dev/null"
    mosaic.configure(projects={"app": {"check": quiet, "land": {"attempts": 1}}})
    makes(mosaic, repo, "t", replaces("calc.py", "// 2", "/ 2"))
    (failed,) = mosaic("land", "t", status=1)
    assert failed["why"].startswith("the check failed on its merge with main, in tests/test_half.py::test_half.")


def test_a_change_that_breaks_the_tests_hides_no_deletion_that_is_queued_behind_it(mosaic, repo):
    mosaic.configure(projects={"app": {"land": {"attempts": 1}}})
    makes(mosaic, repo, "breaks", "echo 'raise ImportError' >> calc.py")
    makes(mosaic, repo, "deletes", f"rm {HALF}")
    mosaic("land", "breaks", "deletes", "--no-wait")
    assert landing_in(mosaic, "deletes", "needs-approval")["verdict"] == "weakened"


def test_a_verdict_from_a_red_branch_is_not_kept(mosaic, repo):
    commit_files(repo, {"calc.py": "raise ImportError"})
    makes(mosaic, repo, "t", f"rm {HALF}")
    assert mosaic("evidence", "t")["verdict"] == "no-code"
    commit_files(repo, CALC)
    assert mosaic("evidence", "t")["verdict"] == "weakened"
