"""Several attempts at one task."""

from tests.support.instance import git, until
from tests.support.landings import files, requests_to, writes
from tests.support.work import GATE, add, by_thread, doing, end, let_go, start, work


def test_of_several_attempts_the_best_lands(mosaic, app):
    scripts = by_thread(
        t_a=writes("red.txt", "broken"),
        t_b=writes("wrong.txt"),
        t_c=f"seq 9 > long.txt && {writes('right.txt')[3:]}",
        t_d=writes("right.txt", "short"),
        t_e="true",
    )
    add(mosaic, "T", scripts, accept=["test -e right.txt"])
    (row,) = (report := work(mosaic, "--best-of", 5))["tasks"]
    assert {each["thread"]: each["why"] for each in row["coders"]} == {
        "t-a": "it failed the check.",
        "t-b": "it failed an acceptance line.",
        "t-c": "it changes 10 lines, and not 1.",
        "t-d": None,
        "t-e": "it committed nothing.",
    }
    assert (row["threads"][0], len(row["commits"]), report["needs"]) == ("t-d", 1, [])
    assert git(app, "show", "main:right.txt") == "short" and "long.txt" not in files(app)
    assert "T: t-c (stub): it changes 10 lines, and not 1." in mosaic.run("report").stdout
    assert "long.txt" in mosaic("diff", "t-c")["diff"]
    assert "--again" in mosaic.refusal("land", "t-c", code="forbidden")


def test_attempts_cannot_see_each_other(mosaic, app):
    add(mosaic, "T", by_thread(t_a=writes("a.txt"), t_b=GATE), "TOOL sync", "SH git for-each-ref")
    start(mosaic, best_of=2)
    until(lambda: doing(mosaic).get("t-a") == "waits for the other attempts")
    let_go(mosaic, "t-b")
    end(mosaic)
    refs = next(row["text"] for row in mosaic.log("t-b") if row["from"] == "t-b")
    assert "origin/main" in refs and "t-a" not in refs


def test_if_the_chosen_attempt_does_not_land_the_next_best_does(mosaic, app):
    marked = "printf '<<<<<<< ours\\n=======\\n>>>>>>> theirs\\n' > a.py && git add -A && git commit -qm Marks"
    add(mosaic, "T", by_thread(t_a=marked, t_b="seq 20 > b.py && git add -A && git commit -qm Long"))
    (row,) = (report := work(mosaic, "--best-of", 2))["tasks"]
    assert [each["landed"] for each in sorted(row["coders"], key=lambda each: each["thread"])] == [False, True]
    assert "b.py" in files(app) and "a.py" not in files(app) and report["needs"] == []


def test_a_task_that_has_failed_gets_one_attempt_on_the_other_model(mosaic, app, model):
    mosaic.configure(
        providers={"local": {"api": "openai-completions", "baseUrl": model.url}},
    )
    add(mosaic, "T", by_thread(**{"t": writes("t.txt", "broken"), "t.2": writes("t.txt")}))
    add(mosaic, "hopeless", "SH true")
    report = work(mosaic, "--then", "local/large", status=1)
    assert (mosaic.thread("t")["model"], mosaic.thread("t.2")["model"]) == (None, "local/large")
    assert "What went wrong:\n> the check failed" in requests_to(mosaic, "t.2")[0]
    assert [(need["thread"], need["kind"]) for need in report["needs"]] == [("hopeless.2", "task")]
    assert "t.txt" in files(app)
