"""The inbox, `notify`, `reload`, and going on after a reboot."""

import json
import sys

from tests.support.instance import kill, until


def test_the_inbox_has_what_nobody_saw_and_gives_it_once(mosaic):
    mosaic("start", "t", "-m", "watched")
    for text in ("SH echo unseen", "FAIL"):
        mosaic.post("t", text)
    until(lambda: mosaic.thread("t")["unread"] == 2)
    assert "2 unread" in mosaic.run("ls").stdout
    with mosaic.client() as reader:
        reader.configure(read_only=True)
        assert len(list(reader.inbox())) == 2
    mosaic("shutdown")
    assert [row["text"][:15] for row in mosaic("inbox")] == ["unseen\n", "The turn failed"]
    assert mosaic("inbox") == []
    mosaic.post("t", "hello")
    until(lambda: mosaic.thread("t")["unread"])
    mosaic.run("log", "t")
    assert mosaic.thread("t")["unread"] == 0


def test_notify_gets_one_harmless_argument_and_is_rate_limited(mosaic, tmp_path):
    record = f"import json, sys; print(json.dumps(sys.argv[1:]), file=open('{tmp_path}/told', 'a'))"
    mosaic.configure(notify=[sys.executable, "-c", record])
    (told := tmp_path / "told").touch()
    mosaic("start", "t", "-m", "watched, so not told")
    mosaic.post("t", r"""SH printf -- '--help $(touch x)\033[2J\nnext'""")
    until(told.read_text)
    mosaic.ask("t", "SH curl -s https://denied.invalid")
    for _ in range(5):
        mosaic.post("t", "hello")
    until(lambda: told.read_text().count("\n") == 2)
    assert list(map(json.loads, told.read_text().splitlines())) == [
        ["t: --help $(touch x) [2J next"],
        ["t was denied denied.invalid. To allow it: mosaic allow t denied.invalid (and 5 more: see `mosaic inbox`)"],
    ]


def test_a_notify_command_that_is_missing_is_only_logged(mosaic):
    mosaic.configure(notify=["/nonesuch"])
    mosaic("start", "t", "-m", "hello", "--no-wait")
    until(lambda: "notify command /nonesuch failed" in (mosaic.root / "supervisor.log").read_text())
    assert mosaic("send", "t", "hello")["ok"]


def test_reload_ends_no_turn_applies_to_later_runs_and_keeps_the_old_config_if_the_new_is_broken(mosaic):
    mosaic("start", "t")
    mosaic.occupy("t")
    mosaic.configure(sandbox={"env": {"NEW": "yes"}})
    mosaic("reload")
    mosaic.configure(maxRunning="many")
    mosaic.refusal("reload", code="invalid-config")
    assert mosaic("start", "later", "-m", "SH echo $NEW")["text"] == "yes\n"
    assert (mosaic.thread("t")["state"], mosaic.kinds("t")) == ("busy", ["compactions", "spawn"])


def test_after_a_reboot_the_threads_that_were_cut_off_are_told_to_go_on(mosaic):
    for name in ("cut", "idle", "stopped"):
        mosaic("start", name)
    mosaic("start", "pm", "--role", "pm")
    mosaic.tool("pm", "launch", name="coder", role="coder", message="SLEEP 600")
    mosaic.occupy("cut")
    mosaic.occupy("pm")
    mosaic.occupy("stopped")
    kill(mosaic.supervisor())
    mosaic("stop", "stopped")
    assert [thread["name"] for thread in mosaic("resume", "--interrupted")] == ["cut", "pm", "coder"]
    assert mosaic("resume", "--interrupted") == []
    told = until(lambda: mosaic.log("cut")[3:])[0]["text"]
    assert ("Check what is already done" in told, "SLEEP 600" in told) == (True, True)
    assert "cut off" in until(lambda: mosaic.heard("pm")[1:])[0]["text"]
