"""What Mosaic says of a pull request: to a person, and to its author. No I/O."""

import re
from collections.abc import Mapping

from launcher.contract.phrases import some_of
from launcher.contract.text import one_line, quoted, without_escapes
from launcher.features.pull_requests import states
from launcher.features.pull_requests.states import MOST_ROUNDS, Rule, Situation
from launcher.forges.pull_requests import Job, Remark

AWAITS_CI, MERGED = "waits for CI", "is merged"
MERGED_BUT_OPEN = "is merged, though the forge still shows it as open. Close it there"
REMARK_CHARACTERS, LOG_CHARACTERS, MOST_JOBS, MOST_REMARKS = 10_000, 4000, 5, 50

_TIME = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ", re.MULTILINE)
_ERROR = re.compile(r"^(##\[error\]|::error|\s*❌\s+Failure).*", re.MULTILINE)
"""How the runners of GitHub and Gitea mark a step that has failed."""


def why(rule: Rule, now: Situation) -> str:
    """What follows "The pull request" in a sentence."""
    thread = now.landing.thread if now.landing else ""
    words: dict[object, str] = {
        states.it_is_merged: MERGED,
        states.it_is_closed: "was closed without a merge",
        states.its_landing_has_just_ended: "is no longer worked on",
        states.its_landing_has_ended: "is no longer worked on",
        states.its_task_has_ended: "is no longer worked on",
        states.its_landing_is_held: f"is held, because {now.held}",
        states.there_is_feedback_but_no_author: f"needs more work, but {thread} is stopped. Resume it",
        states.there_is_feedback_but_no_round: f"needs more work, but has gone back {MOST_ROUNDS} times",
        states.its_ci_has_not_ended: AWAITS_CI,
        states.the_base_fails_the_same_job: f"fails {_names(now.red_on_base)} in CI, and so does {now.seen.base}",
        states.its_ci_is_not_green: f"has not passed {_names(states.not_green(now))} in CI",
        states.a_writer_may_be_unheard: _in_doubt(now),
        states.a_person_merges: _for_a_person(now),
        states.it_has_passed_as_things_stand: "is being merged",
        states.the_forge_has_refused: not_merged(now.refusal or ""),
        states.another_is_next: "waits for its turn to be merged",
    }
    return words.get(rule.when, "is being worked on")


def not_merged(words: str) -> str:
    return f"is not merged yet, because the forge says: {words}"


def _names(jobs: list[Job]) -> str:
    return some_of(list(dict.fromkeys(one_line(job.name, 80) for job in jobs)))


def _in_doubt(now: Situation) -> str:
    people = some_of([one_line(name, 40) for name in now.talk.in_doubt])
    return f"has comments by {people}, of whom the token cannot tell whether they may write. Set `trust` in the config"


def _for_a_person(now: Situation) -> str:
    if now.objectors:
        return f"waits for another review by {some_of([one_line(name, 40) for name in now.objectors])}"
    if now.seen.is_draft:
        return "is a draft"
    return "waits for your merge" + (", since only you may let such a change in" if now.is_auto else "")


def feedback(now: Situation, logs: Mapping[Job, str]) -> str:
    """Its first line is all that a person is shown."""
    remarks = now.news[:MOST_REMARKS]
    causes = [f"{some_of(list(dict.fromkeys(one_line(each.author, 40) for each in remarks)))} wrote"] if remarks else []
    causes += [f"CI failed in {_names(now.failures)}"] if now.failures else []
    causes += [f"the forge finds a conflict with {now.seen.base}"] if now.unexplained_conflict else []
    parts = [f"in #{now.seen.number}, {', and '.join(causes)}.", *map(_remark, remarks)]
    for job, log in logs.items():
        shown = failing_part(log) or without_escapes(job.summary)[:LOG_CHARACTERS] or "It has left no log."
        parts.append(f"The job {one_line(job.name)!r} failed on {now.seen.head[:10]}:\n{quoted(shown)}")
    return "\n\n".join(parts)


def _remark(remark: Remark) -> str:
    place = f", on {one_line(remark.place, 300)!r}" if remark.place else ""
    heading = f"{one_line(remark.author, 40)} {remark.verdict or 'writes'}{place}"
    text = without_escapes(remark.text)
    cut = "\n[cut short]" if len(text) > REMARK_CHARACTERS else ""
    return f"{heading}:\n{quoted(text[:REMARK_CHARACTERS] + cut)}" if text.strip() else f"{heading}."


def failing_part(log: str) -> str:
    """What leads up to the runner's last error. After that comes only the job's clean-up."""
    log = without_escapes(_TIME.sub("", log))
    *_, end = len(log), *(found.end() for found in _ERROR.finditer(log))
    part = log[max(0, end - LOG_CHARACTERS) : end]
    return (part.partition("\n")[2] or part if end > LOG_CHARACTERS else part).strip()
