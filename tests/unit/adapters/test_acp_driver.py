"""What an ACP agent may say, and neither the pinned nor the scripted one does."""

import pytest

from adapters.harnesses.acp.driver import AcpDriver
from adapters.protocol.orders import HarnessSpec
from adapters.protocol.reports import Finished, ToolEnded, Usage

SPEC = HarnessSpec("acp", [], "The role.", "new", "", "", "", {}, {}, [], False, {}, {})


class Conversation:
    def __init__(self):
        self.driver, self.lines, self.reports = AcpDriver(), [], []
        self.do(self.driver.start(SPEC))
        self.answer(result={"protocolVersion": 1})
        self.answer(result={"sessionId": "s"})

    def do(self, steps):
        for step in steps:
            (self.lines if isinstance(step, dict) else self.reports).append(step)

    def answer(self, **response):
        self.do(self.driver.receive({"id": [line["id"] for line in self.lines if "id" in line][-1], **response}))

    def prompt(self):
        self.do(self.driver.prompt("Go."))
        return self.lines[-1]["params"]["prompt"][0]["text"]

    def update(self, what, **fields):
        params = {"sessionId": "s", "update": {"sessionUpdate": what, **fields}}
        self.do(self.driver.receive({"method": "session/update", "params": params}))

    def say(self, text):
        self.update("agent_message_chunk", content={"type": "text", "text": text})


def test_the_role_is_sent_until_a_prompt_has_been_answered():
    agent = Conversation()
    sent = [agent.prompt()]
    agent.answer(error={"code": -32000, "message": "Authentication required"})
    sent.append(agent.prompt())
    agent.do(agent.driver.interrupt())
    agent.answer(result={"stopReason": "cancelled"})
    sent.append(agent.prompt())
    agent.answer(result={"stopReason": "end_turn"})
    assert [*sent, agent.prompt()] == [*["The role.\n\nGo."] * 3, "Go."]


def test_the_late_end_of_a_call_does_not_take_the_answer_away():
    agent = Conversation()
    agent.prompt()
    agent.say("I will look.")
    agent.update("tool_call", toolCallId="this turn's", title="Look")
    agent.say("The answer.")
    for call in ("this turn's", "an earlier turn's"):
        agent.update("tool_call_update", toolCallId=call, status="completed", content=["no block"])
    agent.answer(result={"stopReason": "end_turn"})
    assert agent.reports[-1] == Finished(True, "The answer.")
    assert sum(isinstance(report, ToolEnded) for report in agent.reports) == 2


@pytest.mark.parametrize("usage", ["much", {"inputTokens": float("inf")}, {"inputTokens": {"fresh": 1}}])
def test_usage_in_an_unknown_form_is_left_out_and_the_answer_stands(usage):
    agent = Conversation()
    agent.prompt()
    agent.say("The answer.")
    agent.update("usage_update", used=5, size=None, cost={"currency": "USD", "amount": float("nan")})
    agent.answer(result={"stopReason": "end_turn", "usage": usage})
    assert agent.reports[-2:] == [Usage(0, 0, 0, 0, None, True, 5, None), Finished(True, "The answer.")]
