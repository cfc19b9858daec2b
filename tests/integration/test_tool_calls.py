"""Tool calls are kept with their turn, and shown by `log --tools` and to those who watch."""

import json
import re

from fixtures.model_replies import shell
from tests.instance import kill, until
from tests.terminal import Terminal


def calls_of(mosaic, thread):
    with mosaic.client() as client:
        return list(client.tool_calls(thread))


def test_a_harnesss_calls_are_kept_within_their_size(mosaic, harness, model):
    model.script(shell("echo one\necho two"), shell("echo broken; exit 3"), shell(f"seq 1500 # {'x' * 5000}"))
    mosaic("start", "t", "-m", "go")
    request, fine, broken, long, result = mosaic("log", "t", "--tools")
    assert [request, result] == mosaic("log", "t")
    assert [(call["turn"], call["message"], call["name"].lower(), call["state"]) for call in (fine, broken, long)] == [
        (1, request["id"], "bash", state) for state in ("ok", "failed", "ok")
    ]
    assert (json.loads(fine["input"])["command"], fine["output"].strip()) == ("echo one\necho two", "one\ntwo")
    assert "broken" in broken["output"]
    assert (len(long["input"]), len(long["output"]), long["output"].split()[-1]) == (4000, 2000, "1500")
    assert "    > echo one\n    > echo two\n    | one\n    | two\n" in mosaic.run("log", "t", "--tools").stdout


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
