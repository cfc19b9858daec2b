"""The board: a project's tasks in columns, its landing queue, and each task by itself."""

import re
import time
from typing import Any

from launcher.client import views
from launcher.client.display import report_words
from launcher.client.display.times import moment
from launcher.contract.refusal import NotFound
from launcher.contract.report import Work, WorkStatus
from launcher.web.pages.long_lists import paged
from launcher.web.pages.page import Page, Visit

COLUMNS: dict[str, tuple[WorkStatus, ...]] = {
    "waiting": ("waiting", "reverted"),
    "ready": ("ready",),
    "working": ("working", "paused", "asking", "idle", "cut-off", "stopped", "failed", "sent-back", "not-landed"),
    "in-review": ("in-review", "to-approve", "proposed"),
    "landing": ("landing", "blocked"),
    "done": ("done", "closed"),
}
"""Where each of the report's statuses is shown. A deleted task is in no column."""
FOLD_AFTER = 6
RECENT = "1w"
"""The board is fetched at every change, so it reads no further back. The page of one column has everything."""
EVER = "1970-01-01T00:00:00Z"


def _board(visit: Visit) -> dict[str, object]:
    column = visit.request.query_params.get("column")
    if column and column not in COLUMNS:
        raise NotFound(f"The board has no such column. It has {', '.join(COLUMNS)}.")
    notes: list[str] = []

    def listen(method: str, params: dict[str, Any]) -> None:
        if method == "note":
            notes.append(params["text"])

    rows = visit.client.report(since=EVER if column == "done" else moment(RECENT, time.time()))["tasks"]
    tasks = {task["task_ref"]: task for task in visit.client.tasks(listener=listen) if task["state"] != "deleted"}
    cards = [(tasks[row["task"]], row) for row in rows if row["task"] in tasks]
    cards.sort(key=lambda card: report_words.in_natural_order(card[0]["task_ref"]))
    columns = {name: [card for card in cards if card[1]["status"] in statuses] for name, statuses in COLUMNS.items()}
    columns["done"].sort(key=lambda card: card[0]["done"] or "", reverse=True)
    return {
        **_shared(visit),
        "columns": columns,
        "column": column,
        "page": paged(columns[column], visit.number("page")) if column else None,
        "fold_after": FOLD_AFTER,
        "has_tasks": bool(tasks),
        "done_earlier": len(tasks) - len(cards),
        "queue": visit.client.queue(visit.project["name"]),
        "notes": notes,
    }


def _task(visit: Visit) -> dict[str, object]:
    task = visit.client.task(visit.request.query_params.get("ref", ""))
    ref = task["task_ref"]
    rows: list[Work] = visit.client.report(since=EVER if task["state"] != "open" or task["done"] else None)["tasks"]
    return {
        **_shared(visit),
        "task": task,
        "row": next((row for row in rows if row["task"] == ref), None),
        "followers": [row["task"] for row in rows if ref in row["after"]],
    }


def _shared(visit: Visit) -> dict[str, object]:
    existing = {thread["name"] for thread in visit.client.threads(visit.project["name"])}
    shift = visit.client.work_status()
    return {"existing": existing, "shift": shift, "words": report_words, "tracker_url": _tracker_url}


def _tracker_url(task: views.Task) -> str | None:
    """The tracker chose it, so it may be anything, such as a `javascript:` address."""
    return task["url"] if re.match("https?://", task["url"] or "", re.IGNORECASE) else None


PAGES = [Page("/board", "board.html", _board), Page("/board/task", "task.html", _task)]
