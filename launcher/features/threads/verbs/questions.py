"""Verbs by which an agent asks, and its owner or a person answers."""

from launcher.contract import tools, views
from launcher.contract.params import Id, OnThread
from launcher.contract.refusal import LimitReached
from launcher.engine.scheduler import questions
from launcher.engine.scheduler.access import actor_of, reach
from launcher.engine.scheduler.limits import exhausted
from launcher.engine.scheduler.loops import check_may_step
from launcher.engine.views.threads import Views
from launcher.records import Records
from launcher.records.messages import check_text
from launcher.records.threads import Thread
from launcher.rpc.access import Access
from launcher.rpc.calls import Call
from launcher.rpc.dispatch import verb


class Answer(OnThread, frozen=True):
    text: str
    question: Id | None = None


class QuestionVerbs:
    def __init__(self, records: Records, shown: Views) -> None:
        self._records = records
        self._views = shown

    @verb(None, Access.AGENT, tool=tools.ASK)
    async def ask(self, call: Call, params: tools.Ask) -> dict[str, object]:
        thread = actor_of(call, self._records.threads).thread
        assert thread
        with self._records.transaction():
            question = questions.ask(self._records, thread, params.question, params.options)
            call.confirm()
        return {"question": question, "next": "End your turn now. The answer begins your next one."}

    @verb("question.answer", Access.WRITE)
    async def answer(self, call: Call, params: Answer) -> views.Thread:
        """Answers the thread's open question, or of several the one with the id `question`. The agent goes on."""
        thread = self._records.threads.named(params.thread)
        self._answer(call, thread, params.text, params.question)
        return await self._views.thread(thread)

    @verb(None, Access.WRITE, tool=tools.ANSWER)
    async def answer_as_owner(self, call: Call, params: tools.Answer) -> dict[str, object]:
        thread = reach(call.caller, self._records.threads, params.thread)
        return {"message": self._answer(call, thread, params.text, params.question)}

    def _answer(self, call: Call, thread: Thread, text: str, number: int | None) -> int:
        """Returns the id of the message that now goes on."""
        check_text(text)
        records = self._records
        with records.transaction():
            question = questions.question_to_answer(records, thread, number)
            if why := exhausted(records, thread):  # The request would fail, and the answer would go with it.
                raise LimitReached(f"{why}. The question stays open until then.")
            if answerer := actor_of(call, records.threads).thread:
                check_may_step(records, answerer)
            call.confirm()
            records.questions.answer(thread, question, answerer, text)
        return question.message
