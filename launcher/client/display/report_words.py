"""The wording of a report, which the terminal and the web console share."""

import re
from collections import Counter
from datetime import datetime

from launcher.client.display.figures import age_text, dollars_text
from launcher.contract import evidence_words
from launcher.contract.phrases import counted, dollars
from launcher.contract.report import Budget, Count, Report, SpanKind, Work
from launcher.contract.views import BY_URGENCY, Cost, Flake, Shift

UNKNOWN = "?"
NO_WAITS = "No time was lost to waiting."
WAITS: dict[SpanKind, str] = {
    "provider": "providers",
    "answer": "your answer",
    "approval": "your approval",
    "blocked": "a blocked branch",
    "slot": "a free sandbox",
}
"""The waits that count as lost time."""


def heading(report: Report) -> str:
    since, until = (
        f"{datetime.fromisoformat(at).astimezone():%a %d %b %H:%M}" for at in (report["since"], report["until"])
    )
    landed_on = (commit["branch"] for row in (*report["tasks"], *report["other"]) for commit in row["commits"])
    aimed_at = (each["branch"] for each in (*report["teams"], report["work"]) if each)
    branches = ", ".join(dict.fromkeys(filter(None, [*aimed_at, *landed_on])))
    return f"{report['project']}{f' on {branches}' if branches else ''}, from {since} to {until}"


def tally(report: Report) -> str:
    tasks = report["tasks"]
    statuses = ", ".join(f"{number} {name}" for name, number in Counter(map(status, tasks)).most_common())
    return f"{counted(len(tasks), 'task')}: {statuses}." if tasks else "No tasks."


def totals(report: Report) -> list[str]:
    budgets = (f"{each['thread']} has used {budget_use(each)}." for each in report["budgets"])
    lost = ", ".join(f"{length} for {what}" for what, length in waits(report).items())
    work = [of_shift(report["work"])] if report["work"] else []
    return [f"Waited {lost}." if lost else NO_WAITS, " ".join([total_spend(report), *budgets]), *work]


def of_shift(shift: Shift) -> str:
    state = {"running": "is running", "held": "is held", "ended": "has ended", "stopped": "was stopped"}[shift["state"]]
    why = f" No task begins, because {shift['why'].partition(chr(10))[0].rstrip('.')}." if shift["why"] else ""
    return f"The work {state}: {progress(shift)}.{why}"


def progress(shift: Shift) -> str:
    spent = f"{cost(shift['spent'])} spent" if shift["spent"]["usd"] is not None else "an unknown amount spent"
    limit = "" if shift["budget"] is None else f" of {dollars(shift['budget'])}"
    return f"{shift['done']} done, {shift['left']} left, {spent}{limit}"


def choice(row: Work) -> list[str]:
    """For a task with several attempts: which has landed, and why each of the others has not."""
    landed = [f"{each['thread']} ({each['coder']}) has landed." for each in row["coders"] if each["landed"]]
    return [*landed, *(f"{each['thread']} ({each['coder']}): {each['why']}" for each in row["coders"] if each["why"])]


def with_a_pull_request(report: Report) -> list[Work]:
    """Those that are not merged come first."""
    rows = (row for row in (*report["tasks"], *report["other"]) if row["pullRequest"])
    return sorted(rows, key=lambda row: (row["status"] == "done", in_natural_order(row["task"] or "~")))


def in_natural_order(ref: str) -> str:
    """Sorts T-2 before T-10."""
    return re.sub("[0-9]+", lambda number: number[0].zfill(20), ref)


def pull_request(row: Work) -> list[str]:
    return [f"{found['url']} {found['why']}."] if (found := row["pullRequest"]) else []


def with_a_choice(report: Report) -> list[Work]:
    return [row for row in report["tasks"] if choice(row)]


def read_first(report: Report) -> list[Work]:
    """What an agent has flagged comes first, and then what most needs a person's eye."""

    def urgency(row: Work) -> tuple[bool, int]:
        return not row["flags"], BY_URGENCY.index(row["verdict"] or "unknown")

    return sorted((row for row in (*report["tasks"], *report["other"]) if row["reading"] == "first"), key=urgency)


def backed(report: Report) -> list[Work]:
    return [row for row in (*report["tasks"], *report["other"]) if row["reading"] == "backed"]


def reasons(row: Work) -> list[str]:
    """Its latest flags, and then its verdict."""
    verdict = f"{row['verdict']}: {row['reason']}" if row["verdict"] else row["reason"]
    return [*map(evidence_words.of_flag, reversed(row["flags"])), *filter(None, [verdict])]


def size(row: Work) -> str:
    return evidence_words.of_size(row["size"]) if row["size"] else ""


def flake(found: Flake) -> str:
    return f"{found['test']} ({found['failed']} failed, {found['passed']} passed)"


def waits(report: Report) -> dict[str, str]:
    """The time that was lost, by what was waited for."""
    seconds = {what: report["waited"][kind]["seconds"] for kind, what in WAITS.items()}
    return {what: age_text(length) for what, length in seconds.items() if length >= 1}


def total_spend(report: Report) -> str:
    return "The spend is unknown." if report["spent"]["usd"] is None else f"Spent {cost(report['spent'])}."


def budget_use(budget: Budget) -> str:
    return f"{dollars_text(budget['cost'], 'an unknown part')} of its budget of {dollars(budget['budget'])}"


def status(row: Work) -> str:
    return row["status"].replace("-", " ")


def figures(row: Work) -> tuple[str, ...]:
    """The check, the tries, the cost and the compactions."""
    check = row["check"] or ("none" if row["commits"] else "-")
    used = (cost(row["cost"]), count(row["compactions"])) if row["threads"] else ("-", "-")
    return (check, str(row["attempts"] or "-"), *used)


def cost(figure: Cost) -> str:
    return dollars_text(figure, UNKNOWN)


def count(figure: Count) -> str:
    return UNKNOWN if figure["count"] is None else f"{'' if figure['known'] else '≥'}{figure['count']}"
