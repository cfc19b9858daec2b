"""Orders of events that the real Codex gives only by chance."""

import pytest

from adapters.harnesses.codex.driver import CodexDriver
from adapters.protocol.orders import HarnessSpec
from adapters.protocol.reports import Finished, Notice, ProtocolBroken, TurnEnded, TurnStarted

SPEC = HarnessSpec("codex", [], "", "main", "openai", "gpt", "openai-responses", {}, {}, [], False, {}, {})


class Conversation:
    def __init__(self):
        self.driver, self.lines, self.reports = CodexDriver(), [], []
        self.do(self.driver.start(SPEC))
        self.answer("initialize", result={})

    def do(self, steps):
        for step in steps:
            (self.lines if isinstance(step, dict) else self.reports).append(step)

    def sent(self, method):
        return [line for line in self.lines if line.get("method") == method]

    def answer(self, method, **response):
        self.do(self.driver.receive({"id": self.sent(method)[-1]["id"], **response}))

    def turn(self, what, name, status="completed"):
        params = {"threadId": "main", "turn": {"id": name, "status": status}}
        self.do(self.driver.receive({"method": f"turn/{what}", "params": params}))

    def open(self):
        self.answer("thread/resume", result={"thread": {"id": "main"}})
        self.reports.clear()
        return self


def test_a_conversation_that_cannot_be_read_is_not_replaced_by_an_empty_one():
    codex = Conversation()
    codex.answer("thread/resume", error={"code": -32603, "message": "failed to read thread"})
    assert codex.reports == [ProtocolBroken("it could not open the conversation: failed to read thread")]
    assert codex.sent("thread/start") == []


def test_a_prompt_that_is_interrupted_before_the_handshake_is_never_sent():
    codex = Conversation()
    codex.do([*codex.driver.prompt("go"), *codex.driver.interrupt()])
    assert codex.reports == [Finished(False, "interrupted")]
    assert codex.open().sent("turn/start") == []


@pytest.mark.parametrize("answer_first", [True, False])
@pytest.mark.parametrize("method", ["turn/steer", "turn/interrupt"])
def test_a_steer_or_an_interrupt_waits_until_the_turn_has_begun(method, answer_first):
    codex = Conversation().open()
    codex.do(codex.driver.prompt("go"))
    codex.do(codex.driver.steer(7, "stop") if method == "turn/steer" else codex.driver.interrupt())
    events = [lambda: codex.turn("started", "one"), lambda: codex.answer("turn/start", result={"turn": {"id": "one"}})]
    events.pop(answer_first)()
    assert codex.sent(method) == []
    events.pop()()
    assert len(codex.sent(method)) == 1


def test_the_end_of_a_turn_that_nobody_asked_for_does_not_answer_a_prompt():
    codex = Conversation().open()
    codex.turn("started", "its own")
    codex.do(codex.driver.prompt("go"))
    codex.turn("completed", "its own")
    codex.answer("turn/start", error={"code": -32600, "message": "not now"})
    assert codex.reports == [TurnStarted(), TurnEnded(""), Finished(False, "not now")]


def test_a_turn_that_ends_before_it_was_accepted_answers_the_prompt_once():
    codex = Conversation().open()
    codex.do(codex.driver.prompt("go"))
    codex.turn("started", "one")
    codex.turn("completed", "one")
    codex.answer("turn/start", result={"turn": {"id": "one"}})
    codex.turn("completed", "one")
    assert codex.reports == [Finished(True, "")]


def test_the_end_of_an_unknown_turn_changes_nothing_and_an_end_without_a_status_is_a_failure():
    codex = Conversation().open()
    codex.do(codex.driver.prompt("go"))
    codex.answer("turn/start", result={"turn": {"id": "one"}})
    codex.turn("started", "one")
    codex.turn("completed", "unknown")
    codex.do(codex.driver.interrupt())
    assert (codex.reports, len(codex.sent("turn/interrupt"))) == ([], 1)
    codex.do(codex.driver.receive({"method": "turn/completed", "params": {"threadId": "main", "turn": {"id": "one"}}}))
    assert codex.reports == [Finished(False, "Codex ended the turn and gave no reason")]


@pytest.mark.parametrize("response", [{"result": {}}, {"result": []}, {"id": None, "error": {"message": "unreadable"}}])
@pytest.mark.parametrize("method", ["thread/resume", "turn/start"])
def test_an_answer_that_cannot_be_used_ends_the_run(method, response):
    codex = Conversation()
    if method == "turn/start":
        codex.open().do(codex.driver.prompt("go"))
    codex.answer(method, **response)
    assert [type(report) for report in codex.reports] == [ProtocolBroken]


@pytest.mark.parametrize(
    ("method", "key"),
    [("item/commandExecution/requestApproval", "result"), ("item/tool/requestUserInput", "result"), ("new", "error")],
)
def test_every_request_of_codexs_is_answered_even_a_subagents(method, key):
    (line,) = Conversation().open().driver.receive({"id": 2, "method": method, "params": {"threadId": "helper"}})
    assert (line["id"], key in line) == (2, True)


@pytest.mark.parametrize(
    ("method", "params", "text"),
    [
        ("configWarning", {"summary": "Bad key.", "details": "Remove it."}, "Codex warns: Bad key. Remove it."),
        ("deprecationNotice", {"summary": "Old key.", "details": None}, "Codex warns: Old key."),
        ("model/rerouted", {"fromModel": "a", "toModel": "b"}, "The provider has answered with b in place of a."),
    ],
)
def test_a_warning_is_passed_on(method, params, text):
    codex = Conversation().open()
    codex.do(codex.driver.receive({"method": method, "params": params}))
    assert codex.reports == [Notice(text)]


def test_an_interrupt_ends_the_commands_of_every_page():
    codex = Conversation().open()
    codex.turn("completed", "one", "interrupted")
    for name, cursor in (("a", "more"), ("b", None)):
        page = {"data": [{"itemId": name, "processId": name}], "nextCursor": cursor}
        codex.answer("thread/backgroundTerminals/list", result=page)
    assert [line["params"]["cursor"] for line in codex.sent("thread/backgroundTerminals/list")] == [None, "more"]
    assert [line["params"]["processId"] for line in codex.sent("thread/backgroundTerminals/terminate")] == ["a", "b"]
