"""What an ACP agent may say, and neither the pinned nor the scripted one does."""

import pytest

from adapters.harnesses.acp.driver import AcpDriver
from adapters.protocol.orders import HarnessSpec
from adapters.protocol.reports import Finished, Notice, ProtocolBroken, Text, TextEnded, ToolCall, ToolEnded, Usage

SPEC = HarnessSpec("acp", [], "The role.", "new", "", "", "", {}, {}, [], False, {}, {})


class Conversation:
    def __init__(self, spec=SPEC, opened=None, **offers):
        self.driver, self.lines, self.reports = AcpDriver(), [], []
        self.do(self.driver.start(spec))
        self.answer(result={"protocolVersion": 1, **offers})
        self.answer(**opened or {"result": {"sessionId": "s"}})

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
    agent.answer(result={"stopReason": "refusal"})
    sent.append(agent.prompt())
    agent.answer(result={"stopReason": "end_turn"})
    assert [*sent, agent.prompt()] == [*["The role.\n\nGo."] * 4, "Go."]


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


@pytest.mark.parametrize("transcript", ["new", "acp-s"])
def test_an_agent_that_offers_a_system_prompt_gets_the_role_there_alone(transcript):
    offers = {"sessionCapabilities": {"systemPrompt": {}, "resume": {}}, "loadSession": True}
    agent = Conversation(SPEC._replace(transcript=transcript), agentCapabilities=offers)
    opening = agent.lines[1]
    assert opening["method"] == ("session/new" if transcript == "new" else "session/resume")
    assert opening["params"]["systemPrompt"] == {"mode": "append", "content": [{"type": "text", "text": "The role."}]}
    assert agent.prompt() == "Go."


def test_a_new_message_id_begins_another_passage_and_the_last_is_the_answer():
    agent = Conversation()
    agent.prompt()
    for name, text in (("1", "Let me "), ("1", "think."), ("2", "The answer.")):
        agent.update("agent_message_chunk", messageId=name, content={"type": "text", "text": text})
    agent.answer(result={"stopReason": "end_turn"})
    assert agent.reports[-5:-1] == [Text("Let me "), Text("think."), TextEnded(), Text("The answer.")]
    assert agent.reports[-1] == Finished(True, "The answer.")


def test_a_call_has_the_name_that_the_agent_gives_it():
    agent = Conversation()
    agent.prompt()
    agent.update("tool_call", toolCallId="1", title="Run it", kind="execute", name="bash", status="in_progress")
    assert [report.name for report in agent.reports if isinstance(report, ToolCall)] == ["bash"]


def test_a_notice_is_no_part_of_the_answer():
    agent = Conversation()
    agent.update("notice", severity="warning", title="Old model", description="It goes away soon")
    assert agent.reports[-1] == Notice("Old model: It goes away soon")


def test_an_agent_that_wants_a_login_keeps_its_memory_and_the_person_is_told_what_to_do():
    refusal = {"error": {"code": -32000, "message": "Authentication required"}}
    offers = {"agentCapabilities": {"loadSession": True}, "authMethods": [{"id": "key", "name": "An API key"}]}
    agent = Conversation(SPEC._replace(transcript="acp-s"), refusal, **offers)
    (report,) = agent.reports
    assert isinstance(report, ProtocolBroken) and "(An API key)" in report.why and "{{key}}" in report.why
    assert agent.lines[-1]["method"] == "session/load"
