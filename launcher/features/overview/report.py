"""Reads the records from which a project's report is made, and puts the report together."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import trio

from adapters.protocol.prompt import now
from launcher.config.load import LiveSettings
from launcher.contract import views
from launcher.contract.outcomes import Outcome
from launcher.contract.report import Budget, Count, Landed, Reading, Report, Team, WorkStatus
from launcher.contract.sums import total_cost
from launcher.contract.tasks import Task, TaskState
from launcher.engine.runs.counts import Counts
from launcher.engine.scheduler.continuation import failed_turn
from launcher.engine.scheduler.limits import exhausted
from launcher.engine.scheduler.scheduler import Scheduler
from launcher.engine.views.needs import needs_of, project_needs
from launcher.features.overview.reading import reading_of
from launcher.features.overview.report_rows import Effort
from launcher.features.overview.timeline import clipped, time_waited, timeline
from launcher.features.work.coders import Coders
from launcher.features.work.view import shift_view
from launcher.records import Records
from launcher.records.alerts import AlertKind
from launcher.records.attempts import Attempt
from launcher.records.frozen import FrozenRecords, read_frozen
from launcher.records.history import History, Member
from launcher.records.landings import Landing, LandingState
from launcher.records.tasks import Tasks
from launcher.records.threads import Standing, Thread


@dataclass
class _Present:
    """What is true now of the threads that still exist."""

    counts: dict[int, Count] = field(default_factory=dict)
    doing: dict[int, WorkStatus] = field(default_factory=dict)
    needs: list[views.Need] = field(default_factory=list)


class Reports:
    def __init__(
        self, settings: LiveSettings, records: Records, scheduler: Scheduler, counts: Counts, coders: Coders
    ) -> None:
        self._coders = coders
        self._settings = settings
        self._records = records
        self._scheduler = scheduler
        self._counts = counts

    async def of(self, project: str, since: str) -> Report:
        """Other clients are served between any two threads, and while the project's history is read."""
        records, present = self._records, _Present()
        for listed in records.threads.all(project):
            count = await self._counts.of_thread(listed)
            await trio.lowlevel.checkpoint()
            if thread := records.threads.by_id(listed.id):
                present.counts[thread.id], present.doing[thread.id] = count, self._doing(thread)
                present.needs += needs_of(records, self._settings.current.config, thread)
        present.needs += (need for need in project_needs(records, self._settings) if need["project"] == project)
        report, shown = await read_frozen(records, partial(_from_history, project, since, present))
        threads = records.threads.all(project)
        payer_ids = shown | {thread.owner_id for thread in threads if thread.id in shown}
        payers = [thread for thread in threads if thread.id in payer_ids]
        report["teams"] = [self._team(each) for each in payers if each.team_branch is not None]
        report["budgets"] = [self._budget(each, each.budget) for each in payers if each.budget is not None]
        if (shift := records.shifts.of(project)) and (shift.ended or report["until"]) >= since:
            report["work"] = shift_view(self._coders, shift)
        report["flakes"] = [flake for flake in records.flakes.listed(project) if flake["at"] >= since]
        return report

    def _team(self, leader: Thread) -> Team:
        configured = self._settings.current.config.project(leader.project).land.branch
        return {"thread": leader.name, "branch": configured or leader.team_branch or None}

    def _budget(self, payer: Thread, budget: float) -> Budget:
        cost = self._records.spend.of_team(payer)
        return {"thread": payer.name, "budget": budget, "spent": cost["usd"] or 0.0, "cost": cost}

    def _doing(self, thread: Thread) -> WorkStatus:
        records = self._records
        wait, failed = records.waits.of(thread.id), failed_turn(records, thread)
        if not thread.active:
            return "failed" if thread.standing is Standing.FAILED else "stopped"
        if wait and wait.until:
            return "paused"
        if self._scheduler.status(thread).state == "busy":
            return "working"
        if records.questions.open(thread.id):
            return "asking"
        if records.alerts.of(thread, AlertKind.LOOP):
            return "paused"
        if records.messages.queue_length(thread.id):
            return "paused" if exhausted(records, thread) else "working"
        if (attempt := records.attempts.of(thread.id)) and attempt.is_open:
            return "paused" if exhausted(records, thread) else "cut-off" if failed else "working"
        return "idle" if not failed else "cut-off" if failed.outcome is Outcome.CUT_OFF else "failed"


