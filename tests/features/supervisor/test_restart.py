"""`mosaic restart`, upgrades under a running supervisor, and `resumeInterrupted`."""

import json
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from fixtures.model_replies import Say, shell
from launcher import __version__
from launcher.client import Refusal
from launcher.engine.scheduler.continuation import MOST_RESUMES
from tests.support.checkout import CHECKOUT
from tests.support.gates import in_background, output_of
from tests.support.installs import INSTALLER, UV
from tests.support.instance import KEY, kill, until
from tests.support.landings import author, landing_in, subjects
from tests.support.terminal import Terminal

RELEASE = "0453440"
UNTIL_RELEASED = "touch held; while [ ! -e released ]; do sleep 0.05; done; echo ran >> steps"


def held(mosaic, thread):
    """Returns the thread's workspace once its turn has reached `UNTIL_RELEASED`."""
    workspace = Path(mosaic.thread(thread)["workspace"])
    until((workspace / "held").exists)
    return workspace


def line_with(stream, text):
    return next(line for line in stream if text in line)


@contextmanager
def watching(mosaic, thread):
    """The texts of the messages that a watcher is shown during the block."""
    rows = []

    def watch():
        with suppress(Refusal):
            client.watch(lambda method, row: method == "row" and rows.append(row["text"]), thread, history=20)

    with mosaic.client() as client:
        (watcher := threading.Thread(target=watch)).start()
        try:
            yield rows
        finally:
            client.abandon()
            watcher.join()


def test_a_turn_is_parked_at_its_next_model_request_and_goes_on_with_the_old_supervisors_key(mosaic, harness, model):
    model.script(shell(UNTIL_RELEASED), Say("Finished."))
    mosaic("start", "t")
    del mosaic.environment["ANTHROPIC_API_KEY"]
    with in_background(mosaic, "send", "t", "Do the one thing") as sender:
        workspace = held(mosaic, "t")
        with in_background(mosaic, "restart", "--json") as restart:
            line_with(restart.stderr, "waits for the turn of t")
            (workspace / "released").touch()
            assert json.loads(output_of(restart))["cutOff"] == []
        assert sender.communicate()[0] == "Finished.\n"
    assert (mosaic.outcomes("t"), (workspace / "steps").read_text()) == (["parked", "answered"], "ran\n")
    assert mosaic.events("t", "exit")[0]["reason"] == "restart"
    _, last = model.requests
    assert (last.text.count("Do the one thing"), "echo ran >> steps" in last.text) == (1, True)
    assert KEY in str(last.headers)


def test_a_restart_waits_for_the_stub_can_be_called_off_and_keeps_all_that_waits(mosaic, repo, tmp_path):
    mosaic.configure(projects={"default": {"check": "test -e work", "land": {"review": "human"}}})
    with in_background(mosaic, "serve") as server:
        line_with(server.stderr, "Serving")
        mosaic("start", "t")
        mosaic("start", "author", "--repo", repo, "-m", "SH touch work; git add work; git commit -qm Work")
        asked = mosaic("start", "asker", "-m", 'TOOL ask {"question": "May I?"}', "--no-wait")["message"]
        first = mosaic.post("t", f"SH {UNTIL_RELEASED}")
        workspace = held(mosaic, "t")
        with (
            watching(mosaic, "t") as rows,
            in_background(mosaic, "land", "author") as land,
            in_background(mosaic, "wait", asked) as waiter,
            in_background(mosaic, "log", "t", "-f") as log,
            Terminal(mosaic, "attach", "t") as chat,
            Terminal(mosaic, "top") as top,
        ):
            chat.sees("touch held")
            top.sees("May I?")
            until(lambda: len(mosaic("needs")) == 2)
            with in_background(mosaic, "restart") as restart:
                line_with(restart.stderr, "waits for the turn of t")
                held_back = mosaic.post("author", "hello")
                assert mosaic.thread("author")["why"] == "it waits for the supervisor's restart"
                restart.send_signal(signal.SIGINT)
                output_of(restart, status=130)
            assert mosaic("wait", held_back)["ok"]

            with in_background(mosaic, "restart", "--json") as restart:
                line_with(restart.stderr, "waits for the turn of t")
                second = mosaic.post("t", "SH echo after-$((6 * 7))")
                (workspace / "released").touch()
                done = json.loads(output_of(restart))
            versions = {"previous": __version__, "version": __version__}
            assert done == {"restarted": True, "pid": server.pid, "cutOff": [], **versions}
            assert (mosaic("wait", first)["ok"], mosaic("wait", second)["ok"]) == (True, True)
            assert [event["reason"] for event in mosaic.events("t", "exit")] == ["shutdown"]
            assert len(mosaic.events("t", "spawn")) == 2
            line_with(log.stdout, "after-42")
            chat.sees("after-42")
            until(lambda: "after-42\n" in rows)
            assert rows == [row["text"] for row in mosaic("log", "t")]
            mosaic("start", "newcomer")
            top.sees("newcomer")
            mosaic("answer", "asker", "You may")
            assert "You may" in output_of(waiter)
            mosaic("approve", "author")
            assert "has landed" in output_of(land)
        mosaic("shutdown")
        assert server.wait() == 0


