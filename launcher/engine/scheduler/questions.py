"""An agent's question ends its turn but not its request. The answer begins a turn that goes on with that one.

Nothing waits in memory, so a question outlasts the run and the supervisor, and holds no slot.
"""

from collections.abc import Sequence

from launcher.contract.refusal import AlreadyExists, InvalidRequest, NotFound
from launcher.records import Records
from launcher.records.questions import Question
from launcher.records.threads import Thread


def ask(records: Records, thread: Thread, text: str, options: Sequence[str]) -> int:
    turn = records.turns.last(thread)
    if not turn or turn.ended or not turn.message:
        raise InvalidRequest("No message is being worked on. Put the question in your last words.")
    if records.questions.asked_in(turn):
        raise AlreadyExists("You have asked in this turn already. End it, and ask again after the answer.")
    if not text.strip():
        raise InvalidRequest("The question is empty.")
    return records.questions.ask(thread, turn, text, options)


def question_to_answer(records: Records, thread: Thread, number: int | None) -> Question:
    """The open question with this id. Without an id there must be only one, so that no answer goes astray."""
    found = [question for question in records.questions.open(thread.id) if number in (None, question.id)]
    if not found:
        which = "no open question" if number is None else f"no open question {number}"
        advice = "It may have been answered or withdrawn. To tell the thread something, use `send`."
        raise NotFound(f"{thread.name} has {which}. {advice}")
    if found[1:]:
        listed = "; ".join(f"{question.id}: {question.text[:80]!r}" for question in found)
        raise InvalidRequest(f"{thread.name} has several questions ({listed}). Add `--question ID`.")
    return found[0]


def answer_command(records: Records, name: str, question: Question) -> str:
    which = f" --question {question.id}" if records.questions.open(question.thread_id)[1:] else ""
    return f"mosaic answer {name}{which} TEXT"


def prompt_with_answers(message: str, questions: list[Question], *, remembers: bool) -> str:
    """An agent that does not remember the message, as after a `clear`, is given it again with every answer."""
    answers = "\n\n".join(
        f"You asked: {question}\n\nThe answer from {question.answerer}: {question.answer}"
        for question in (questions[-1:] if remembers else questions)
    )
    go_on = "Go on with the message now, and repeat nothing that is done. Your last words are your answer to it."
    if remembers:
        return f"{answers}\n\n{go_on}"
    return f"You began work on this message earlier:\n\n{message}\n\n{answers}\n\n{go_on}"
