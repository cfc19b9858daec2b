"""What `top`, `notify` and a tracker have to do with `mosaic work`."""

import sys

from fixtures.tracker_server import TrackerServer
from tests.support.instance import until
from tests.support.landings import files, writes
from tests.support.top import drive
from tests.support.trackers import TOKEN
from tests.support.work import GATE, add, at_the_gate, doing, names, start, work


def test_top_shows_the_work_and_has_a_failed_task_begun_afresh(mosaic, app):
    add(mosaic, "A", "SH true")
    start(mosaic, watch=True)

    async def steps(top, pilot, until, screen):
        await until("app: The work")
        await until("did not get A done")
        await pilot.press("n", *"yes", "enter")
        await until(lambda: "a.2" in names(mosaic))

    drive(mosaic, steps)


def test_the_end_is_told(mosaic, app, tmp_path):
    mosaic.configure(
        notify=[sys.executable, "-c", f"import sys; print(sys.argv[1], file=open('{tmp_path}/told', 'a'))"]
    )
    (told := tmp_path / "told").touch()
    add(mosaic, "A")
    work(mosaic)
    assert until(told.read_text) == "app has 1 task done and 0 left, and its work has ended (mosaic report)\n"


def test_it_takes_a_trackers_issues_as_they_come_and_stops_at_one_that_is_closed(mosaic, app):
    with TrackerServer(TOKEN) as tracker:
        mosaic.environment["TRACKER_TOKEN"] = TOKEN
        settings = {"kind": "github", "url": tracker.url, "repo": "o/r", "tokenEnv": "TRACKER_TOKEN"}
        mosaic.configure(projects={"app": {"tracker": settings}})
        start(mosaic, watch=True)
        tracker.tasks = {1: {"title": "One", "body": writes("one.txt")}, 2: {"title": "Two", "body": GATE}}
        mosaic("task", "sync")
        at_the_gate(mosaic, "issue-2")
        tracker.tasks[2]["closed"] = True
        mosaic("task", "sync")
        until(lambda: not doing(mosaic))
        assert "one.txt" in files(app) and mosaic.thread("issue-2")["state"] == "stopped"
