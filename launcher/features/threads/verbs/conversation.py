"""Verbs for a client that reads a thread's turns, messages and steps. No answer grows with its history."""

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
LAST_PASSAGES = 20
PASSAGE_CHARACTERS = 4000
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
    with_text: bool = False


class Latest(OnThread, frozen=True):
    before: Id = _END
    count: Count = 100


class StepPage(Page, frozen=True):
    with_text: bool = False


class Places(StepPage, frozen=True):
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
        notices = records.events.notices(thread, first["at"] if first else None, end, PAGE_MESSAGES)
        remembered = [] if first else records.memory_copies.remembered_by(thread, PAGE_MESSAGES + 1)
        shown = self._excerpts(thread, remembered[:PAGE_MESSAGES])
        return {
            "messages": messages,
            "turns": [self._turn(thread, turn, undone) for turn in turns],
            "queued": queued,
            "moreQueued": len(queued) < len(untouched),
            "earlier": first["id"] if first else None,
            "notices": [each for each in notices if each["text"] not in {message["text"] for message in messages}],
            "remembered": [excerpt | {"unseen": False} for excerpt in reversed(shown)],
            "moreRemembered": len(shown) < len(remembered),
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
        """Up to `count` of one turn's tool calls, without the first `skip`, and the `total` that is kept. With
        `withText`, the passages that the agent wrote count as well."""
        records = self.records
        thread = records.threads.named(params.thread)
        if not ((last := records.turns.last(thread)) and 0 < params.turn <= last.number):
            advice = f"`mosaic turns {thread.name}` lists them."
            raise NotFound(f"{thread.name} has no turn {params.turn}. {advice}")
        calls, _, passages = records.steps.count(thread, params.turn)
        return {
            "calls": records.steps.of_turn(thread, params.turn, params.skip, params.count, with_text=params.with_text),
            "total": calls + passages if params.with_text else calls,
        }

    @verb("event.latest", Access.READ)
    async def latest_events(self, call: Call, params: Latest) -> list[views.Event]:
        """The last `count` events that `event.list` has, or those before the id `before`, newest first."""
        return self.records.events.before(self.records.threads.named(params.thread), params.before, params.count)

    @verb("tool_call.list", Access.READ)
    async def list_calls(self, call: Call, params: StepPage) -> list[views.Step]:
        """The next page of the agent's tool calls after the id `after`, and with `withText` of the passages that it
        wrote between them. An empty page is the end."""
        thread = self.records.threads.named(params.thread)
        return self.records.steps.of(thread, params.after, with_text=params.with_text)

    @verb("log.wait", Access.READ, waits=True, at_restart=AtRestart.REPEAT)
    async def wait(self, call: Call, params: Places) -> None:
        """Returns once the thread has a message after the id `after`, or the call after `afterCall` is over. With
        `withText`, that may be a passage."""
        records = self.records
        thread = records.threads.named(params.thread)
        with records.feed.watch(thread.id) as watcher:
            while not (
                records.messages.log(thread, params.after)
                or records.steps.next_is_over(thread, params.after_call, with_text=params.with_text)
            ):
                await self.lifetime.unless_over(watcher.next_burst)
                records.threads.get(thread.id)  # This refuses once the thread is removed.

    def _excerpts(self, thread: Thread, ids: Iterable[int]) -> list[views.Excerpt]:
        messages, room = self.records.messages, _READ_CHARACTERS
        asking = {question.message for question in self.records.questions.open(thread.id)}
        excerpts: list[views.Excerpt] = []
        for message in map(messages.get, ids):
            excerpts.append(
                {
                    **log_row(message, self.records),
                    "text": message.text[:EXCERPT_CHARACTERS],
                    "characters": len(message.text),
                    "unseen": messages.unseen(message.id) is not None,
                    "waits": message.recipient.id == thread.id and messages.is_queued(message),
                    "hasAsked": message.id in asking,
                }
            )
            if (room := room - len(message.text)) <= 0:
                break
        return excerpts

    def _turn(self, thread: Thread, turn: Turn, undone: dict[int, bool]) -> views.TurnWithCalls:
        steps, number = self.records.steps, turn.number
        calls, failed, passages = steps.count(thread, number)
        return {
            **turn_row(turn, self.records),
            "calls": calls,
            "failedCalls": failed,
            "lastCalls": steps.last_calls(thread, number, LAST_CALLS),
            "passages": passages,
            "lastPassages": steps.last_passages(
                thread, number, LAST_PASSAGES, PASSAGE_CHARACTERS, is_over=bool(turn.ended)
            ),
            "checkpoint": turn.number in undone,
            "undone": undone.get(turn.number, False),
        }
