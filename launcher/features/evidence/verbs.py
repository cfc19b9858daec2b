"""Verbs that give a change's evidence, try a mutant on it, and flag it for the person."""

from dataclasses import dataclass

from launcher.contract import tools, views
from launcher.contract.params import OnThread
from launcher.contract.refusal import InvalidRequest, NotFound
from launcher.contract.text import one_line
from launcher.engine.clones.mirrors import Mirrors
from launcher.engine.clones.proposals import Proposals
from launcher.engine.jobs import Job, Jobs
from launcher.engine.scheduler.access import named_in
from launcher.features.checks.checkouts import Checkouts
from launcher.features.checks.run import WAIT_HOURS, waited_too_long
from launcher.features.evidence.gathering import Gathering
from launcher.features.evidence.mutants import Mutants
from launcher.records import Records
from launcher.records.evidence import Stage
from launcher.records.landings import Landing
from launcher.records.messages import check_text
from launcher.records.threads import Thread
from launcher.rpc.access import Access
from launcher.rpc.calls import Call
from launcher.rpc.dispatch import AtRestart, verb

TOOL_TESTS = 20
"""A tool's result is shorter, because all of it goes into an agent's context."""


class Gather(OnThread, frozen=True):
    mutants: bool = False
    again: bool = False


@dataclass(frozen=True)
class EvidenceVerbs:
    records: Records
    mirrors: Mirrors
    proposals: Proposals
    checkouts: Checkouts
    gathering: Gathering
    mutants: Mutants
    jobs: Jobs

    @verb("thread.evidence", Access.WRITE, waits=True, at_restart=AtRestart.REPEAT)
    async def evidence(self, call: Call, params: Gather) -> views.Evidence:
        """The evidence for the thread's last commit, once it has its verdict, or with `mutants` once those have run
        too. `again` ignores what is on record. For work that has landed, it is what that landed with."""
        if not self.records.threads.find(params.thread):
            earlier = self.records.landings.of_removed_thread(params.thread, call.caller.project)
            if numbers := [each.evidence_id for each in earlier if each.has_landed and each.evidence_id]:
                return self.records.evidence.view(self.records.evidence.get(numbers[-1]))
        return await self._gather(self.records.threads.named(params.thread), None, params.mutants, params.again)

    @verb(None, Access.WRITE, tool=tools.EVIDENCE, waits=True, at_restart=AtRestart.REPEAT)
    async def evidence_for_agent(self, call: Call, params: tools.Evidence) -> views.Evidence:
        landing = self._under_review(call, params.thread)
        if landing and landing.evidence_id:
            record = self.records.evidence.get(landing.evidence_id)
            found = self.records.evidence.view(await self.gathering.wait(record, _stage(params.mutants)))
        else:
            found = await self._gather(self._whose(call, params.thread), call.caller.thread_id, params.mutants, False)
        return {**found, "tests": found["tests"][:TOOL_TESTS]}

    @verb("thread.mutant", Access.WRITE, tool=tools.MUTANT, waits=True, at_restart=AtRestart.PUT_OFF_OR_REPEAT)
    async def mutant(self, call: Call, params: tools.Mutant) -> views.Mutant:
        """Replaces a text that occurs once in a file of the thread's change, runs all tests, and names those that
        fail for it. The thread's own files stay as they are."""
        thread, owner = self._whose(call, params.thread), call.caller.thread_id
        landing = self._under_review(call, params.thread)
        if not (tip := landing.tip if landing else await self.mirrors.tip(thread, owner)):
            raise _has_no_change(thread)
        candidate = await self.gathering.candidate(thread, tip, owner)
        subject = await self.checkouts.subject(thread, candidate.merged if candidate else tip)

        async def work() -> views.Mutant:
            return await self.mutants.named(subject, params.file.removeprefix("./"), params.text, params.replacement)

        too_slow = InvalidRequest(waited_too_long("mutant"))
        return await self.jobs.run(Job(object(), 3600 * WAIT_HOURS, too_slow, thread.id), work, owner)

    @verb(None, Access.AGENT, tool=tools.FLAG)
    async def flag(self, call: Call, params: tools.Flag) -> dict[str, str]:
        assert call.caller.thread_id
        check_text(params.text)
        sender, about = self.records.threads.get(call.caller.thread_id), self._whose(call, None)
        text = one_line(await self.proposals.without_secrets(sender, params.text), tools.FLAG_CHARACTERS)
        turn = self.records.turns.last(sender)
        with self.records.transaction():
            call.confirm()
            self.records.flags.add(about.id, sender, turn.number if turn else 0, text, gives_up=params.give_up)
        if params.give_up:
            return {"next": "The person will read why. End your turn, and say the same in your answer."}
        return {"next": "The person will read it with the change. Go on."}

    async def _gather(self, thread: Thread, owner: int | None, mutants: bool, again: bool) -> views.Evidence:
        if not (record := await self.gathering.of_present_work(thread, owner, again=again)):
            raise _has_no_change(thread)
        return self.records.evidence.view(await self.gathering.wait(record, _stage(mutants)))

    def _under_review(self, call: Call, name: str | None) -> Landing | None:
        """The landing that the caller reviews, unless it names another thread."""
        landing = self.records.landings.reviewed_by(call.caller.thread_id) if call.caller.thread_id else None
        return landing if landing and name in (None, landing.thread) else None

    def _whose(self, call: Call, name: str | None) -> Thread:
        """An agent that names no thread means its own, and a reviewer the one whose change it reviews."""
        if landing := self._under_review(call, name):
            return self.records.threads.get(landing.thread_id)
        if not (name := name or (call.caller.agent.name if call.caller.agent else None)):
            raise InvalidRequest("Name the thread whose change you mean.")
        return named_in(call, self.records.threads, name, also_own=True)


def _stage(with_mutants: bool) -> Stage:
    return Stage.COMPLETE if with_mutants else Stage.JUDGED


def _has_no_change(thread: Thread) -> NotFound:
    return NotFound(f"{thread.name} has no commit that its branch lacks, and evidence is of commits. Commit the work.")
