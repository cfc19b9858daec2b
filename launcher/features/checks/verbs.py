"""Verbs that run a project's check, and that list its flaky tests."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

import trio

from launcher.contract import tools, views
from launcher.contract.checks import CheckPurpose
from launcher.contract.params import Params
from launcher.contract.refusal import InvalidRequest, NotFound
from launcher.engine.clones.mirrors import Mirrors
from launcher.engine.clones.proposals import Proposals
from launcher.engine.scheduler.access import named_in
from launcher.features.checks.run import Checks
from launcher.records import Records
from launcher.records.feed import Output, Watcher
from launcher.records.threads import Thread
from launcher.rpc.access import Access
from launcher.rpc.calls import Call
from launcher.rpc.dispatch import AtRestart, verb

TOOL_LOG_CHARACTERS = 4000
TOOL_FILES = 20
"""A tool's result is much shorter, because all of it goes into an agent's context."""


class CheckBranch(Params, frozen=True):
    thread: str | None = None
    again: bool = False


@dataclass(frozen=True)
class CheckVerbs:
    records: Records
    mirrors: Mirrors
    checks: Checks
    proposals: Proposals

    @verb("thread.check", Access.WRITE, tool=tools.CHECK, waits=True, at_restart=AtRestart.PUT_OFF_OR_REPEAT)
    async def check(self, call: Call, params: tools.Check) -> views.Checked:
        """Runs the project's check on a fresh checkout of the thread's last commit, and notifies `progress` with its
        output. `again` ignores a remembered result."""
        caller = call.caller
        if not (name := params.thread or (caller.agent.name if caller.agent else None)):
            raise InvalidRequest("Name the thread whose commit to check.")
        thread = named_in(call, self.records.threads, name, also_own=True)
        if not call.is_of_a_tool:
            async with _passing_on_output(call) as watcher:
                return await self._check(thread, params.again, None, watcher)
        found = await self._check(thread, params.again, caller.thread_id)
        log, uncommitted = found["log"][-TOOL_LOG_CHARACTERS:], found["uncommitted"][:TOOL_FILES]
        return {**found, "log": log, "logFile": None, "uncommitted": uncommitted}

    @verb("project.check", Access.WRITE, waits=True, at_restart=AtRestart.PUT_OFF_OR_REPEAT)
    async def check_branch(self, call: Call, params: CheckBranch) -> views.CheckResult:
        """As `thread.check`, for the project's branch by itself, or for the branch that `thread` would land on."""
        thread = self.records.threads.named(params.thread) if params.thread else None
        async with _passing_on_output(call) as watcher:
            if not thread:
                return (await self.checks.of_branch(call.caller.project, again=params.again, watcher=watcher)).view()
            await self.mirrors.fetch(thread, anew=True)
            if not (base := (await self.proposals.target_of(thread)).base):
                raise NotFound(f"The branch of {thread.name} has no commit yet.")
            run = await self.checks.of_commit(thread, base, CheckPurpose.BRANCH, again=params.again, watcher=watcher)
            return run.view()

    @verb("flake.list", Access.READ)
    async def flakes(self, call: Call, params: Params) -> list[views.Flake]:
        """The project's tests that have both failed and passed on one tree in the last 30 days."""
        return self.records.flakes.listed(call.caller.project)

    async def _check(
        self, thread: Thread, again: bool, owner: int | None, watcher: Watcher | None = None
    ) -> views.Checked:
        self.checks.project_of(thread.project)  # This refuses before the clone is read.
        tip, uncommitted = await self.mirrors.tip_and_uncommitted(thread, owner)
        if tip is None:
            raise InvalidRequest(f"{thread.name} has no commit to check. Have it commit its work.")
        warnings = await self.proposals.warnings(thread, tip, owner)
        run = await self.checks.of_commit(thread, tip, CheckPurpose.ASKED, owner, again=again, watcher=watcher)
        return {**run.view(), "uncommitted": uncommitted, "warnings": warnings}


@asynccontextmanager
async def _passing_on_output(call: Call) -> AsyncIterator[Watcher]:
    watcher, sending = Watcher(), trio.Lock()

    async def pass_on() -> None:
        async with sending:
            if text := "".join(notice.params["text"] for notice in watcher.take() if isinstance(notice, Output)):
                await call.notify("progress", text=text)

    async def follow() -> None:
        while True:
            await watcher.wait()
            await pass_on()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(follow)
        yield watcher
        await pass_on()  # This also waits for a notification that is half sent.
        nursery.cancel_scope.cancel()
