"""Verbs on messages, and on the questions that agents ask."""

from dataclasses import dataclass
from functools import partial

import trio

from launcher.contract import tools, views
from launcher.contract.params import Id, Key, OnMessage, OnThread, Page, Params
from launcher.contract.refusal import Forbidden, LimitReached, NotFound
from launcher.engine.scheduler import questions
from launcher.engine.scheduler.access import actor_of, reach
from launcher.engine.scheduler.limits import exhausted
from launcher.engine.scheduler.loops import check_may_step
from launcher.engine.scheduler.questions import answer_command
from launcher.engine.scheduler.scheduler import Scheduler
from launcher.engine.views.threads import Views, log_row, question_row
from launcher.features.threads.attachments import File, attach
from launcher.records import Records
from launcher.records.feed import Output, Watcher
from launcher.records.messages import Message, check_text
from launcher.records.threads import Thread
from launcher.rpc.access import Access, Who
from launcher.rpc.calls import Call
from launcher.rpc.dispatch import AtRestart, verb
from launcher.rpc.lifetime import Lifetime

RETELL_SECONDS = 60
"""Whoever waits for a result is told of a wait for the provider again when it has grown by this much."""


class Send(OnThread, frozen=True):
    text: str
    key: Key | None = None
    wait: bool = False
    now: bool = False
    files: tuple[File, ...] = ()


class Find(Params, frozen=True):
    key: Key


class Log(Page, frozen=True):
    mark_seen: bool = False
    wait: bool = False


class Answer(OnThread, frozen=True):
    text: str
    question: Id | None = None


