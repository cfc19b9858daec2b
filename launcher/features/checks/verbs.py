"""Verbs that run a project's check on a thread's last commit."""

import trio

from launcher.contract import tools, views
from launcher.contract.failures import as_refusal
from launcher.contract.params import OnThread
from launcher.contract.refusal import InvalidRequest
from launcher.engine.clones.mirrors import Mirrors
from launcher.engine.clones.proposals import Proposals
from launcher.engine.scheduler.access import reach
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


class Check(OnThread, frozen=True):
    again: bool = False


class CheckVerbs:
    def __init__(self, records: Records, mirrors: Mirrors, checks: Checks, proposals: Proposals) -> None:
        self._threads = records.threads
        self._mirrors = mirrors
        self._checks = checks
        self._proposals = proposals

    @verb("thread.check", Access.WRITE, waits=True, at_restart=AtRestart.PUT_OFF_OR_REPEAT)
    async def check(self, call: Call, params: Check) -> views.Checked:
        """Runs the project's check on a fresh checkout of the thread's last commit, and notifies `progress` with its
        output. `again` ignores a remembered result."""
        thread, watcher = self._threads.named(params.thread), Watcher()
        sending = trio.Lock()

        async def pass_on() -> None:
            async with sending:
                if text := "".join(notice.params["text"] for notice in watcher.take() if isinstance(notice, Output)):
                    await call.notify("progress", text=text)

        async def follow() -> None:
            while True:
                await watcher.wait()
                await pass_on()

        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(follow)
                found = await self._check(thread, params.again, None, watcher)
                await pass_on()  # This also waits for a notification that is half sent.
                nursery.cancel_scope.cancel()
        except ExceptionGroup as group:
            raise as_refusal(group) from None
        return found

    @verb(None, Access.WRITE, tool=tools.CHECK, waits=True, at_restart=AtRestart.PUT_OFF)
    async def check_for_agent(self, call: Call, params: tools.Check) -> views.Checked:
        caller = call.caller
        if not (name := params.thread or (caller.agent.name if caller.agent else None)):
            raise InvalidRequest("Name the thread whose commit to check.")
        found = await self._check(reach(caller, self._threads, name, also_own=True), params.again, caller.thread_id)
        return {**found, "log": found["log"][-TOOL_LOG_CHARACTERS:], "uncommitted": found["uncommitted"][:TOOL_FILES]}

    async def _check(
        self, thread: Thread, again: bool, owner: int | None, watcher: Watcher | None = None
    ) -> views.Checked:
        self._checks.project_of(thread)  # This refuses before the clone is read.
        tip, uncommitted = await self._mirrors.tip_and_uncommitted(thread, owner)
        if tip is None:
            raise InvalidRequest(f"{thread.name} has no commit to check. Have it commit its work.")
        warnings = await self._proposals.warnings(thread, tip, owner)
        checked = await self._checks.of_commit(thread, tip, owner, again=again, watcher=watcher)
        return {
            "ok": checked.ok,
            "commit": checked.commit,
            "log": checked.log,
            "remembered": checked.remembered,
            "uncommitted": uncommitted,
            "warnings": warnings,
        }
