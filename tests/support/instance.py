"""A throwaway Mosaic instance, used as a person would: through the installed command.

Calling the instance, `run`, `spawn` and `refusal` run that command. The methods that only set a scene or look
something up use the socket, because a process costs as much as fifty calls.
"""

import json
import os
import secrets
import select
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from adapters.adapter import merged
from fixtures import pinned
from launcher.client import Client, NotRunning
from launcher.contract.refusal import Refusal
from sandbox import syscalls

MOSAIC = str(Path(sys.executable).with_name("mosaic"))
KEY = "made-up-key-5f3a9c"
NEED_NO_SUPERVISOR = {"completion", "demo", "fleet", "help", "reload", "repair", "restart", "scan", "serve", "service"}
NEED_NO_SUPERVISOR |= {"shutdown", "--help", "--version"}
READ_AS_PYTHON_STARTS = ("PYTHON", "LC_", "LD_", "TZ")


def until(condition, seconds=30, pause=0.02):
    """The condition's first true value. For what no event announces."""
    deadline = (began := time.monotonic()) + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        # A condition that runs a command would otherwise keep a core from the work that it waits for.
        time.sleep(max(pause, min(3 * (time.monotonic() - began), 0.3)))
        began = time.monotonic()
    return value


def kill(pid, number=signal.SIGKILL):
    """Returns once the process is gone."""
    descriptor = syscalls.pidfd_open(pid)
    syscalls.pidfd_send_signal(descriptor, number)
    assert select.select([descriptor], [], [], 30)[0]
    os.close(descriptor)


