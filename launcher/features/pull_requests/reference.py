"""Rewrites the table of a pull request's states at the end of a page of the docs. `make reference` runs it."""

import sys
from pathlib import Path

from launcher.features.pull_requests.states import TABLE

MARK = "<!-- `make reference` writes the rest from launcher/features/pull_requests/states.py. -->"


def with_table(page: str) -> str:
    rows = ["| if | state | action |", "|---|---|---|"]
    for rule in TABLE:
        condition = rule.when.__name__.replace("_", " ").replace(" ci ", " CI ")
        action = rule.action.name.lower().replace("_", " ") if rule.action else ""
        rows.append(f"| {condition} | `{rule.state.removeprefix('just-')}` | {action} |")
    return "\n".join([page.partition(MARK)[0] + MARK, "", *rows, ""])


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(with_table(path.read_text()))