def _from_history(project: str, since: str, present: _Present, frozen: FrozenRecords) -> tuple[Report, set[int]]:
    """Returns the report without its teams, work, budgets and flakes, and the threads that it shows."""
    until, history = now(), frozen.history
    members, landings = _members(history, project), frozen.landings.of_project(project)
    efforts = _efforts(frozen.tasks, project, members, landings, frozen.attempts.of_project(project))
    pull_requests = {each.thread_id: each for each in frozen.pull_requests.of_project(project)}
    for effort in efforts:
        own = (pull_requests[author.id] for author in effort.authors if author.id in pull_requests)
        effort.pull_request = max(own, key=lambda record: record.id, default=None)
    recent = [effort for effort in efforts if effort.is_recent(since, present.doing)]
    rows = [effort.row(present.doing, present.counts, _reading(effort, since, frozen)) for effort in recent]
    spans = clipped(history.spans(project, since), since)
    charges = history.charges(project, since)
    unmetered = [
        member.cost
        for member in members.values()
        if (member.worked or "") >= since and not (member.cost["known"] or member.cost["usd"])
    ]
    amounts = [(at, cost["usd"]) for at, cost in charges]
    report: Report = {
        "project": project,
        "since": since,
        "until": until,
        "teams": [],
        "work": None,
        "needs": sorted(present.needs, key=lambda need: need["at"]),
        "tasks": [row for row in rows if row["task"]],
        "other": [row for row in rows if not row["task"]],
        "waited": time_waited(spans, until),
        "spent": total_cost([*(cost for _, cost in charges), *unmetered]),
        "budgets": [],
        "flakes": [],
        "timeline": timeline(spans, members, _landed(landings, since), amounts, until),
    }
    return report, {member.id for effort in recent for member in effort.members}


def _reading(effort: Effort, since: str, frozen: FrozenRecords) -> Reading:
    """Of what has landed in the report's time, and is still on the branch."""
    landed = [each for each in effort.landings if each.has_landed and each.since >= since and not each.reverted]
    records = [frozen.evidence.get(each.evidence_id) if each.evidence_id else None for each in landed]
    flags = [flag for author in effort.present_authors for flag in frozen.flags.about(author.id)]
    return reading_of([frozen.evidence.view(record) if record else None for record in records], flags)


def _members(history: History, project: str) -> dict[int, Member]:
    """A reviewer has the task of the author whose change it reviews."""
    members = {member.id: member for member in history.members(project)}
    return {
        number: replace(member, task=members[member.reviews].task) if member.reviews in members else member
        for number, member in members.items()
    }


def _efforts(
    tasks: Tasks, project: str, members: Mapping[int, Member], landings: list[Landing], attempts: list[Attempt]
) -> list[Effort]:
    """The tasks in their order, and then the threads that have none."""
    every = tasks.all(project)
    waits = tasks.waits_for(project, every)
    by_task = {task.ref: Effort(task, waits[task.ref]) for task in every}
    by_author: dict[int, Effort] = {}
    for author in (member for member in members.values() if member.reviews not in members):
        if author.task and author.task not in by_task:  # It was the task of an earlier tracker.
            by_task[author.task] = Effort(Task(author.task, TaskState.DELETED, ""))
        by_author[author.id] = by_task[author.task] if author.task else Effort()
        by_author[author.id].authors.append(author)
    for reviewer in members.values():
        if reviewer.reviews in by_author:
            by_author[reviewer.reviews].reviewers.append(reviewer)
    for landing in landings:
        if landing.thread_id in by_author:
            by_author[landing.thread_id].landings.append(landing)
    for attempt in attempts:
        by_author[attempt.thread_id].attempts.append(attempt)
    # A revert that has ended shows in the row of the work that it has taken back.
    others = (effort for effort in by_author.values() if not (effort.task or effort.is_ended_revert))
    return [*by_task.values(), *others]


def _landed(landings: list[Landing], since: str) -> list[Landed]:
    return [
        {"thread": each.thread, "task": each.task, "at": each.since, "branch": each.branch, "commit": each.merged}
        for each in sorted(landings, key=lambda each: each.since)
        if each.state is LandingState.LANDED and each.since >= since
    ]
