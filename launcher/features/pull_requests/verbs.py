"""`thread.pull_request`: from a thread's commits to a pull request on the project's tracker."""

from dataclasses import dataclass

from launcher.config.load import LiveSettings
from launcher.config.settings import Tracker
from launcher.config.unknown_keys import Part
from launcher.contract import evidence_words, views
from launcher.contract.checks import CheckPurpose
from launcher.contract.refusal import InvalidRequest, KeyMissing, NotFound, Refusal
from launcher.engine.clones.mirrors import Mirrors
from launcher.engine.clones.proposals import Proposals
from launcher.engine.keys import Keys
from launcher.features.checks.run import Checks
from launcher.features.evidence.gathering import Gathering
from launcher.features.landing.clone_verbs import Push
from launcher.features.landing.pushes import Pushes
from launcher.features.pull_requests.description import body_of, title_of, updated
from launcher.forges.drivers import FORGES
from launcher.forges.http import Connection, ForgeFailed, token_of
from launcher.forges.pull_requests import PullRequests
from launcher.gateway.egress.outbound import http_client
from launcher.git.clone.create import START, branch_of
from launcher.git.forge_remote import forge_remote
from launcher.records import Records
from launcher.records.evidence import Stage
from launcher.records.threads import Thread
from launcher.rpc.access import Access
from launcher.rpc.calls import Call
from launcher.rpc.dispatch import AtRestart, verb


@dataclass(frozen=True)
class PullRequestVerbs:
    settings: LiveSettings
    records: Records
    mirrors: Mirrors
    checks: Checks
    gathering: Gathering
    keys: Keys
    proposals: Proposals
    pushes: Pushes

    @verb("thread.pull_request", Access.WRITE, waits=True, at_restart=AtRestart.PUT_OFF)
    async def pull_request(self, call: Call, params: Push) -> views.PullRequest:
        """Pushes the thread's commits from the host, checks them, and opens or updates their pull request on the
        project's GitHub or Gitea. `falseAlarm` is as for `thread.push`."""
        thread = self.records.threads.named(params.thread)
        tracker, token = await self._access(thread.project)
        connect = FORGES[tracker.kind].pull_requests
        assert connect
        try:
            async with http_client(self.settings.current.environment, timeout=30) as client:
                forge = connect(Connection(client, {}, 0), tracker, token)
                return await self._propose(call, thread, forge, tracker, token, params)
        except ForgeFailed as failure:
            raise Refusal.of(failure.code, f"The tracker {failure.problem}.".replace(token, "[token]")) from None

    async def _access(self, project: str) -> tuple[Tracker, str]:
        for part in (Part.TRACKER, Part.LAND):  # These say where the commits go.
            self.settings.check_clear(project, part)
        settings = self.settings.current
        tracker, key = settings.config.project(project).tracker, f"projects.{project}.tracker"
        if not tracker or not FORGES[tracker.kind].pull_requests:
            kinds = " or ".join(kind for kind, forge in FORGES.items() if forge.pull_requests)
            problem = f"A pull request needs a tracker of the kind {kinds}. Set {key} in {settings.path}."
            raise NotFound(problem)
        token = await self.keys.read(token_of(project, tracker))
        if not token:
            raise KeyMissing(f"A pull request needs a token. Set {key}.tokenEnv in {settings.path}.")
        return tracker, token

    async def _propose(
        self, call: Call, thread: Thread, forge: PullRequests, tracker: Tracker, token: str, params: Push
    ) -> views.PullRequest:
        project, branch = self.settings.current.config.project(thread.project), branch_of(thread.name)
        tip = await self.mirrors.tip(thread)
        async with self.mirrors.exclusive(thread) as mirror:
            is_at_start = tip == await mirror.git.commit(START)
            if not tip or (is_at_start and tip not in (await mirror.authorship(tip)).unfinished):
                raise NotFound(f"{thread.name} has made no commit. Tell it to commit its work.")
            if not (base := await self.proposals.branch_of(thread)):
                advice = f"Name the pull request's base in projects.{thread.project}.land.branch."
                raise InvalidRequest(f"{thread.name} was not cloned from a branch. {advice}")
            remote = await forge_remote(mirror, str(tracker.repo), forge.site, token)
            subject = await mirror.git("show", "--no-patch", "--format=%s", tip)
        await forge.find_open(branch)  # A wrong token or repository shows here, before anything is pushed.
        pushed = await self.pushes.push(thread, remote, params.false_alarm)
        commit, checked = str(pushed["tip"]), None
        if project.check:
            await call.note(f"Pushed {branch}. Checking {commit[:10]}.")
            checked = await self.checks.of_commit(thread, commit, CheckPurpose.PULL_REQUEST)
        task = self.records.tasks.find(thread.project, thread.task) if thread.task else None
        summary = await self.proposals.without_secrets(thread, self.records.messages.last_answer(thread) or "")
        evidence = await self._evidence(thread, commit) if checked and project.land.evidence != "off" else None
        body = body_of(thread.name, task, summary, commit, checked, evidence)
        if earlier := await forge.find_open(branch):  # A check is long, and people may have edited it meanwhile.
            made = await forge.set_body(earlier, updated(earlier.body or "", body))
        else:
            made = await forge.open(branch, base, title_of(task, subject) or branch, body)
        return {
            "number": made.number,
            "url": made.html_url,
            "created": earlier is None,
            "branch": branch,
            "base": made.base.ref,
            "commit": commit,
            "checked": checked.ok if checked else None,
            "uncommitted": pushed["uncommitted"],
            "elsewhere": pushed["elsewhere"],
            "warnings": pushed["warnings"],
        }

    async def _evidence(self, thread: Thread, commit: str) -> str | None:
        if not (candidate := await self.gathering.candidate(thread, commit)):
            return None
        record = await self.gathering.wait(await self.gathering.begin(candidate), Stage.COMPLETE)
        lines = evidence_words.as_lines(self.records.evidence.view(record), 30, with_messages=False)
        return await self.proposals.without_secrets(thread, "\n".join(lines))
