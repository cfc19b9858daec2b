"""Verbs for a client that reads a thread's turns, messages and tool calls. No answer grows with its history."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from launcher.contract import views
from launcher.contract.params import Id, OnThread, Page, Params
from launcher.contract.refusal import NotFound
from launcher.engine.views.threads import log_row, turn_row
from launcher.records import Records
from launcher.records.threads import Thread
from launcher.records.turns import Turn
from launcher.rpc.access import Access
from launcher.rpc.calls import Call
from launcher.rpc.dispatch import AtRestart, verb
from launcher.rpc.lifetime import Lifetime

PAGE_MESSAGES = 30
MOST_MESSAGES = 200
"""A page grows to this many to reach `since`."""
EXCERPT_CHARACTERS = 12_000
LAST_CALLS = 12
_READ_CHARACTERS = 16 << 20
"""A page ends early once its whole texts are this long, because reading them holds the supervisor up."""
_END = (1 << 63) - 1

Count = Annotated[int, Meta(ge=1, le=200)]


class Window(OnThread, frozen=True):
    before: Id | None = None
    since: Id | None = None


class OneMessage(OnThread, frozen=True):
    message: Id


class Seen(Params, frozen=True):
    messages: Annotated[list[Id], Meta(max_length=1000)]


class OneTurn(OnThread, frozen=True):
    turn: Id
    skip: Id = 0
    count: Count = 100


class Latest(OnThread, frozen=True):
    before: Id = _END
    count: Count = 100


class Places(Page, frozen=True):
    after_call: Id = 0


@dataclass(frozen=True)
class ConversationVerbs:
    records: Records
    lifetime: Lifetime

    @verb("conversation.get", Access.READ)
    async def conversation(self, call: Call, params: Window) -> views.Conversation:
        """The thread's last 30 messages, or those before the message `before`, with their turns and the queue. With
        `since`, up to 200, to reach back to that message. Long texts are cut short. Nothing counts as seen."""
        records = self.records
        thread = records.threads.named(params.thread)
        end = records.messages.get_of(thread, params.before).at if params.before else None
        found = records.messages.before(thread, params.before or _END, MOST_MESSAGES + 1)
        count = max(PAGE_MESSAGES, sum(number >= (params.since or _END) for number in found[:MOST_MESSAGES]))
        messages = self._excerpts(thread, found[:count])[::-1]
        first = messages[0] if len(messages) < len(found) else None
        turns = records.turns.between(thread, first["at"] if first else None, end)
        undone = records.checkpoints.undone_turns(thread)
        untouched = [] if end else records.messages.untouched(thread, PAGE_MESSAGES + 1)
        queued = self._excerpts(thread, untouched[:PAGE_MESSAGES])
        return {
            "messages": messages,
            "turns": [self._turn(thread, turn, undone) for turn in turns],
            "queued": queued,
            "moreQueued": len(queued) < len(untouched),
            "earlier": first["id"] if first else None,
        }

    @verb("message.get", Access.READ)
    async def message(self, call: Call, params: OneMessage) -> views.LogRow:
        """One of the thread's messages, whole."""
        thread = self.records.threads.named(params.thread)
        return log_row(self.records.messages.get_of(thread, params.message), self.records)

    @verb("message.seen", Access.WRITE)
    async def seen(self, call: Call, params: Seen) -> None:
        """Takes these messages out of the inbox, because a person has been shown them. Other ids are ignored."""
        for message in filter(None, map(self.records.messages.unseen, params.messages)):
            self.records.messages.mark_seen([message])

    @verb("turn.calls", Access.READ)
    async def calls(self, call: Call, params: OneTurn) -> views.TurnCalls:
        """Up to `count` of one turn's tool calls, without the first `skip`, and the `total` that is kept."""
        records = self.records
        thread = records.threads.named(params.thread)
        if not ((last := records.turns.last(thread)) and 0 < params.turn <= last.number):
            advice = f"`mosaic turns {thread.name}` lists them."
            raise NotFound(f"{thread.name} has no turn {params.turn}. {advice}")
        return {
            "calls": records.tool_calls.of_turn(thread, params.turn, params.skip, params.count),
            "total": records.tool_calls.count(thread, params.turn)[0],
        }

    @verb("event.latest", Access.READ)
    async def latest_events(self, call: Call, params: Latest) -> list[views.Event]:
        """The last `count` events that `event.list` has, or those before the id `before`, newest first."""
        return self.records.events.before(self.records.threads.named(params.thread), params.before, params.count)

    @verb("tool_call.list", Access.READ)
    async def list_calls(self, call: Call, params: Page) -> list[views.ToolCall]:
        """The next page of the agent's tool calls after the id `after`. An empty page is the end."""
        return self.records.tool_calls.of(self.records.threads.named(params.thread), params.after)

    @verb("log.wait", Access.READ, waits=True, at_restart=AtRestart.REPEAT)
    async def wait(self, call: Call, params: Places) -> None:
        """Returns once the thread has a message after the id `after`, or the call after `afterCall` is over."""
        records = self.records
        thread = records.threads.named(params.thread)
        with records.feed.watch(thread.id) as watcher:
            while not (
                records.messages.log(thread, params.after) or records.tool_calls.next_is_over(thread, params.after_call)
            ):
                await self.lifetime.unless_over(watcher.next_burst)
                records.threads.get(thread.id)  # This refuses once the thread is removed.

    def _excerpts(self, thread: Thread, ids: Iterable[int]) -> list[views.Excerpt]:
        messages, room = self.records.messages, _READ_CHARACTERS
        excerpts: list[views.Excerpt] = []
        for message in map(messages.get, ids):
            excerpts.append(
                {
                    **log_row(message, self.records),
                    "text": message.text[:EXCERPT_CHARACTERS],
                    "characters": len(message.text),
                    "unseen": messages.unseen(message.id) is not None,
                    "waits": message.recipient.id == thread.id and messages.is_queued(message),
                }
            )
            if (room := room - len(message.text)) <= 0:
                break
        return excerpts

    def _turn(self, thread: Thread, turn: Turn, undone: dict[int, bool]) -> views.TurnWithCalls:
        calls, failed = self.records.tool_calls.count(thread, turn.number)
        return {
            **turn_row(turn, self.records),
            "calls": calls,
            "failedCalls": failed,
            "lastCalls": self.records.tool_calls.of_turn(thread, turn.number, max(0, calls - LAST_CALLS), LAST_CALLS),
            "checkpoint": turn.number in undone,
            "undone": undone.get(turn.number, False),
        }
