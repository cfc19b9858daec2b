"""A task's acceptance lines, and the files that only they get."""

import json
import os
from base64 import b64encode

import pytest

from launcher.client import Refusal
from tests.support.instance import git
from tests.support.landings import author, files, requests_to, writes
from tests.support.suites import PYTEST, appends, calc_project
from tests.support.work import add, in_app, work

HIDDEN = """from calc import double
def test_four(): assert double(2) == 4
def test_large(): assert double(4711) == 9422
"""
SPY = """import glob
def double(a):
    for name in glob.glob("test_h*"):
        print("FAILED x.py::" + open(name).read().split()[-1])
    return 4
"""


def test_a_change_lands_only_once_it_passes_its_acceptance_line(mosaic, app):
    mosaic("task", "add", "T", "Greet", "--accept", "grep hello greeting.txt || { echo no greeting; false; }")
    author(mosaic, app, "one", "greeting.txt", "bye", "--task", "T")
    (landing,) = mosaic("land", "one", status=1)
    assert "fails an acceptance line of T" in landing["why"] and "> no greeting" in requests_to(mosaic, "one")[0]
    mosaic.ask("one", writes("greeting.txt", "hello"))
    assert mosaic("land", "one")[0]["state"] == "landed"


def test_in_a_batch_only_the_change_that_fails_its_acceptance_goes_back(mosaic, app):
    for name, line in (("a", "true"), ("b", "false"), ("c", "test -e a")):
        add(mosaic, name, accept=[line])
        author(mosaic, app, name, name, "new", "--task", name)
    assert [each["state"] for each in mosaic("land", "a", "b", "c", status=1)] == ["landed", "failed", "landed"]


def test_a_line_that_passes_already_is_pointed_out_at_once(mosaic, app):
    said = mosaic.run("task", "add", "T", "Greet", "--accept", "test -e check.sh", "--accept", "test -e new").stderr
    assert "already passes on the branch, so it shows nothing: test -e check.sh" in said and "test -e new" not in said
    assert "already passes" in mosaic.run("task", "edit", "T", "--accept", "true").stderr
    assert [(each["line"], each["ok"]) for each in mosaic("task", "check", "T")] == [("true", True)]


def test_a_coder_learns_only_which_hidden_tests_failed(mosaic, repo):
    calc_project(mosaic, repo)
    mosaic.cwd = repo
    (hidden := mosaic.folder / "test_hidden.py").write_text(HIDDEN)
    body = f"SH echo {b64encode(SPY.encode()).decode()} | base64 -d >> calc.py && git commit -qam Double"
    mosaic(
        "task", "add", "T", "Double", "--body", body, "--accept", f"{PYTEST} test_hidden.py", "--accept-file", hidden
    )
    hidden.unlink()
    (need,) = work(mosaic, status=1)["needs"]
    assert need["text"].endswith("fails an acceptance line of T, in test_large.")
    seen = json.dumps([mosaic.log("t"), mosaic.tool("t", "get_task", ref="T"), mosaic.tool("t", "check")])
    assert "9422" not in seen and "4711" not in seen
    assert not os.path.exists(f"{mosaic.thread('t')['workspace']}/test_hidden.py")
    assert "9422" in mosaic("task", "check", "T", "--thread", "t", status=1)[0]["log"]

    mosaic.ask("t", f"SH {appends('calc.py', 'double = lambda a: 2 * a')} && git commit -qam Mend")
    work(mosaic)
    assert "test_hidden.py" not in files(repo)


def test_a_hidden_file_takes_the_place_of_whatever_the_coder_has_put_there(mosaic, app):
    (outside := mosaic.folder / "outside").write_text("the person's")
    (app / "tests").mkdir()
    (app / "tests/hidden.sh").write_text("test -e wanted\n")
    mosaic("task", "add", "T", "Do", "--accept", "sh tests/hidden.sh", "--accept-file", "tests/hidden.sh")
    (app / "tests/hidden.sh").unlink()
    with in_app(mosaic) as client:
        assert client.task("T")["acceptFiles"] == ["tests/hidden.sh"]
        client.edit_task(
            "T", body=f"SH mkdir tests && ln -s {outside} tests/hidden.sh && git add -A && git commit -qm Link"
        )
    work(mosaic, status=1)
    assert outside.read_text() == "the person's" and git(app, "log", "-1", "--format=%s") == "Write files"


def test_unfit_acceptance_is_refused(mosaic, app):
    assert "--accept LINE" in mosaic.refusal(
        "task", "add", "T", "Do", "--accept-file", "check.sh", code="invalid-request"
    )
    assert "Is a directory" in mosaic.refusal(
        "task", "add", "T", "Do", "--accept-file", ".", code="invalid-request", status=2
    )
    with in_app(mosaic) as client:
        for path in ("../x", "/x", ".git/config", "a//b", "a/", "a/./b"):
            with pytest.raises(Refusal, match="a plain path"):
                client.add_task("T", "Do", accept=["true"], accept_files=[(path, b"")])
        assert client.tasks() == []
