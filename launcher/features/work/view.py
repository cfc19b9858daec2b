"""A shift, as clients are shown it."""

from launcher.contract import views
from launcher.contract.sums import cost_figure
from launcher.contract.text import one_line
from launcher.features.work.backlog import Backlog
from launcher.features.work.coders import Coders
from launcher.features.work.decisions import Doing, Situation, why_nothing_begins
from launcher.records.attempts import Attempt
from launcher.records.shifts import Shift, ShiftState


def shift_view(coders: Coders, shift: Shift, ended_since: str | None = None) -> views.Shift:
    """With `ended_since`, it also lists the coders whose attempts have come to their end since then."""
    records, terms = coders.records, shift.terms
    situation = coders.situation(shift, Backlog.of([]))
    is_held = situation.is_revoked and shift.state is ShiftState.RUNNING
    left = records.tasks.count_to_do(shift.project, terms.tasks)
    doing = [(each.attempt, _in_words(each.attempt, each.doing)) for each in situation.coders]
    for attempt in records.attempts.over_since(shift.project, ended_since) if ended_since else ():
        doing.append((attempt, _in_words(attempt, Doing.LANDED)))
    return {
        "project": shift.project,
        "branch": shift.branch,
        "state": "held" if is_held else shift.state.value,
        "why": "launches are revoked" if is_held else _why(situation) if left else None,
        "began": shift.began,
        "ended": shift.ended,
        "budget": terms.budget,
        "taskBudget": terms.budget_of_a_task,
        "spent": cost_figure(shift.spent, known=shift.is_metered, estimated=shift.is_estimate),
        "parallel": terms.parallel,
        "bestOf": terms.best_of,
        "harnesses": list(terms.harnesses),
        "models": list(terms.models),
        "then": terms.then,
        "until": terms.until,
        "watch": terms.watch,
        "tasks": list(terms.tasks),
        "done": records.tasks.count_done_since(shift.project, shift.began),
        "left": left,
        "coders": [{"task": attempt.task, "thread": attempt.name, "doing": words} for attempt, words in doing],
    }


def _in_words(attempt: Attempt, doing: Doing) -> str:
    return f"did not land: {one_line(attempt.why.splitlines()[0], 200).rstrip('.')}" if attempt.why else doing


def _why(situation: Situation) -> str | None:
    return why_nothing_begins(situation) or ("the branch is red" if situation.is_red else None)
