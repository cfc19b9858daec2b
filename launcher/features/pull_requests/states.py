"""What a look at a pull request calls for, as one table. Nothing here does I/O or reads a clock.

The first rule that fits gives the pull request's state and the action to take. `follower.py` gathers the situation,
and `actions.py` acts. Each action changes the records or the forge, so that its rule no longer fits at the next look.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from launcher.forges.pull_requests import Job, JobState, Remark, Seen, Talk
from launcher.records.landings import Landing, LandingState
from launcher.records.pull_requests import PullRequest, PullRequestState

MOST_ROUNDS = 8
"""How often a pull request goes back to its author, until a person asks for more."""
CI_SECONDS = 600
"""How long a red job waits for the others, and how long CI may take to notice a push."""
CONFLICT_SECONDS = 120
"""How long the forge may take to find out that there is no conflict."""


class Action(Enum):
    FINISH = auto()
    LOOK_FOR_MERGE = auto()
    STOP = auto()
    WITHDRAW = auto()
    POST_ANSWER = auto()
    TAKE_IN_COMMITS = auto()
    ASK_AUTHOR = auto()
    CHECK_AGAIN = auto()
    MERGE = auto()


@dataclass(frozen=True)
class Situation:
    """All from `talk` on is read only while the landing is proposed."""

    record: PullRequest
    seen: Seen
    landing: Landing | None
    """None unless it is open."""
    is_moot: bool = False
    held: str | None = None
    can_ask_author: bool = True
    talk: Talk = field(default_factory=Talk)
    jobs: Sequence[Job] = ()
    jobs_on_base: Sequence[Job] = ()
    base_tip: str | None = None
    seconds_since_push: float = 0
    seconds_proposed: float = 0
    poll_seconds: float = 60
    is_auto: bool = False
    is_for_a_person: bool = False
    """It changes protected files, has raised an alarm, or weakens a test."""
    has_passed_todays_rules: bool = True
    another_is_next: bool = False
    refusal: str | None = None
    """Why the forge did not merge it, if nothing has changed since."""

    @property
    def news(self) -> list[Remark]:
        """An approval alone is no reason to wake the author."""
        unheard = [each for each in self.talk.trusted if each.id not in self.record.heard]
        return unheard if any(each.verdict != "approves" for each in unheard) else []

    @property
    def red_on_base(self) -> list[Job]:
        names = {job.name for job in _in(self.jobs_on_base, JobState.FAILED)}
        return [job for job in _in(self.jobs, JobState.FAILED) if job.name in names]

    @property
    def failures(self) -> list[Job]:
        """Those of which its author is to hear now."""
        is_complete = not _in(self.jobs, JobState.PENDING) or self.seconds_since_push > CI_SECONDS
        if not is_complete or self.record.red_head == self.seen.head:
            return []
        own = (job for job in _in(self.jobs, JobState.FAILED) if job not in self.red_on_base)
        return list({job.name: job for job in own}.values())

    @property
    def unexplained_conflict(self) -> str | None:
        """Mosaic merges it cleanly, as with a merge driver that the forge ignores. Returns the remark's id."""
        is_sure = self.seen.may_conflict and not self.seen.is_draft and self.seconds_proposed > CONFLICT_SECONDS
        name = f"conflict {self.seen.head}"
        return name if is_sure and self.is_on_todays_base and name not in self.record.heard else None

    @property
    def objectors(self) -> list[str]:
        verdicts = {each.author: each.verdict for each in self.talk.trusted if each.verdict}
        return [author for author, verdict in verdicts.items() if verdict != "approves"]

    @property
    def is_on_todays_base(self) -> bool:
        return bool(self.landing and self.landing.base == self.base_tip)


def _in(jobs: Sequence[Job], *states: JobState) -> list[Job]:
    return [job for job in jobs if job.state in states]


def not_green(now: Situation) -> list[Job]:
    return _in(now.jobs, JobState.FAILED, JobState.STALLED)


def it_is_merged(now: Situation) -> object:
    return now.seen.merge_commit


def it_is_closed(now: Situation) -> object:
    return now.seen.is_closed


def its_landing_has_just_ended(now: Situation) -> object:
    return not now.landing and now.record.state is not PullRequestState.UNATTENDED