def free_port():
    """Below the range from which the kernel picks, so that no other test's connection takes it meanwhile."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", 10_000 + secrets.randbelow(15_000))) as probe:
            return probe.getsockname()[1]


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def git(folder, *arguments):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.org")
    done = subprocess.run(["git", "-C", folder, *identity, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit(folder, name, text="text\n"):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text)
    git(folder, "add", "--", name)
    git(folder, "commit", "-qm", f"Write {name}")
    return git(folder, "rev-parse", "HEAD")


class Command(subprocess.Popen):
    """A test that fails or times out in its `with` block kills the command, which might otherwise wait for ever."""

    def __exit__(self, kind, error, traceback):
        if error:
            self.kill()
        super().__exit__(kind, error, traceback)


class Instance:
    def __init__(self, folder, fork=None):
        """With `fork` from forking.py, a command finds its supervisor started. Without, it starts one itself."""
        self.fork = fork
        self.folder = folder
        self.home = folder / "home"
        self.cwd = folder / "cwd"
        self.home.mkdir()
        self.cwd.mkdir()
        self.config_file = self.home / ".config/mosaic/config.json"
        self.config_file.parent.mkdir(parents=True)
        self.environment = {"PATH": "/usr/bin:/bin", "HOME": str(self.home), "LANG": "C.UTF-8"}
        self.program = MOSAIC
        self.prefix = []
        self.config = {}
        self.configure(dataRoot=str(self.home / "data"), defaults={"harness": "stub"})

    @property
    def root(self):
        return Path(self.config["dataRoot"])

    def configure(self, **keys):
        self.config = merged(self.config, keys)
        self.config_file.write_text(json.dumps(self.config))

    def use(self, harness, model, *, default=True):
        """Configure a pinned harness, with the scripted model behind every provider. Returns its name."""
        try:
            command = pinned.command(harness)
        except pinned.NotInstalled as reason:
            pytest.skip(str(reason))
        name = harness.partition("-")[0]
        self.environment |= {"ANTHROPIC_API_KEY": KEY, "OPENAI_API_KEY": KEY}
        self.configure(
            harnesses={name: {"command": command}},
            providers={
                "anthropic": {"baseUrl": model.url},
                "openai": {"baseUrl": f"{model.url}/v1"},
                "local": {"api": "openai-completions", "baseUrl": f"{model.url}/v1", "apiKeyEnv": "OPENAI_API_KEY"},
            },
            defaults={"harness": name} if default else {},
        )
        return name

    def is_served(self):
        with suppress(Refusal), self.client():
            return True
        return False

    def fork_supervisor(self):
        """Does nothing where a forked supervisor would differ from the one that the next command starts."""
        unusual = self.prefix or any(name.startswith(READ_AS_PYTHON_STARTS) for name in self.environment)
        if not self.fork or unusual or self.program != MOSAIC or self.is_served():
            return
        self.root.mkdir(0o700, parents=True, exist_ok=True)
        if self.fork(self.config_file, self.root, self.environment).get("warnings"):
            with self.client() as client:  # The command that starts a supervisor prints these.
                client.shutdown()

    def spawn(self, *words, **options):
        options = {"cwd": self.cwd, "env": self.environment, "stdin": subprocess.DEVNULL} | options
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return Command([*self.prefix, self.program, *map(str, words)], **(pipes | options))

    def run(self, *words, input="", status=0, **options):
        if words and words[0] not in NEED_NO_SUPERVISOR and "env" not in options:
            self.fork_supervisor()
        with self.spawn(*words, stdin=subprocess.PIPE, **options) as process:
            stdout, stderr = process.communicate(input)
        assert process.returncode == status, (stdout[-2000:], stderr)
        assert "Traceback" not in str(stderr) or words[0] == "exec"
        return subprocess.CompletedProcess(words, status, stdout, stderr)

    def __call__(self, command, *words, **options):
        return json.loads(self.run(command, "--json", *words, **options).stdout)

    def refusal(self, *words, code, status=1, **options):
        error = self(*words, status=status, **options)["error"]
        assert error["code"] == code, error
        return error["message"]

    def ask(self, thread, text):
        with self.served() as client:
            result = client.ask(thread, text)
        assert result["ok"], result
        return result["text"]

    def failure(self, thread, text):
        result = self("send", thread, text, status=1)
        assert result["ok"] is False, result
        return result["text"]

    def tool(self, thread, name, /, **arguments):
        """Has the stub call a tool. Returns its result, or its error code."""
        answer = self.ask(thread, f"TOOL {name} {json.dumps(arguments)}")
        return json.loads(answer) if answer[0] in "[{" else answer

    def call_inside(self, thread, method, /, **params):
        """The response to a request on the run's own socket."""
        script = (
            "import socket; s = socket.socket(socket.AF_UNIX); s.connect('\\0mosaic-tools');"
            "s.sendall(input().encode() + b'\\n'); print(s.makefile().read())"
        )
        request = json.dumps({"method": method, "params": params})
        return json.loads(self.run("exec", thread, "--", "python3", "-c", script, input=request).stdout)

    def log(self, thread):
        with self.served() as client:
            return list(client.log(thread))

    def heard(self, thread):
        """The RESULTs that were sent to a thread."""
        with self.client() as client:
            return [row for row in client.log(thread) if row["to"] == thread and row["class"] == "RESULT"]

    def post(self, thread, text):
        with self.served() as client:
            return client.send(thread, text)

    def occupy(self, thread):
        """Returns a message's id once the stub is in the middle of it, where it stays."""
        marker = Path(self.thread(thread)["workspace"]) / "occupied"
        message = self.post(thread, "SH touch occupied\nSLEEP 600")
        until(marker.exists)
        marker.unlink()
        return message

    def client(self):
        return Client(self.config_file, autostart=False)

    def served(self):
        """A client of the supervisor, which is started if none runs."""
        self.fork_supervisor()
        if not self.is_served():
            self.run("ls")
        return self.client()

    def thread(self, name):
        with self.client() as client:
            return client.thread(name)

    def reaches(self, name, state):
        return until(lambda: (thread := self.thread(name))["state"] == state and thread, seconds=60)

    def count(self, thread):
        count = self.thread(thread)["compactions"]
        return count["count"], count["reason"]

    def store(self, thread):
        with self.served() as client:
            return Path(next(session for session in client.sessions(thread) if session["default"])["store"])

    def kinds(self, thread):
        with self.served() as client:
            return [event["kind"] for event in client.events(thread)]

    def events(self, thread, kind):
        with self.served() as client:
            return [event for event in client.events(thread) if event["kind"] == kind]

    def outcomes(self, thread):
        with self.served() as client:
            return [turn["outcome"] for turn in client.turns(thread)]

    def processes(self, thread):
        runner = psutil.Process(self.thread(thread)["pid"])
        return [runner.parent(), runner, *runner.children(recursive=True)]

    def supervisor(self):
        with self.client() as client:
            return client.status()["pid"]

    def close(self):
        self.configure()
        with suppress(NotRunning), self.client() as client:
            client.shutdown()
        log = self.root / "supervisor.log"
        assert not log.exists() or "Traceback" not in log.read_text(), log.read_text()


def view_of(threads, name):
    return next(thread for thread in threads if thread["name"] == name)
