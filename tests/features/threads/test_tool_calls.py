"""Tool calls are kept with their turn, and shown by `log --tools` and to those who watch."""

import json
import re

import pytest

from tests.support.instance import kill, until
from tests.support.terminal import Terminal


def calls_of(mosaic, thread):
    with mosaic.client() as client:
        return list(client.tool_calls(thread))


def test_calls_are_shown_in_mid_turn_and_outlast_a_killed_supervisor(mosaic):
    mosaic("start", "t")
    with mosaic.spawn("log", "t", "--tools", "-f", "--json") as follower:
        mosaic.post("t", f"SH printf 'early\\033[2J'; false\nSH sleep 600 # {'long ' * 30}")
        followed = [json.loads(follower.stdout.readline()) for _ in range(2)]
        follower.kill()
    assert [(row["class"], row.get("state")) for row in followed] == [("REQUEST", None), ("TOOL", "failed")]
    until(lambda: [call["state"] for call in calls_of(mosaic, "t")] == ["failed", "running"])
    with Terminal(mosaic, "attach", "t") as terminal:
        terminal.sees(r"✗ early\x1b[2J")
        terminal.until(lambda: re.search("sh: sleep 600 # .*…", terminal.text))

    kill(mosaic.supervisor())
    shown = mosaic.run("log", "t", "--tools").stdout
    assert "turn 1  sh  unfinished\n    > sleep 600 #" in shown
    assert "    | early\\x1b[2J\n" in shown
    mosaic("rm", "t", "--force")
    mosaic.refusal("log", "t", "--tools", code="not-found")


@pytest.mark.parametrize("how", ["stop", "shutdown", "kill"])
def test_the_last_words_of_a_turn_outlast_its_run(mosaic, how):
    def passages():
        return [row["text"] for row in mosaic("log", "t", "--tools") if row["class"] == "TEXT"]

    mosaic("start", "t")
    with mosaic.spawn("send", "t", "SH echo So far\nSLEEP 600") as send:
        assert send.stdout.readline() == "So far\n"
        if how == "kill":
            until(passages)
            kill(mosaic.supervisor())
        else:
            mosaic(*{"stop": ["stop", "t"], "shutdown": ["shutdown"]}[how])
        send.kill()
    assert passages() == ["So far"]
    assert [need["kind"] for need in mosaic("needs")] == ([] if how == "stop" else ["cut-off"])
