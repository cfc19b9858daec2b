"""Budgets of `mosaic work` and of forks, with a real harness and a scripted model."""

import pytest

from fixtures.model_replies import Call, Say, shell
from tests.support.landings import author, files, writes
from tests.support.work import add

PRICE = {"input": 1000, "output": 0}


@pytest.fixture
def priced(mosaic, model):
    """A request of 1,000 tokens costs a dollar."""
    mosaic.use("pi-1.10.0", model)
    mosaic.configure(defaults={"model": "local/m"}, providers={"local": {"models": {"m": {"price": PRICE}}}})


def test_a_reviewer_spends_from_the_budget_of_its_task(mosaic, app, model, priced):
    def act(request):
        if request.body["messages"][-1]["role"] == "tool":
            return Say("Done.", input_tokens=1000)
        return Call("verdict", {"approve": True, "text": "Fine."}) if "verdict" in request.tools else shell(commit)

    commit, model.otherwise = writes("a.txt")[3:], act
    mosaic.configure(projects={"app": {"land": {"review": "agent"}}})
    add(mosaic, "A")
    report = mosaic("work", "--budget", 10)
    (row,) = report["tasks"]
    assert report["work"]["spent"]["usd"] == pytest.approx(row["cost"]["usd"])
    assert row["cost"]["usd"] > mosaic.thread("a")["usage"]["cost"] + 0.5


def test_an_endless_coder_is_stopped_at_its_share_and_the_other_task_lands(mosaic, app, model, priced):
    def act(request):
        if "Your task is endless" in request.text:
            return shell(f"echo {len(model.requests)}")
        return Say("Done.") if request.body["messages"][-1]["role"] == "tool" else shell(writes("fine.txt")[3:])

    model.otherwise = act
    add(mosaic, "endless")
    add(mosaic, "fine")
    (need,) = mosaic("work", "--budget", 2, "--parallel", 1, status=1)["needs"]
    assert (need["task"], need["command"]) == ("endless", "mosaic work --continue --task-budget USD --project app")
    assert "fine.txt" in files(app)


def test_a_fork_shares_the_budget(mosaic, app, model, priced):
    model.otherwise = lambda request: Say("Done.", input_tokens=1000)
    mosaic("start", "first", "--budget", 1.5, "-m", "One")
    mosaic("fork", "first", "second")
    mosaic.ask("second", "Two")
    for name in ("first", "second"):
        assert "budget of $1.50 is used up" in mosaic.failure(name, "Three")
    mosaic("budget", "first", 10)
    assert mosaic.ask("second", "Four") == "Done."


def test_a_fork_shares_the_task(mosaic, app):
    add(mosaic, "A")
    author(mosaic, app, "first", "a.txt", "new", "--task", "A")
    assert mosaic("fork", "first", "second")["task"] == "A"
    mosaic.ask("second", writes("b.txt"))
    mosaic.ask("first", writes("c.txt"))
    mosaic("land", "second")
    assert "--again" in mosaic.run("land", "first", status=1).stderr
    assert "c.txt" not in files(app)
