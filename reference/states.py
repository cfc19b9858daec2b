"""The pages of states and of error codes."""

import re
from collections.abc import Collection, Iterator
from enum import StrEnum
from types import ModuleType

from launcher.compactions.verdict import Reason
from launcher.contract import report
from launcher.contract.checks import CheckOutcome
from launcher.contract.events import EventKind, Shelf, shelf_of
from launcher.contract.outcomes import Outcome
from launcher.contract.refusal import Code
from launcher.contract.views import evidence, threads
from launcher.engine.runs.ending import Cause
from launcher.engine.scheduler import states as thread_states
from launcher.features.landing import states as landing_states
from launcher.features.pull_requests import states as pull_request_states
from launcher.records.landings import LandingState
from launcher.records.pull_requests import PullRequestState
from launcher.records.turns import TurnKind
from reference.source import as_code, in_words, notes_in, notes_of, table

_GROUPS = {
    "any open one": landing_states.OPEN,
    "uncleared": landing_states.UNCLEARED,
    "cleared": landing_states.CLEARED,
    "judged": landing_states.JUDGED,
    "ended": landing_states.ENDED,
}


def errors_page() -> Iterator[str]:
    yield "# Error codes"
    yield "A refusal's message names its cause and the next step. Its code is for programs."
    yield _members("code", Code)


def page() -> Iterator[str]:
    yield from ("# States", "Programs should decide by these words, and never by a text.")
    yield from ("## Needs", _words("kind", threads, "NeedKind"))
    yield from ("## Threads", _words("state", threads, "ThreadState"))
    yield from ("## Turns", _members("outcome", Outcome), _members("kind", TurnKind))
    yield from ("## Tasks in the report", _words("status", report, "WorkStatus"))
    yield from ("The report's timeline has these spans.", _words("kind", report, "SpanKind"))
    yield from ("## Checks", _members("outcome", CheckOutcome, without=[CheckOutcome.MACHINE_FAULT]))
    yield from ("## Verdicts", "The first that applies is a change's verdict.", _words("verdict", evidence, "Verdict"))
    yield from ("## Landings", _members("state", LandingState))
    renamed = (f"`{state}` as `{state.shown}`" for state in LandingState if state.shown is not state)
    yield f"People and programs are shown {', '.join(renamed)}."
    yield from ("## Pull requests", _members("state", PullRequestState, without=[PullRequestState.JUST_MERGED]))
    yield from ("## Compaction counts", "A count that is not exact has the first of these reasons that applies.")
    yield _members("reason", Reason)
    unlisted = [kind for kind in EventKind if shelf_of(kind) is Shelf.NEWS or kind.startswith("launch.")]
    yield from ("## Events", "`mosaic events` lists these.", _members("kind", EventKind, without=unlisted))
    yield f"The `reason` of an `exit` is one of {as_code(Cause)}."
    yield from _thread_table()
    yield from _landing_table()
    yield from _pull_request_table()


def _words(heading: str, module: ModuleType, name: str) -> str:
    notes = notes_in(module, name)
    return table([heading, "meaning"], ([f"`{word}`", notes[word]] for word in getattr(module, name).__args__))


def _members(heading: str, kind: type[StrEnum], without: Collection[StrEnum] = ()) -> str:
    notes = notes_of(kind)
    return table([heading, "meaning"], ([f"`{each}`", notes[each.name]] for each in kind if each not in without))


def _name_of(condition: object) -> str:
    return getattr(condition, "__name__", "").replace("_", " ").replace(" ci ", " CI ")


def _thread_table() -> Iterator[str]:
    yield "## The table of a thread"
    yield (
        "This and the next two tables are for contributors. The first row that fits is taken, and an event with no row "
        "changes nothing. A run is one life of a thread's sandbox. A stopped or failed thread is inactive in any phase."
    )
    notes, shown_as = notes_of(thread_states.Phase), thread_states.SHOWN_AS
    phases = ([in_words([phase]), f"`{shown_as[phase]}`", notes[phase.name]] for phase in thread_states.Phase)
    yield table(["phase", "shown as", "meaning"], phases)
    rows = []
    for event, rules in thread_states.TABLE.items():
        for number, rule in enumerate(each for each in rules if each.to or each.do or each.when):
            within = "any with a run" if rule.phases is thread_states.WITH_RUN else in_words(rule.phases)
            name, after = in_words([] if number else [event]), in_words([rule.to] if rule.to else [])
            rows.append([name, within, _name_of(rule.when), after, in_words(rule.do)])
    yield table(["event", "in the phase", "if", "next phase", "effects"], rows)


def _landing_table() -> Iterator[str]:
    yield "## The table of a landing"
    yield "\n".join(f"- *{name}* stands for {as_code(group)}." for name, group in list(_GROUPS.items())[1:])
    yield (
        "*Send back* asks the author to mend the change. The landing fails instead after its last try, for a revert, "
        "or if a person has stopped the author. A person's rejection always reaches the author."
    )
    rows = []
    for event, rules in landing_states.TABLE.items():
        name = " ".join(re.findall("[A-Z][a-z]*", event.__name__)).lower()
        for number, rule in enumerate(each for each in rules if each.do or not each.ignores):
            cells = [_grouped(rule.states), _name_of(rule.when), rule.to or "", in_words(rule.do)]
            rows.append(["" if number else name, *cells])
    yield table(["event", "in the state", "if", "next state", "effects"], rows)


def _grouped(states: Collection[LandingState]) -> str:
    names, left = [], list(states)
    for name, group in _GROUPS.items():
        if set(group) <= set(left):
            names.append(name)
            left = [state for state in left if state not in group]
    return ", ".join([*names, *left])


def _pull_request_table() -> Iterator[str]:
    yield "## The table of a pull request"
    rows = (
        [_name_of(rule.when), f"`{rule.state.removeprefix('just-')}`", in_words([rule.action] if rule.action else [])]
        for rule in pull_request_states.TABLE
    )
    yield table(["if", "state", "action"], rows)
