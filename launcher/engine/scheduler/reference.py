"""Rewrites the table of states at the end of a page of the docs. `make reference` runs it."""

import sys
from collections.abc import Iterable
from enum import Enum
from pathlib import Path

from launcher.engine.scheduler.states import TABLE, WITH_RUN, Rule

MARK = "<!-- `make reference` writes the rest from launcher/engine/scheduler/states.py. -->"


def with_table(page: str) -> str:
    rows = ["| event | in the phase | if | next phase | effects |", "|---|---|---|---|---|"]
    for event, rules in TABLE.items():
        shown = [rule for rule in rules if rule.to or rule.do or rule.when]
        rows += [f"| {_words([event]) if number == 0 else ''} | {_cells(rule)} |" for number, rule in enumerate(shown)]
    return "\n".join([page.partition(MARK)[0] + MARK, "", *rows, ""])


def _cells(rule: Rule) -> str:
    phases = "any with a run" if rule.phases is WITH_RUN else _words(rule.phases)
    condition = rule.when.__name__.replace("_", " ") if rule.when else ""
    return " | ".join([phases, condition, _words([rule.to] if rule.to else []), _words(rule.do)])


def _words(members: Iterable[Enum]) -> str:
    return ", ".join(member.name.lower().replace("_", " ") for member in members)


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(with_table(path.read_text()))