def test_two_restarts_do_not_wait_for_each_other(mosaic):
    mosaic("start", "t", "-m", f"SH {UNTIL_RELEASED}", "--no-wait")
    workspace = held(mosaic, "t")
    with in_background(mosaic, "restart") as one, in_background(mosaic, "restart") as other:
        assert all("waits for the turn of t. " in each.stderr.readline() for each in (one, other))
        (workspace / "released").touch()
        assert all("has taken over" in output_of(each) for each in (one, other))
    assert mosaic.outcomes("t") == ["answered"]


def test_now_cuts_turns_off_and_they_are_resumed_only_so_often(mosaic):
    mosaic.configure(resumeInterrupted=True, harnesses={"command": {"command": ["sleep", "600"]}})
    assert mosaic("restart")["restarted"] is False
    mosaic("start", "t", "--harness", "command", "-m", "Bring it down", "--no-wait")
    mosaic.reaches("t", "busy")
    assert mosaic("restart", "--now")["cutOff"] == ["t"]
    for _ in range(MOST_RESUMES):
        assert mosaic("needs") == []
        mosaic.reaches("t", "busy")
        kill(mosaic.supervisor())
    (need,) = mosaic("needs")
    assert (need["kind"], need["command"]) == ("cut-off", "mosaic resume t --failed")
    assert (mosaic.outcomes("t"), mosaic.thread("t")["state"]) == (["cut-off"] * (MOST_RESUMES + 1), "asleep")
    mosaic("resume", "--interrupted")
    assert mosaic("needs") == []


def test_what_a_model_request_and_a_sandbox_import_is_loaded_ahead(model):
    script = f"""
import sys, trio, launcher.supervisor.main
from launcher.config.load import load_settings
from launcher.gateway.egress.outbound import http_client
from launcher.gateway.models.prices import cost_of
from launcher.gateway.models.usage import Tokens
from launcher.supervisor.preload import preload
from sandbox.seccomp import compiled_filter
from types import SimpleNamespace

async def main():
    preload()
    loaded = set(sys.modules)
    await http_client({{}}).post("{model.url}/v1/messages", json={{"model": "m", "messages": []}})
    provider = load_settings("/nonexistent/config.json", {{}}).config.providers["anthropic"]
    asked = SimpleNamespace(id="claude-sonnet-4-5", provider=provider, provider_name="anthropic")
    assert cost_of(Tokens(input=1, cache_read=1), asked) and compiled_filter()
    print([name for name in sys.modules.keys() - loaded if name.partition(".")[0] not in sys.stdlib_module_names])

trio.run(main)
"""
    assert subprocess.check_output([sys.executable, "-Pc", script], text=True) == "[]\n"


class Tool:
    """Mosaic as `uv tool install` leaves it, without bytecode."""

    def __init__(self, folder):
        self.folder = folder
        self.program = folder / "bin/mosaic"
        self.environment = INSTALLER | {"UV_TOOL_DIR": str(folder / "tools"), "UV_TOOL_BIN_DIR": str(folder / "bin")}

    def install(self, source):
        """It asks the index only if uv's cache lacks something."""
        command = [
            UV,
            "tool",
            "install",
            "-q",
            "--force",
            "--reinstall-package=mosaic-launcher",
            "--python",
            sys.executable,
            source,
        ]
        if subprocess.run([*command, "--offline"], env=self.environment, capture_output=True).returncode:
            subprocess.run(command, env=self.environment, check=True)

    def file(self, name):
        return next(self.folder.glob("tools/*/lib/python*/site-packages")) / name