def its_landing_has_ended(now: Situation) -> object:
    return not now.landing


def its_task_has_ended(now: Situation) -> object:
    return now.is_moot


def its_landing_is_at_work(now: Situation) -> object:
    return now.landing and now.landing.state is not LandingState.PROPOSED


def an_answer_is_owed(now: Situation) -> object:
    return now.record.answer_to


def it_has_another_head(now: Situation) -> object:
    return now.seen.head != now.record.head or now.record.ends_in_their_commit


def its_landing_is_held(now: Situation) -> object:
    return now.held


def there_is_feedback(now: Situation) -> object:
    return now.news or now.failures or now.unexplained_conflict


def there_is_feedback_but_no_author(now: Situation) -> object:
    return there_is_feedback(now) and not now.can_ask_author


def there_is_feedback_but_no_round(now: Situation) -> object:
    return there_is_feedback(now) and now.record.rounds >= MOST_ROUNDS


def it_may_conflict_with_a_new_base(now: Situation) -> object:
    return now.seen.may_conflict and not now.is_on_todays_base


def its_ci_has_not_ended(now: Situation) -> object:
    """Just after a push, CI that has reported nothing yet would pass for green."""
    is_early = now.seconds_since_push < 2 * now.poll_seconds and (now.is_auto or not now.jobs)
    is_missing = now.jobs_on_base and not now.jobs and now.seconds_since_push < CI_SECONDS
    return _in(now.jobs, JobState.PENDING) or is_early or is_missing


def the_base_fails_the_same_job(now: Situation) -> object:
    return now.red_on_base


def its_ci_is_not_green(now: Situation) -> object:
    return not_green(now)


def a_writer_may_be_unheard(now: Situation) -> object:
    return now.talk.in_doubt


def a_person_merges(now: Situation) -> object:
    return not now.is_auto or now.is_for_a_person or now.seen.is_draft or now.objectors


def it_has_passed_as_things_stand(now: Situation) -> object:
    return now.is_on_todays_base and now.has_passed_todays_rules


def the_forge_has_refused(now: Situation) -> object:
    return now.refusal


def another_is_next(now: Situation) -> object:
    """Each merge moves the base, so to check all that are ready would be wasted on all but one."""
    return now.another_is_next


def otherwise(now: Situation) -> object:
    return True


@dataclass(frozen=True)
class Rule:
    when: Callable[[Situation], object]
    state: PullRequestState
    action: Action | None = None


S, A = PullRequestState, Action

TABLE: Collection[Rule] = (
    Rule(it_is_merged, S.JUST_MERGED, A.FINISH),
    Rule(it_is_closed, S.CLOSED, A.STOP),
    Rule(its_landing_has_just_ended, S.UNATTENDED, A.LOOK_FOR_MERGE),
    Rule(its_landing_has_ended, S.UNATTENDED),
    Rule(its_task_has_ended, S.UNATTENDED, A.WITHDRAW),
    Rule(its_landing_is_at_work, S.CHANGING),
    Rule(an_answer_is_owed, S.CHANGING, A.POST_ANSWER),
    Rule(it_has_another_head, S.CHANGING, A.TAKE_IN_COMMITS),
    Rule(its_landing_is_held, S.HELD),
    Rule(there_is_feedback_but_no_author, S.NEEDS_WORK),
    Rule(there_is_feedback_but_no_round, S.NEEDS_WORK),
    Rule(there_is_feedback, S.CHANGING, A.ASK_AUTHOR),
    Rule(it_may_conflict_with_a_new_base, S.CHANGING, A.CHECK_AGAIN),
    Rule(its_ci_has_not_ended, S.AWAITS_CI),
    Rule(the_base_fails_the_same_job, S.STUCK),
    Rule(its_ci_is_not_green, S.STUCK),
    Rule(a_writer_may_be_unheard, S.STUCK),
    Rule(a_person_merges, S.AWAITS_MERGE),
    Rule(it_has_passed_as_things_stand, S.MERGING, A.MERGE),
    Rule(the_forge_has_refused, S.AWAITS_MERGE),
    Rule(another_is_next, S.MERGING),
    Rule(otherwise, S.CHANGING, A.CHECK_AGAIN),
)


def decide(now: Situation) -> Rule:
    return next(rule for rule in TABLE if rule.when(now))
