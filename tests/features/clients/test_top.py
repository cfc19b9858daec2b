"""`mosaic top` at 80x24, driven by Textual's pilot."""

from launcher.cli.terminal.top.dialogs import Diff
from tests.support.top import drive


def test_the_tree_the_pane_and_every_key(mosaic, repo):
    mosaic("start", "pm", "--role", "pm", "--repo", repo, "--effort", "high")
    mosaic("start", "other", "--harness", "stub")
    mosaic("task", "add", "T-1", "Title")
    mosaic.tool("pm", "launch", name="coder", role="coder", task="T-1", message=r"SH printf '[red]\033[2J' | tee new")

    async def steps(app, pilot, until, screen):
        await until("└ coder")
        assert screen().index("└ coder") < screen().index("other")
        for words in ("Launches allowed", "Compactions", "effort high", "q Quit"):
            await until(words)
        await pilot.press("down")
        await until("task T-1")
        await until(r"[red]\x1b[2J")
        await pilot.press("o")
        await until("T-1 Title")
        await pilot.press("escape", "d")
        await until(lambda: isinstance(app.screen, Diff))
        await until(r"+[red]\x1b[2J")
        mosaic.configure(projects={"default": {"check": "false"}})
        await pilot.press("escape", "k")
        await until(lambda: [event["ok"] for event in mosaic.events("coder", "check")] == [False])
        await pilot.press("e")
        await until(lambda: any("evidence is of commits" in each.message for each in app._notifications))
        await pilot.press("m", *"COMPACT", "enter")
        await until("compacted")
        await until(lambda: app.threads["coder"]["compactions"]["count"] == 1)
        await pilot.press("c", *"no", "enter", "c", *"yes", "enter")
        await until(lambda: len(mosaic("sessions", "coder")) == 2)
        await pilot.press("m", *"SLEEP 600", "enter")
        for key, state in (("", "busy"), ("i", "idle"), ("s", "stopped"), ("r", "idle")):
            await pilot.press(*key)
            await until(lambda: app.threads["coder"]["state"] == state)  # noqa: B023
        await until("memory ")
        await pilot.press("u", *"no", "enter", "u", *"yes", "enter")
        await until(lambda: [event["turn"] for event in mosaic.events("coder", "undo")] == [2])
        await pilot.press("l")
        await until("Launches REVOKED in default")
        (mosaic.store("other") / "compactions.jsonl").write_bytes(b"")
        mosaic("rm", "coder", "--force")
        mosaic.post("other", "hello")
        await until("unknown (not-collected)")
        await until(lambda: "└ coder" not in screen())
        mosaic.configure(projects={"default": {"check": "sleep 600"}})  # Quitting must not wait for this.
        await pilot.press("ctrl+home", "k")
        await until(lambda: list(mosaic.root.glob("scratch/check_*")))

    drive(mosaic, steps)


def test_two_hundred_threads(mosaic):
    mosaic.configure(maxRunning=1)
    mosaic("start", "thread-0")
    # While a person uses the only slot, the other threads are made without a sandbox each.
    with mosaic.spawn("exec", "thread-0", "--", "sh", "-c", "echo in; exec sleep 600") as shell:
        assert shell.stdout.readline() == "in\n"
        with mosaic.client() as client:
            for number in range(1, 200):
                client.start(f"thread-{number}")
            client.shutdown()
    mosaic("ls")

    async def steps(app, pilot, until, screen):
        await until("200 threads")
        await pilot.press("ctrl+end")
        await until("thread-199: coder")
        mosaic.post("thread-199", "SH echo from-the-last")
        await until("1 unread")
        await until(lambda: screen().count("from-the-last") == 4)  # The request, the call, its output and the answer.

    drive(mosaic, steps)
