"""Reads the records from which a project's report is made, and puts the report together."""

from collections.abc import Mapping
from dataclasses import replace

from adapters.protocol.prompt import now
from launcher.config.load import LiveSettings
from launcher.contract.outcomes import Outcome
from launcher.contract.report import Budget, Landed, Report, Team, WorkStatus
from launcher.contract.sums import total_cost
from launcher.engine.runs.counts import Counts
from launcher.engine.scheduler.continuation import failed_turn
from launcher.engine.scheduler.limits import exhausted
from launcher.engine.scheduler.scheduler import Scheduler
from launcher.engine.views.needs import all_needs
from launcher.features.overview.report_rows import Effort
from launcher.features.overview.timeline import clipped, time_waited, timeline
from launcher.records import Records
from launcher.records.alerts import AlertKind
from launcher.records.history import Member
from launcher.records.landings import Landing, LandingState
from launcher.records.tasks import Task, TaskState
from launcher.records.threads import Standing, Thread


class Reports:
    def __init__(self, settings: LiveSettings, records: Records, scheduler: Scheduler, counts: Counts) -> None:
        self._settings = settings
        self._records = records
        self._scheduler = scheduler
        self._counts = counts

    async def of(self, project: str, since: str) -> Report:
        records = self._records
        # The ledgers come first. Nothing after them waits, so the rest of the report shows one moment.
        counts = {thread.id: await self._counts.of_thread(thread) for thread in records.threads.all(project)}
        threads, until = records.threads.all(project), now()
        doing = {thread.id: self._doing(thread) for thread in threads}
        members, landings = self._members(project), records.landings.of_project(project)
        efforts = self._efforts(project, members, landings)
        news = [effort for effort in efforts if effort.is_news(since, doing)]
        rows = [effort.row(doing, counts) for effort in news]
        shown = {member.id for effort in news for member in effort.members}
        payers = shown | {thread.owner_id for thread in threads if thread.id in shown}
        spans = clipped(records.history.spans(project, since), since)
        charges = records.history.charges(project, since)
        costs = [cost for _, cost in charges]
        amounts = [(at, cost["usd"]) for at, cost in charges]
        unmetered = [
            member.cost
            for member in members.values()
            if (member.worked or "") >= since and not (member.cost["known"] or member.cost["usd"])
        ]
        return {
            "project": project,
            "since": since,
            "until": until,
            "teams": [self._team(each) for each in threads if each.team_branch is not None and each.id in payers],
            "needs": all_needs(records, self._settings, project),
            "tasks": [row for row in rows if row["task"]],
            "other": [row for row in rows if not row["task"]],
            "waited": time_waited(spans, until),
            "spent": total_cost([*costs, *unmetered]),
            "budgets": [
                self._budget(thread, thread.budget)
                for thread in threads
                if thread.budget is not None and thread.id in payers
            ],
            "timeline": timeline(spans, members, _landed(landings, since), amounts, until),
        }

    def _team(self, leader: Thread) -> Team:
        configured = self._settings.current.config.project(leader.project).land.branch
        return {"thread": leader.name, "branch": configured or leader.team_branch or None}

    def _budget(self, payer: Thread, budget: float) -> Budget:
        cost = self._records.spend.of_team(payer)
        return {"thread": payer.name, "budget": budget, "spent": cost["usd"] or 0.0, "cost": cost}

    def _members(self, project: str) -> dict[int, Member]:
        """A reviewer has the task of the author whose change it reviews."""
        members = {member.id: member for member in self._records.history.members(project)}
        return {
            number: replace(member, task=members[member.reviews].task) if member.reviews in members else member
            for number, member in members.items()
        }

    def _efforts(self, project: str, members: Mapping[int, Member], landings: list[Landing]) -> list[Effort]:
        """The tasks in their order, and then the threads that have none."""
        tasks = self._records.tasks
        by_task = {task.ref: Effort(task, tasks.waits_for(project, task)) for task in tasks.all(project)}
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
        # A revert that has ended shows in the row of the work that it has taken back.
        others = (effort for effort in by_author.values() if not (effort.task or effort.is_ended_revert))
        return [*by_task.values(), *others]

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
        return "idle" if not failed else "cut-off" if failed.outcome is Outcome.CUT_OFF else "failed"


def _landed(landings: list[Landing], since: str) -> list[Landed]:
    return [
        {"thread": each.thread, "task": each.task, "at": each.since, "branch": each.branch, "commit": each.merged}
        for each in sorted(landings, key=lambda each: each.since)
        if each.state is LandingState.LANDED and each.since >= since
    ]
