"""Rewrites the table of a landing's states at the end of a page of the docs. `make reference` runs it."""

import re
import sys
from pathlib import Path

from launcher.features.landing import states
from launcher.features.landing.states import TABLE, Rule

MARK = "<!-- `make reference` writes the rest from launcher/features/landing/states.py. -->"
_GROUPS = {"any open one": states.OPEN, "uncleared": states.UNCLEARED, "cleared": states.CLEARED}
_GROUPS |= {"judged": states.JUDGED, "ended": states.ENDED}


def with_table(page: str) -> str:
    rows = ["| event | in the state | if | next state | effects |", "|---|---|---|---|---|"]
    for event, rules in TABLE.items():
        name = " ".join(re.findall("[A-Z][a-z]*", event.__name__)).lower()
        shown = [rule for rule in rules if rule.do or not rule.ignores]
        rows += [f"| {name if number == 0 else ''} | {_cells(rule)} |" for number, rule in enumerate(shown)]
    return "\n".join([page.partition(MARK)[0] + MARK, "", *rows, ""])


def _cells(rule: Rule) -> str:
    names, left = [], list(rule.states)
    for name, group in _GROUPS.items():
        if set(group) <= set(left):
            names.append(name)
            left = [state for state in left if state not in group]
    condition = rule.when.__name__.replace("_", " ") if rule.when else ""
    effects = ", ".join(effect.name.lower().replace("_", " ") for effect in rule.do)
    return " | ".join([", ".join([*names, *left]), condition, rule.to or "", effects])


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(with_table(path.read_text()))
