"""Bounds what a team does without getting anywhere.

Every round of a team passes through its PM, which launches, sends, answers or lands. So only the PM's steps are
counted, and only the PM is paused. Its coders finish their turns, and their results wait for it.
"""

from collections import Counter

from launcher.contract.phrases import some_of
from launcher.contract.refusal import LimitReached
from launcher.records import Records
from launcher.records.alerts import AlertKind
from launcher.records.threads import Thread

MOST_STEPS = 100
MORE_FOR_EACH_THREAD = 5
"""A task takes about three steps, and a large team takes them for many tasks before it finishes the first."""

_STEPS = {"launch": "launch(es) of", "send": "message(s) to", "answer": "answer(s) to", "land": "landing(s) of"}
_NAMED = 3


def is_paused(records: Records, thread: Thread) -> bool:
    """Pauses a PM that has reached the bound."""
    if thread.owner_id:
        return False
    if records.alerts.of(thread, AlertKind.LOOP):
        return True
    steps = _steps_at_the_bound(records, thread)
    if not steps or records.messages.has_requests(thread):  # Whoever has already asked it something gets an answer.
        return False
    records.eventually(lambda: records.alerts.add(thread, AlertKind.LOOP, _in_words(steps)))
    return True


def check_may_step(records: Records, agent: Thread) -> None:
    """A PM can also go round within one turn. It is paused when that turn ends."""
    if steps := _steps_at_the_bound(records, agent):
        problem = f"Since your team last finished a task or heard from a person, you have made {_in_words(steps)}."
        raise LimitReached(f"{problem} End your turn, and say what keeps the work from finishing.")


def _steps_at_the_bound(records: Records, pm: Thread) -> Counter[tuple[str, str]] | None:
    if not (team := records.threads.owned_by(pm)):
        return None
    bound = MOST_STEPS + MORE_FOR_EACH_THREAD * sum(not thread.stopped for thread in team)
    if _steps_since(records, pm, records.messages.last_from_a_person(pm) or "").total() < bound:
        return None  # This is the usual case, and needs no query for each thread.
    # Work without a task is finished when its first change lands.
    landed = (records.landings.first_landed_at(thread.id) for thread in team)
    heard = map(records.messages.last_from_a_person, (pm, *team))
    steps = _steps_since(records, pm, max([records.reminders.last_progress(pm), *filter(None, [*landed, *heard])]))
    return steps if steps.total() >= bound else None


def _steps_since(records: Records, pm: Thread, time: str) -> Counter[tuple[str, str]]:
    actions = records.events.actions_since(pm, time)
    return Counter({(tool, target): count for (tool, target), count in actions.items() if tool in _STEPS})


def _in_words(steps: Counter[tuple[str, str]]) -> str:
    """For example, "62 message(s) to fix; 3 launch(es) of a, b, c"."""
    totals, targets = Counter[str](), dict[str, list[str]]()
    for (tool, target), count in steps.most_common():
        totals[tool] += count
        targets.setdefault(tool, []).append(target)
    return "; ".join(f"{count} {_STEPS[tool]} {some_of(targets[tool], _NAMED)}" for tool, count in totals.most_common())
