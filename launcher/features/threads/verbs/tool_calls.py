"""Verbs on the tool calls that are kept with a thread's turns."""

from launcher.contract import views
from launcher.contract.params import Id, Page
from launcher.records import Records
from launcher.rpc.access import Access
from launcher.rpc.calls import Call
from launcher.rpc.dispatch import AtRestart, verb
from launcher.rpc.lifetime import Lifetime


class Places(Page, frozen=True):
    after_call: Id = 0


class ToolCallVerbs:
    def __init__(self, records: Records, lifetime: Lifetime) -> None:
        self._records = records
        self._lifetime = lifetime

    @verb("tool_call.list", Access.READ)
    async def list_calls(self, call: Call, params: Page) -> list[views.ToolCall]:
        """The next page of the agent's tool calls after the id `after`. An empty page is the end."""
        return self._records.tool_calls.of(self._records.threads.named(params.thread), params.after)

    @verb("log.wait", Access.READ, waits=True, at_restart=AtRestart.REPEAT)
    async def wait(self, call: Call, params: Places) -> None:
        """Returns once the thread has a message after the id `after`, or the call after `afterCall` is over."""
        records = self._records
        thread = records.threads.named(params.thread)
        with records.feed.watch(thread.id) as watcher:
            while not (
                records.messages.log(thread, params.after) or records.tool_calls.next_is_over(thread, params.after_call)
            ):
                await self._lifetime.unless_over(watcher.next_burst)
                records.threads.get(thread.id)  # This refuses once the thread is removed.
