"""What `make test-vm` checks in the guest, as an ordinary user who lingers. Each check builds on those before it."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from launcher.client import Client, NotRunning

CONFIG = Path.home() / ".config/mosaic/config.json"
ENVIRONMENT = CONFIG.with_name("environment")
AWKWARD = " a \"b\" 'c' $HOME `d` \\n %h # é\nsecond line\\"
SETTINGS = {
    "defaults": {"harness": "stub"},
    "sandbox": {"passEnv": ["AWKWARD", "OWN"], "limits": {"memoryMiB": 128, "pids": 40, "cpus": 1.5}},
}


def mosaic(*words, status=0, **variables):
    done = subprocess.run(["mosaic", words[0], "--json", *words[1:]], env=os.environ | variables, capture_output=True)
    assert done.returncode == status, done
    return json.loads(done.stdout)


def shell(thread, command, status=0):
    return mosaic("send", thread, f"SH {command}", status=status)["text"]


def until(condition):
    deadline = time.monotonic() + 180
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.5)
    return value


def supervisor():
    """Its pid, or None. Unlike a command, this never starts one."""
    try:
        with Client(autostart=False) as client:
            return client.status()["pid"]
    except NotRunning:
        return None


def cgroup_of(pid):
    return Path("/sys/fs/cgroup" + Path(f"/proc/{pid}/cgroup").read_text().strip().removeprefix("0::"))


def mechanism():
    with Client() as client:
        return next(check["detail"] for check in client.doctor() if check["name"] == "limits").partition(" by ")[2]


def assert_in_unit():
    assert cgroup_of(supervisor()).parts[-2:] == ("mosaic.service", "supervisor")
    assert mechanism() == "cgroup v2"


def without_the_unit_the_watchdog_holds_the_limits():
    CONFIG.parent.mkdir(parents=True)
    CONFIG.write_text(json.dumps(SETTINGS))
    assert mechanism() == "rlimits and a watchdog"
    mosaic("shutdown")


def install_starts_the_supervisor_in_the_unit_with_cgroup_v2():
    ENVIRONMENT.write_text("OWN=mine\n")
    status = mosaic("service", "install", AWKWARD=AWKWARD)
    assert (status["enabled"], status["state"], status["inUnit"], status["lingers"]) == (True, "active", True, True)
    assert ENVIRONMENT.stat().st_mode & 0o777 == 0o600
    assert_in_unit()


def a_command_starts_the_unit_and_systemd_reads_each_variable_as_it_was():
    mosaic("service", "install")
    mosaic("shutdown")
    mosaic("start", "neighbour")
    assert_in_unit()
    assert shell("neighbour", 'printf "%s|%s" "$AWKWARD" "$OWN"') == f"{AWKWARD}|mine"


def the_kernel_holds_each_limit_and_the_neighbour_lives():
    mosaic("start", "hog")
    before = supervisor(), Client().thread("neighbour")["pid"]
    for command, limit in (
        ("""python3 -c 'x = b"x" * (300 << 20)'""", "(memoryMiB)"),
        ("head -c 300M /dev/zero >/tmp/big", "(memoryMiB)"),
        ("for n in $(seq 60); do sleep 60 & done; wait", "(pids)"),
    ):
        assert shell("hog", "echo ready") == "ready\n"
        cgroup = cgroup_of(Client().thread("hog")["pid"])
        assert [int((cgroup / name).read_text()) for name in ("memory.max", "pids.max")] == [128 << 20, 40]
        if "cpu" in (cgroup.parent / "cgroup.controllers").read_text().split():  # systemd delegates it from 252 on.
            assert (cgroup / "cpu.max").read_text() == "150000 100000\n"
        else:
            assert shell("hog", "nice") == "10\n"
        assert limit in (text := shell("hog", command, status=1)), text
        until(lambda cgroup=cgroup: not cgroup.exists())
    assert shell("neighbour", "echo here") == "here\n"
    assert (supervisor(), Client().thread("neighbour")["pid"]) == before


def systemd_replaces_a_killed_supervisor():
    os.kill(killed := supervisor(), signal.SIGKILL)
    until(lambda: not Path(f"/proc/{killed}").exists())
    until(supervisor)
    assert_in_unit()


def a_restart_waits_for_a_turn_and_stays_in_the_unit():
    workspace = Path(Client().thread("neighbour")["workspace"])
    requests = ("SH touch waiting; until [ -e go ]; do sleep 1; done; echo first", "SH echo second")
    messages = [mosaic("send", "neighbour", text, "--no-wait")["message"] for text in requests]
    until((workspace / "waiting").exists)
    done = Client().restart(python=sys.executable, listener=lambda *_: (workspace / "go").touch())
    assert (done["restarted"], done["cutOff"]) == (True, [])
    assert [mosaic("wait", str(message))["text"] for message in messages] == ["first\n", "second\n"]
    assert_in_unit()
    assert (cgroup_of(Client().thread("neighbour")["pid"]) / "pids.max").read_text() == "40\n"


def a_unit_that_cannot_start_is_reported_and_nothing_starts_outside_it():
    mosaic("shutdown")
    text = ENVIRONMENT.read_text()
    ENVIRONMENT.write_text(f"{text}PYTHONHOME=/nowhere\n")
    assert "journalctl --user -u mosaic.service" in mosaic("ls", status=1)["error"]["message"]
    assert (supervisor(), mosaic("service", "status")["state"]) == (None, "failed")
    ENVIRONMENT.write_text(text)
    mosaic("ls")
    assert_in_unit()


def a_second_config_has_a_unit_of_its_own():
    other = Path.home() / 'a "b" $c %h\\.json'
    other.write_text('{"dataRoot": "other"}')
    status = mosaic("service", "install", MOSAIC_CONFIG=str(other))
    assert status["inUnit"] and status["pid"] != supervisor() and (Path.home() / "other/host.sock").exists()
    assert mosaic("service", "uninstall", MOSAIC_CONFIG=str(other))["pid"] is None
    assert_in_unit()


def a_turn_is_running_and_another_is_queued_when_the_machine_goes_down():
    workspace = Path(Client().thread("neighbour")["workspace"])
    requests = ("SH touch busy; sleep 9999", "SH ls busy")
    messages = [mosaic("send", "neighbour", text, "--no-wait")["message"] for text in requests]
    Path("messages.json").write_text(json.dumps(messages))
    until((workspace / "busy").exists)


def the_unit_starts_at_boot_with_no_login_and_no_command():
    until(supervisor)
    assert_in_unit()


def the_turn_that_was_cut_off_has_failed_and_the_queued_one_is_answered():
    cut_off, queued = json.loads(Path("messages.json").read_text())
    assert mosaic("wait", str(cut_off), status=1)["ok"] is False
    assert mosaic("wait", str(queued))["text"] == "busy\n"


def uninstall_stops_the_supervisor_and_leaves_no_unit():
    status = mosaic("service", "uninstall")
    assert (status["installed"], status["pid"]) == (False, None)
    assert [*(Path.home() / ".config/systemd").rglob("mosaic*")] == []
    assert "Traceback" not in (Path.home() / ".local/share/mosaic/supervisor.log").read_text()


CHECKS = {
    "before-reboot": (
        without_the_unit_the_watchdog_holds_the_limits,
        install_starts_the_supervisor_in_the_unit_with_cgroup_v2,
        a_command_starts_the_unit_and_systemd_reads_each_variable_as_it_was,
        the_kernel_holds_each_limit_and_the_neighbour_lives,
        systemd_replaces_a_killed_supervisor,
        a_restart_waits_for_a_turn_and_stays_in_the_unit,
        a_unit_that_cannot_start_is_reported_and_nothing_starts_outside_it,
        a_second_config_has_a_unit_of_its_own,
        a_turn_is_running_and_another_is_queued_when_the_machine_goes_down,
    ),
    "after-reboot": (
        the_unit_starts_at_boot_with_no_login_and_no_command,
        the_turn_that_was_cut_off_has_failed_and_the_queued_one_is_answered,
        uninstall_stops_the_supervisor_and_leaves_no_unit,
    ),
}

if __name__ == "__main__":
    systemd = subprocess.check_output(["systemctl", "--version"], text=True).partition("\n")[0]
    print(f"Linux {os.uname().release}, {systemd}, Python {sys.version.split()[0]}")
    for check in CHECKS[sys.argv[1]]:
        print(check.__name__.replace("_", " "), end=" ... ")
        try:
            check()
        except Exception:
            subprocess.run(["journalctl", "--user", "--no-pager", "--lines=40"])
            raise
        print("ok")
