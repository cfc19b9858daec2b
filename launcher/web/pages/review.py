"""Review: a thread's diff, its check, its evidence and its landing.

The diff is made once, when the page is loaded. The page's script then puts the diff's commit into the address. A live
update leaves the diff alone and reads that commit from the address, so every action is for the commit that is shown.
"""

import re
from functools import partial

from launcher.client import Refusal, views
from launcher.contract import evidence_words
from launcher.contract.refusal import InvalidRequest, Unavailable
from launcher.web.diffs import rows
from launcher.web.diffs.paging import pages_of
from launcher.web.diffs.patch import File, files_of
from launcher.web.jinja import TEMPLATES, link
from launcher.web.pages.page import Page, Visit

LISTED_FILES = 2000
"""Of more files than this, the list has those around the page."""
_PROGRESS = re.compile(r"\[ *\d+%\]$|^=== | \.\.\. ")
"""Runners also name a test when they begin or end it, which is not where they say why it has failed."""


def _review(visit: Visit) -> dict[str, object]:
    client, query = visit.client, visit.request.query_params
    thread = client.thread(visit.request.path_params["name"])
    turn, page, commit = visit.number("turn"), visit.number("page") or 1, query.get("commit") or None
    if commit and not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", commit):
        raise InvalidRequest("In this address, commit has to be a commit's whole id.")
    show = "turn" if turn is not None else "landed" if query.get("show") == "landed" else "work"
    view = "split" if query.get("view") == "split" else None
    diff, change, problem = None, None, None
    if "x-refresh" not in visit.request.headers:
        try:
            if show == "landed":
                diff = client.landed_diff(thread["name"])
            else:
                diff = client.diff(thread["name"], turn=turn, commit=commit)
        except Unavailable:
            raise
        except Refusal as refusal:
            problem = refusal.message
        commit = diff["tip"] if diff else None
    review = client.review(thread["name"])  # After a diff, this need not read the clone again.
    if diff:
        is_landed = show == "work" and review["hasLanded"] and not diff["commits"]
        if is_landed:
            landed = client.landed_diff(thread["name"])
            diff |= {"commits": landed["commits"], "diff": landed["diff"], "cut": diff["cut"] or landed["cut"]}
        evidence = review["evidence"]
        survivors = evidence["survivors"] if evidence and show == "work" and evidence["commit"] == commit else []
        change = _change(diff, page, survivors) | {"is_landed": is_landed or show == "landed"}
    here = partial(link, "threads", thread["name"], "review", view=view)
    commit = commit if show == "work" else None
    return {
        "thread": thread,
        "review": review,
        "show": show,
        "turn": turn,
        "evidence_words": evidence_words,
        "view": view,
        "commit": commit,
        "change": change,
        "problem": problem,
        "newest": here,
        "here": partial(here, turn=turn, show=show if show == "landed" else None, commit=commit),
        "check_line": next(each["check"] for each in visit.overview["projects"] if each["name"] == thread["project"]),
        "waiting": _waiting_after(thread["name"], client.needs()),
    }


def _change(diff: views.Diff, wanted: int, survivors: list[views.Mutant]) -> dict[str, object]:
    committed = files_of(diff["diff"])
    files = committed + files_of(diff["uncommittedDiff"])
    pages = pages_of(files)
    number = min(wanted, len(pages))
    pieces = pages[number - 1]
    starts = [(page, piece) for page, each in enumerate(pages, 1) for piece in each if piece.start == 0]
    first = max(0, min(pieces[0].number - LISTED_FILES // 2, len(files) - LISTED_FILES)) if pieces else 0
    return {
        "diff": diff,
        "committed": committed,
        "file_count": len(files),
        "listed": starts[first : first + LISTED_FILES],
        "page": number,
        "pages": len(pages),
        "pieces": pieces,
        "survivors": _by_line(committed, survivors),
        "unified": rows.unified,
        "side_by_side": rows.side_by_side,
    }


def _by_line(files: list[File], mutants: list[views.Mutant]) -> dict[tuple[int, int], list[views.Mutant]]:
    """By the number of the file and of the line. Other changes may have landed since, and moved the lines."""
    found: dict[tuple[int, int], list[views.Mutant]] = {}
    for mutant in mutants:
        for number, file in enumerate(files):
            lines = file.lines(0, len(file.body)) if file.path == mutant["file"] else ()
            same = [line.new for line in lines if line.new and line.text.startswith(mutant["source"].rstrip("\r"))]
            if same:
                nearest = min((abs(line - mutant["line"]), line) for line in same)[1]
                found.setdefault((number, nearest), []).append(mutant)
    return found


def _waiting_after(name: str, needs: list[views.Need]) -> list[str]:
    """The other threads that wait for approval. The order goes round, so that a person can skip one."""
    names = [need["thread"] for need in needs if need["kind"] == "approval" and need["thread"]]
    if name not in names:
        return names
    return names[names.index(name) + 1 :] + names[: names.index(name)]


def _around_the_failure(check: views.CheckResult) -> tuple[str, str, str]:
    """The log in three parts. The second is its first line about a failed test, or is empty."""
    names = {test.rpartition("::")[2] for test in check["failing"]}
    lines = check["log"].splitlines(keepends=True)
    for number, line in enumerate(lines):
        if any(
            re.search(rf"(?<![a-zA-Z0-9]){re.escape(name)}(?!\w)", line) for name in names if name in line
        ) and not _PROGRESS.search(line):
            return "".join(lines[:number]), line, "".join(lines[number + 1 :])
    return check["log"], "", ""


TEMPLATES.filters["around_the_failure"] = _around_the_failure

PAGES = [Page("/threads/{name}/review", "review.html", _review)]