@dataclass(frozen=True)
class MessageVerbs:
    records: Records
    scheduler: Scheduler
    lifetime: Lifetime
    shown: Views

    @verb("message.send", Access.WRITE, waits=True, at_restart=AtRestart.REPEAT)
    async def send(self, call: Call, params: Send) -> views.Accepted | views.Result:
        """Queues a request, starting the run if none is up, and returns its id. With `wait`, notifies `accepted`
        with the id and goes on as `message.wait`. With a `key` that was used before, it is that earlier request.
        With `now` it steers the turn under way. Each of `files` is a `name`, and its `data` in base64."""
        thread = self.records.threads.named(params.thread)
        check_text(params.text)
        text, images = await attach(thread, params.text, params.files)
        with self.records.feed.watch(thread.id) as watcher:
            message = await self.scheduler.send(thread, text, key=params.key, now=params.now, images=images)
            note = self.scheduler.why_not_steered(thread, message) if params.now else None
            if not params.wait:
                return {"message": message, "note": note} if note else {"message": message}
            await call.notify("accepted", message=message)
            if note:
                await call.note(note)
            if (status := self.scheduler.status(thread)).state in ("queued", "starting") and status.why:
                await call.note(f"{thread.name} cannot run yet: {status.why}")
            return await self._follow(call, self.records.messages.get_request(message), watcher)

    @verb("message.find", Access.READ)
    async def find(self, call: Call, params: Find) -> views.Accepted:
        """The id of the request that was sent with this key."""
        if message := self.records.messages.with_key(params.key):
            return {"message": message.id}
        raise NotFound("No message was sent with that key.")

    @verb("message.wait", Access.READ, waits=True, at_restart=AtRestart.REPEAT)
    async def wait(self, call: Call, params: OnMessage) -> views.Result:
        """A request's result, now or when it comes. Meanwhile notifies `text` and `tool` as the agent works."""
        request = self.records.messages.get_request(params.message)
        assert request.recipient.id
        with self.records.feed.watch(request.recipient.id) as watcher:
            return await self._follow(call, request, watcher)

    @verb(None, Access.READ, tool=tools.WAIT, waits=True, at_restart=AtRestart.REPEAT)
    async def wait_briefly(self, call: Call, params: OnMessage) -> views.Result | dict[str, object]:
        if call.caller.agent:
            raise Forbidden("End your turn: answers reach an agent as messages.")
        with trio.move_on_after(tools.WAIT_SECONDS):
            return await self.wait(call, params)
        asked = self.records.questions.open(self.records.messages.get(params.message).recipient.id or 0)
        questions = {"questions": [question_row(question) for question in asked]} if asked else {}
        return {"message": params.message, "pending": True, **questions}

    @verb("message.cancel", Access.WRITE, waits=True)
    async def cancel(self, call: Call, params: OnMessage) -> views.Result:
        """Fails a queued request, or interrupts its turn, and returns its result."""
        await self.scheduler.cancel(self.records.messages.get_request(params.message))
        return await self.wait(call, params)

    @verb("message.list", Access.READ, waits=True, at_restart=AtRestart.REPEAT)
    async def log(self, call: Call, params: Log) -> list[views.LogRow]:
        """The next page of the thread's conversation after the id `after`. With `wait`, never an empty one."""
        thread = self.records.threads.named(params.thread)
        with self.records.feed.watch(thread.id) as watcher:
            while not (page := self.records.messages.log(thread, params.after)) and params.wait:
                await self.lifetime.unless_over(watcher.next_burst)
                self.records.threads.get(thread.id)  # Refuses once it is removed.
        self._seen(call, page if params.mark_seen else [])
        return [log_row(message, self.records) for message in page]

    @verb("message.inbox", Access.READ)
    async def inbox(self, call: Call, params: Params) -> list[views.LogRow]:
        """The oldest answers and failures that no human has seen. They count as seen now, unless a reader asks."""
        self._seen(call, unseen := self.records.messages.inbox())
        return [log_row(message, self.records) for message in unseen]

    @verb(None, Access.AGENT, tool=tools.ASK)
    async def ask(self, call: Call, params: tools.Ask) -> dict[str, object]:
        thread = actor_of(call, self.records.threads).thread
        assert thread
        with self.records.transaction():
            question = questions.ask(self.records, thread, params.question, params.options)
            call.confirm()
        return {"question": question, "next": "End your turn now. The answer begins your next one."}

    @verb("question.answer", Access.WRITE)
    async def answer(self, call: Call, params: Answer) -> views.Thread:
        """Answers the thread's open question, or of several the one with the id `question`. The agent goes on."""
        thread = self.records.threads.named(params.thread)
        self._answer(call, thread, params.text, params.question)
        if not thread.active:
            await call.note(f"{thread.name} gets the answer after `mosaic resume {thread.name}`.")
        return await self.shown.thread(thread)

    @verb(None, Access.WRITE, tool=tools.ANSWER)
    async def answer_as_owner(self, call: Call, params: tools.Answer) -> dict[str, object]:
        thread = reach(call.caller, self.records.threads, params.thread)
        return {"message": self._answer(call, thread, params.text, params.question)}

    def _seen(self, call: Call, messages: list[Message]) -> None:
        if call.caller.who is Who.HUMAN and messages:
            self.records.messages.mark_seen(messages)

    async def _follow(self, call: Call, request: Message, watcher: Watcher) -> views.Result:
        told_until = 0.0
        told_questions: set[int] = set()
        while True:
            # The result is looked up first, so that all that was said before it is among the notices.
            result = self.records.messages.result_of(request)
            shown = self.records.steers.leader_of(request) or request.id
            for notice in watcher.take():
                if isinstance(notice, Output) and notice.params.get("message") == shown:
                    await call.notify(notice.method, **notice.params)
            if result:
                call.afterwards.append(partial(self._seen, call, [result]))
                return {
                    "message": request.id,
                    "ok": result.ok,
                    "outcome": str(result.outcome),
                    "text": result.text,
                    "usage": self.records.spend.of_message(request.id),
                }
            wait = self.records.waits.of(request.recipient.id or 0)
            if wait and wait.until and wait.until > told_until + RETELL_SECONDS:
                told_until = wait.until
                await call.note(f"{request.recipient.name} {wait}")
            told_questions = await self._tell_of_questions(call, request, told_questions)
            await self.lifetime.unless_over(watcher.wait)

    async def _tell_of_questions(self, call: Call, request: Message, told: set[int]) -> set[int]:
        """Whoever waits for a result may be the one who has to answer. Returns the ids of the open questions."""
        records, thread = self.records, request.recipient
        notes = {
            question.id: f"{thread.name} asks: {question}\nTo answer: {answer_command(records, thread.name, question)}"
            for question in records.questions.open(thread.id or 0)
        }
        if told and not notes:
            await call.note(f"{thread.name} no longer waits for an answer.")
        for number in sorted(notes.keys() - told):
            await call.note(notes[number])
        return set(notes)

    def _answer(self, call: Call, thread: Thread, text: str, number: int | None) -> int:
        """Returns the id of the message that now goes on."""
        check_text(text)
        records = self.records
        with records.transaction():
            question = questions.question_to_answer(records, thread, number)
            if why := exhausted(records, thread):  # The request would fail, and the answer would go with it.
                raise LimitReached(f"{why}. The question stays open until then.")
            if answerer := actor_of(call, records.threads).thread:
                check_may_step(records, answerer)
            call.confirm()
            records.questions.answer(thread, question, answerer, text)
        return question.message
