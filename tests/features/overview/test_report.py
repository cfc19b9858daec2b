import json
from datetime import UTC, datetime

from launcher.client import Client
from tests.support.instance import kill, until

TITLE = "Wipe \x1b[2J | <img src=x> [a](http://example.org) 漢字" + " long" * 30


def test_the_report_outlasts_its_threads_and_keeps_agents_text_as_text(mosaic):
    mosaic.configure(maxRunning=1)
    mosaic("task", "add", "T-1", TITLE)
    mosaic("task", "add", "T-2", "Second", "--after", "T-1")
    mosaic("task", "add", "T-3", "Third")
    mosaic("start", "pm", "--role", "pm")
    mosaic.tool("pm", "launch", name="one", role="coder", task="T-1", message="COMPACT")
    until(lambda: mosaic.heard("pm"))
    mosaic("clear", "one")
    mosaic.ask("one", "COMPACT")
    mosaic.post("pm", "TOOL ask " + json.dumps({"question": "Which?\n    mosaic rm one --force"}))
    until(lambda: mosaic.thread("pm")["questions"])
    mosaic.reaches("pm", "idle")
    mosaic("rm", "one", "--force")

    with Client(mosaic.config_file, autostart=False) as reader:
        reader.configure(read_only=True)
        report = reader.report()
    first, second, third = report["tasks"]
    assert (first["status"], first["threads"], first["compactions"]) == ("ready", ["one"], {"count": 2, "known": True})
    assert first["cost"] == report["spent"] == {"usd": None, "known": False}
    assert (second["status"], second["after"], third["cost"]) == ("waiting", ["T-1"], {"usd": 0, "known": True})
    assert [(row["title"], row["status"]) for row in report["other"]] == [("pm (pm)", "asking")]
    spans = {(span["thread"], span["kind"], span["ended"] is None) for span in report["timeline"]["spans"]}
    assert spans >= {("one", "work", False), ("one", "slot", False), ("pm", "answer", True)}

    text, markdown = mosaic.run("report").stdout, mosaic.run("report", "--markdown").stdout
    assert [line.split()[1] for line in text.splitlines() if line.startswith("    mosaic")] == ["answer"]
    assert "\x1b" not in text + markdown and "$0" not in text and max(map(len, text.splitlines())) <= 80
    assert r"\| \<img src=x\> \[a\](http\://example.org)" in markdown

    # A wait ends with its cause, and the line for a slot with the supervisor that held it.
    mosaic("answer", "pm", "That one")
    mosaic.reaches("pm", "idle")
    mosaic.occupy("pm")
    mosaic("start", "late", "--no-wait", "-m", "hello")
    mosaic.reaches("late", "queued")
    mosaic("task", "close", "T-3")
    before_the_kill = datetime.now(UTC).isoformat()
    kill(mosaic.supervisor())
    mosaic("stop", "late")
    report = mosaic("report")
    assert all(span["ended"] for span in report["timeline"]["spans"])
    assert (report["tasks"][2]["status"], report["other"][0]["status"]) == ("closed", "cut-off")
    later = mosaic("report", "--since", before_the_kill)
    assert [row["task"] for row in later["tasks"]] == ["T-1", "T-2"]
    assert later["waited"]["answer"]["seconds"] == 0 < report["waited"]["answer"]["seconds"]
    assert "future" in mosaic.refusal("report", "--since", "2999-01-01", code="invalid-request")
