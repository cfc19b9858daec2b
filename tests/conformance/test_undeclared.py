"""What an adapter does not declare is said to be missing, and is not faked."""

import pytest

from adapters import registry
from adapters.capabilities import Capability, capabilities
from fixtures import pinned
from fixtures.model_replies import Say, Stall
from fixtures.model_troubles import rate_limit
from tests.conformance.harnesses import HARNESSES, PI, key_in
from tests.support.instance import KEY, until
from tests.support.terminal import Terminal

# The `command` adapter declares nothing, so with it every check here runs. Its program asks the model once.
ASK_ONCE = """curl -s -d '{"stream": false}' $MOSAIC_MODEL_URL/v1/messages"""


def count_is_unknown(mosaic, model, started):
    assert mosaic.count("t") == (None, "harness-unsupported")


def undo_warns(mosaic, model, started):
    assert "only the files are as they were" in mosaic.run("undo", "t").stderr


def compact_fails(mosaic, model, started):
    assert "did not compact" in mosaic.refusal("compact", "t", code="compaction-failed")


def a_steer_is_queued(mosaic, model, started):
    model.script(stall := Stall(), Say("own turn"))
    mosaic.post("t", "Work")
    assert stall.reached.wait(60)
    with mosaic.client() as client:
        accepted = client.steer("t", "Stop that")
        assert "cannot be steered" in accepted["note"]
        client.interrupt("t")
        assert "own turn" in client.wait(accepted["message"])["text"]


def a_turn_waits_in_its_run(mosaic, model, started):
    model.script(rate_limit(3600), Say("Finished."))
    message = mosaic.post("t", "go")
    until(lambda: mosaic.thread("t")["waiting"])
    assert mosaic("resume", "t")["state"] == "busy"
    assert ("Finished." in mosaic("wait", message)["text"], "parked" in mosaic.outcomes("t")) == (True, False)


def open_is_refused(mosaic, model, started):
    with Terminal(mosaic, "open", "t") as terminal:
        terminal.sees("has no terminal UI")
        assert terminal.ends() == 1


def an_effort_is_refused(mosaic, model, started):
    assert "has no effort levels" in mosaic.refusal("set", "t", "--effort", "low", code="invalid-request")


def start_warns_of_mcp_servers(mosaic, model, started):
    assert "has no MCP, so its mcpServers are left out: mine" in started


def the_key_is_used(mosaic, model, started):
    assert key_in(model.requests[0]) == KEY


# `undo` comes last, because it ends the run.
CHECKS = {
    Capability.COUNT: count_is_unknown,
    Capability.COMPACT: compact_fails,
    Capability.STEER: a_steer_is_queued,
    Capability.PARK: a_turn_waits_in_its_run,
    Capability.TERMINAL: open_is_refused,
    Capability.EFFORT: an_effort_is_refused,
    Capability.MCP: start_warns_of_mcp_servers,
    Capability.SUBSCRIPTION: the_key_is_used,
    Capability.REWIND: undo_warns,
}


def check_what_is_lacking(mosaic, model, repo, name, model_name, declared):
    if Capability.MCP not in declared:
        mosaic.configure(harnesses={name: {"mcpServers": {"mine": {"command": "true"}}}})
    if Capability.SUBSCRIPTION not in declared:
        mosaic.environment["MY_TOKEN"] = "made-up-token"
        mosaic.configure(harnesses={name: {"tokenEnv": "MY_TOKEN"}})
    started = mosaic.run("start", "t", "--harness", name, "--model", model_name, "--repo", repo, "-m", "hello").stderr
    for capability, check in CHECKS.items():
        if capability not in declared:
            check(mosaic, model, started)


@pytest.mark.parametrize(
    "harness",
    [harness for harness in HARNESSES if not all(map(harness.can, Capability))],
    indirect=True,
    ids=lambda harness: harness.pin,
)
def test_what_a_harness_lacks_is_said(mosaic, harness, model, repo):
    declared = capabilities(harness.adapter, harness.version)
    check_what_is_lacking(mosaic, model, repo, harness.name, harness.model, declared)


def test_a_plain_command_lacks_everything_and_says_so(mosaic, model, repo):
    PI.install(mosaic, model)
    mosaic.configure(harnesses={"command": {"command": ["sh", "-c", ASK_ONCE]}})
    assert capabilities(registry.load("command"), "") == set()
    check_what_is_lacking(mosaic, model, repo, "command", PI.model, declared=set())


def test_the_suite_knows_every_capability_and_every_tested_version():
    assert set(CHECKS) == set(Capability)
    tested = {(name, version) for name in registry.MODULES for version in registry.load(name).tested}
    assert {(harness.name, harness.version) for harness in HARNESSES} == tested
    assert {harness.pin for harness in HARNESSES} == set(pinned.HARNESSES)
