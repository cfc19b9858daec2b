"""What CI says of a commit on GitHub. It comes as check runs and as statuses, and a commit may have both."""

from collections.abc import AsyncIterator

import msgspec

from launcher.forges.github.repository import Repository
from launcher.forges.http import ForgeFailed, Outage
from launcher.forges.pull_requests import Job, JobState

STATES = {
    **dict.fromkeys(("success", "neutral", "skipped", "warning"), JobState.PASSED),
    **dict.fromkeys(("failure", "error", "timed_out"), JobState.FAILED),
    **dict.fromkeys(("cancelled", "action_required", "stale", "startup_failure"), JobState.STALLED),
}
"""By a run's conclusion or a status. Any other is pending."""


class Status(msgspec.Struct):
    context: str
    state: str = ""
    status: str = ""
    """Gitea's name for `state`."""
    description: str | None = None
    target_url: str | None = None


class Output(msgspec.Struct):
    title: str | None = None
    summary: str | None = None
    text: str | None = None


class App(msgspec.Struct):
    slug: str = ""


class Run(msgspec.Struct):
    """A check run, a workflow's run, or a job in one. A job of Actions has the id of its check run."""

    id: int
    name: str | None = None
    conclusion: str | None = None
    html_url: str | None = None
    output: Output | None = None
    app: App | None = None

    def as_job(self) -> Job:
        said = msgspec.structs.astuple(self.output) if self.output else ()
        log = str(self.id) if not self.app or self.app.slug == "github-actions" else None
        state = STATES.get(self.conclusion or "", JobState.PENDING)
        return Job(self.name or "", state, "\n".join(filter(None, said)), log)


class GitHubJobs(Repository):
    async def jobs(self, commit: str) -> list[Job]:
        statuses = await self._all(f"/commits/{commit}/status", Status, key="statuses")
        jobs = [
            Job(each.context, STATES.get(each.state, JobState.PENDING), each.description or "") for each in statuses
        ]
        return [*(run.as_job() for run in await self._check_runs(commit)), *jobs]

    async def log_of(self, commit: str, job: Job) -> str:
        try:
            number = job.log and await self._number_of(commit, job.log)
            return await self._api.end_of_file(f"/actions/jobs/{number}/logs") if number else ""
        except Outage:
            raise
        except ForgeFailed:  # The log has expired, or the token may not read it.
            return ""

    async def _number_of(self, commit: str, log: str) -> str | None:
        return log

    async def _check_runs(self, commit: str) -> list[Run]:
        """A fine-grained token cannot be given the right to read them, but it can read those of Actions as jobs."""
        if self._remembered.may_read_checks:
            try:
                return await self._all(f"/commits/{commit}/check-runs", Run, key="check_runs")
            except ForgeFailed as failure:
                if failure.status != 403:
                    raise
                self._remembered.may_read_checks = False
        return [job async for job in self._jobs_of_actions(commit)]

    async def _jobs_of_actions(self, commit: str) -> AsyncIterator[Run]:
        """A run that has no job yet stands for its jobs."""
        for run in await self._all("/actions/runs", Run, f"head_sha={commit}", "workflow_runs"):
            for job in await self._all(f"/actions/runs/{run.id}/jobs", Run, key="jobs") or [run]:
                yield job
