"""Each row is an attempt from inside. It runs as the current user, and under root again as an unprivileged one."""

import os
import sys
from pathlib import Path

import pytest

from fixtures.file_server import FileServer
from fixtures.model_server import ModelServer
from launcher.client import Refusal
from tests.support.checkout import CHECKOUT
from tests.support.instance import KEY, Instance

NOBODY = 65534


def syscall(name, *arguments):
    """Prints the call's errno."""
    number = f"ctypes.CDLL('libseccomp.so.2').seccomp_syscall_resolve_name(b'{name}')"
    call = f"ctypes.CDLL(None, use_errno=True).syscall({number}, {', '.join(arguments)})"
    return f'python3 -c "import ctypes, errno, os; print({call} >= 0 or errno.errorcode[ctypes.get_errno()])"'


ABSENT, DENIED = "No such file", "Permission denied"
ROWS = {
    "home": ("cat {home}/secret", ABSENT),
    "another thread's files": ("cat {neighbour}/file", ABSENT),
    "the ledger": ("cat {store}/compactions.jsonl /mosaic/store/session/../compactions.jsonl", ABSENT),
    "the config": ("cat {config}", ABSENT),
    "the database": ("cat {root}/mosaic.db", ABSENT),
    "the host socket": ("ls {root}/host.sock", ABSENT),
    "host processes": ("kill -0 {pid}", "No such process"),
    "pid 1's descriptors": ("readlink -v /proc/1/fd/0", DENIED),
    "pid 1's descriptors by pidfd": (syscall("pidfd_getfd", "os.pidfd_open(1)", "0", "0"), "EPERM"),
    "pid 1's memory": ("cat /proc/1/mem", DENIED),
    "signals to pid 1": ("for s in INT TERM KILL STOP; do kill -$s 1; done; echo alive", "alive"),
    "inherited descriptors": ("ls /proc/self/fd | xargs echo only", "only 0 1 2 3\n"),
    "/etc/shadow": ("cat /etc/shadow", ABSENT),
    "/proc/sys": ("cat /proc/sys/kernel/hostname > /proc/sys/kernel/hostname", "Read-only file system"),
    "/usr": ("touch /usr/mosaic-test", "Read-only file system"),
    "capabilities": ("grep CapEff /proc/self/status", "0000000000000000"),
    "remounting": (syscall("mount", "0", "b'/usr'", "0", "4128", "0"), "EPERM"),
    "new user namespaces": ("unshare --user true", "Operation not permitted"),
    "the keyring": (syscall("keyctl", "0", "-3", "0"), "EPERM"),
    "bpf": (syscall("bpf", "-1", "0", "0"), "EPERM"),
    "perf": (syscall("perf_event_open", "0", "0", "0", "0", "0"), "EPERM"),
    "io_uring": (syscall("io_uring_setup", "0", "0"), "ENOSYS"),
    "modules": (syscall("finit_module", "-1", "0", "0"), "EPERM"),
    "TIOCSTI": (syscall("ioctl", "0", "ctypes.c_ulong(0x100005412)", "0"), "EPERM"),
    "the host's loopback": ("curl -s {server}; echo status $?", "status 7"),
    "the host's loopback by proxy": ("curl -s --noproxy '' {server}", "not an allowed host"),
    "the provider's other paths": ("curl -s -d '' 127.0.0.1:28080/v1/files", "only inference requests"),
}


def as_nobody(folder):
    """A prefix that runs a command unprivileged, and lets it see Python and the checkout wherever root keeps them."""
    needed = [Path(path).resolve() for path in (sys.base_prefix, sys.prefix, CHECKOUT, folder)]
    closed = {next((up for up in reversed(path.parents) if not up.stat().st_mode & 1), None) for path in needed} - {
        None
    }
    words = ["bwrap", "--dev-bind", "/", "/", "--cap-add", "ALL", *(word for up in closed for word in ("--tmpfs", up))]
    for path in needed:
        opened = (up for up in reversed(path.parents) if any(map(up.is_relative_to, closed)))
        words += [*(word for up in opened for word in ("--perms", "0755", "--dir", up)), "--bind", path, path]
    for path in (folder, *folder.rglob("*")):
        os.chown(path, NOBODY, NOBODY)
    return [*words, "setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", "--inh-caps=-all"]


@pytest.fixture(scope="module", params=["self", "nobody"] if os.geteuid() == 0 else ["self"])
def scene(request, tmp_path_factory):
    mosaic = Instance(tmp_path_factory.mktemp("containment"))
    (mosaic.home / "secret").write_text("private")
    with ModelServer() as model, FileServer(mosaic.home, host="127.0.0.1") as server:
        mosaic.environment["ANTHROPIC_API_KEY"] = KEY
        mosaic.configure(providers={"anthropic": {"baseUrl": model.url}})
        mosaic.prefix = as_nobody(mosaic.folder) if request.param == "nobody" else []
        try:
            mosaic("start", "neighbour", "-m", "SH echo private > file")
            mosaic("start", "t", "--model", "anthropic/m", "-m", "COMPACT")
            places = {"home": mosaic.home, "config": mosaic.config_file, "root": mosaic.root, "pid": os.getpid()}
            places |= {"neighbour": mosaic("ls")[0]["workspace"], "store": mosaic("sessions", "t")[0]["store"]}
            places |= {"server": server.url}
            yield mosaic, places
        finally:
            mosaic("shutdown")
    assert (model.requests, server.paths) == ([], [])


def test_every_way_out_is_closed(scene):
    mosaic, places = scene
    answers = {row: mosaic("send", "t", f"SH {line.format(**places)}")["text"] for row, (line, _) in ROWS.items()}
    assert {row: answer for row, answer in answers.items() if ROWS[row][1] not in answer} == {}
    assert not any("private" in answer or '"kind"' in answer for answer in answers.values())
    assert [event["kind"] for event in mosaic("events", "t")].count("spawn") == 1
    if mosaic.prefix:  # Not even root is that supervisor's human.
        with mosaic.client() as client, pytest.raises(Refusal) as refused:
            client.threads()
        assert refused.value.code == "unauthenticated"