def test_an_upgrade_from_the_last_release_with_busy_threads_and_then_another(mosaic, tmp_path, repo):
    archive = subprocess.run(["git", "-C", CHECKOUT, "archive", RELEASE], capture_output=True)
    if archive.returncode:
        pytest.skip(f"This clone lacks the commit {RELEASE}. `make history` fetches it.")
    (old := tmp_path / "old").mkdir()
    subprocess.run(["tar", "-xC", old], input=archive.stdout, check=True)
    tool = Tool(tmp_path)
    tool.install(old)
    mosaic.program = tool.program
    mosaic.run("start", "t", "--repo", repo)
    workspace = Path(mosaic("ls")[0]["workspace"])
    mosaic.configure(projects={"default": {"check": "true", "land": {"protect": ["guarded"]}}})
    (repo / "mine").write_text("mine")
    for name, state in (("guarded", "needs-approval"), ("mine", "blocked")):
        author(mosaic, repo, name)
        mosaic("land", name, "--no-wait")
        landing_in(mosaic, name, state)
    with in_background(mosaic, "send", "t", f"SH {UNTIL_RELEASED}; echo done") as sender:
        until((workspace / "held").exists)
        queued = mosaic.post("t", "SH cat steps")
        tool.install(CHECKOUT)
        both = f"This command is version {__version__}, but the supervisor is version 0.2.0."
        assert f"{both} `mosaic restart`" in mosaic.run("ls", "--json").stderr
        assert (
            "`mosaic restart`"
            in mosaic.run("task", "add", "A", "A task of the old kind", status=1).stderr.splitlines()[-1]
        )
        with in_background(mosaic, "doctor", "--json") as doctor:
            assert json.loads(doctor.communicate()[0])["checks"][0]["detail"] == both
        with in_background(mosaic, "restart", "--json") as restart:
            line_with(restart.stderr, "waits for t")
            (workspace / "released").touch()
            done = json.loads(restart.communicate()[0])
        assert (done["previous"], done["version"], done["cutOff"]) == ("0.2.0", __version__, [])
        assert output_of(sender) == "done\n"
    assert (mosaic("wait", queued)["text"], mosaic.run("ls").stderr) == ("ran\n", "")
    (repo / "mine").unlink()
    landing_in(mosaic, "mine", "landed")
    mosaic("approve", "guarded")
    landing_in(mosaic, "guarded", "landed")
    assert subjects(repo) == ["Write guarded", "Write mine", "Write README.md"]

    # While an installer works, the whole environment is gone, with the path that the supervisor was started by.
    mosaic.ask("t", "hello")
    spawns = len(mosaic.events("t", "spawn"))
    shutil.rmtree(tmp_path / "tools")
    with mosaic.client() as client:
        assert client.ask("t", 'TOOL ask {"nonsense": 1}')["text"] == "invalid-request"
        client.start("new", repo=str(repo))
        assert client.ask("new", "SH echo new > file")["ok"]
        assert "+new" in str(client.diff("new"))
    tool.install(CHECKOUT)
    assert "was installed again" in mosaic.run("ls").stderr

    # A version that cannot start leaves the old one serving.
    migration = tool.file("launcher/records/migrations/999.sql")
    migration.write_text("DELETE FROM messages; NONSENSE;")
    assert "goes on as it was" in mosaic.refusal("restart", "--now", code="storage-failed")
    migration.unlink()
    mosaic.config_file.write_text(json.dumps(mosaic.config | {"maxRunning": "many"}))
    assert "maxRunning" in mosaic.refusal("restart", code="invalid-config")
    mosaic.configure()
    assert (mosaic("wait", queued)["text"], len(mosaic.events("t", "spawn"))) == ("ran\n", spawns)

    version = tool.file("launcher/__init__.py")
    version.unlink()  # It is a hard link into uv's cache.
    version.write_text('__version__ = "9.0.0"\n')
    assert mosaic("restart")["version"] == "9.0.0"
    assert (mosaic.ask("t", "SH cat steps"), mosaic.run("ls").stderr) == ("ran\n", "")
