"""Home: what waits for the person, and then the threads."""

from launcher.client import views
from launcher.client.display.thread_order import as_tree
from launcher.web.pages.page import Page, Visit

Row = tuple[bool, views.Thread]
"""Whether the thread stands under its PM, and the thread."""


def _home(visit: Visit) -> dict[str, object]:
    project = visit.request.query_params.get("project")
    threads = visit.client.threads(project)
    needs: list[tuple[views.Need, views.Thread | None]] = [(need, each) for each in threads for need in each["needs"]]
    if visit.overview["needs"] > len(needs):
        needs += [(need, None) for need in visit.client.needs(project) if not need["thread"]]
    shown, finished = thread_rows(threads)
    return {
        "needs": sorted(needs, key=lambda pair: pair[0]["at"]),
        "threads": shown,
        "finished": finished,
        "shows_all_projects": not project and len(visit.overview["projects"]) > 1,
    }


def thread_rows(threads: list[views.Thread]) -> tuple[list[Row], list[Row]]:
    """The rows that are shown at once, and the rows of finished threads, which are folded away."""
    finished = _finished(threads)
    return (
        [(bool(branch), thread) for branch, thread in as_tree(threads) if thread["name"] not in finished],
        [(False, thread) for thread in threads if thread["name"] in finished],
    )


def _finished(threads: list[views.Thread]) -> set[str]:
    """Coders whose work has landed, and their reviewers. After a night they would bury the few threads that matter."""
    landed = [thread for thread in threads if thread["landing"] and thread["landing"]["state"] == "landed"]
    authors = {thread["name"] for thread in landed}
    tasks = {(thread["project"], thread["task"]) for thread in landed if thread["task"]}
    return {
        thread["name"]
        for thread in threads
        if thread["state"] == "stopped" or (thread["owner"] != "human" and thread["state"] in ("idle", "asleep"))
        if not thread["needs"]
        if thread["name"] in authors or (thread["role"] == "reviewer" and (thread["project"], thread["task"]) in tasks)
    }


PAGES = [Page("/", "home.html", _home)]
