"""`mosaic service`, with a scripted systemctl. `make test-vm` runs it with the real one."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from fixtures import systemctl
from launcher.cli.service_text import own_variables_in, unit_text, variables_in, with_variables

pytestmark = pytest.mark.autostart

AWKWARD = "a \"b\" 'c' $HOME `d` \\\nPATH=second line"


@pytest.fixture(autouse=True)
def _scripted_systemctl(mosaic, tmp_path):
    program = tmp_path / "bin/systemctl"
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -P "{systemctl.__file__}" "$@"\n')
    program.chmod(0o755)
    mosaic.environment["PATH"] = f"{program.parent}:/usr/bin:/bin"


def test_once_it_is_installed_commands_start_the_supervisor_through_the_unit(mosaic):
    mosaic.configure(sandbox={"passEnv": ["AWKWARD", "OWN"]}, harnesses={"claude": {"tokenEnv": "TOKEN"}}, maxRuning=1)
    variables = mosaic.config_file.with_name("environment")
    variables.write_text("# Mine\nOWN=mine\n")
    shell = mosaic.environment | {"AWKWARD": AWKWARD, "TOKEN": "t", "no_proxy": "here", "OWN": "x", "UNNAMED": "x"}
    mosaic("ls")
    outside = mosaic.supervisor()

    status = mosaic("service", "install", env=shell)
    assert (status["unit"], status["enabled"], status["pid"]) == ("mosaic.service", True, outside)
    assert status["variables"] == ["AWKWARD", "OWN", "PATH", "TOKEN", "no_proxy"]
    for note in ("outside the unit", "Not set in this shell: ANTHROPIC_API_KEY", "override this shell's OWN"):
        assert note in " ".join(status["notes"])
    assert variables.stat().st_mode & 0o777 == 0o600 and variables.read_text().endswith("# Mine\nOWN=mine\n")
    assert mosaic("service", "install")["variables"] == status["variables"]

    mosaic("shutdown")
    assert "Did you mean maxRunning" in mosaic.run("start", "t").stderr
    mosaic("restart")
    assert mosaic("service", "status")["inUnit"]
    assert mosaic.ask("t", 'SH printf "%s|%s" "$AWKWARD" "$OWN"') == f"{AWKWARD}|mine"
    mosaic.configure(sandbox={"readOnly": [str(variables)]})
    mosaic("reload")
    assert "private to Mosaic" in mosaic.refusal("start", "nosy", code="unsafe-mount")

    removed = mosaic("service", "uninstall")
    assert (removed["installed"], removed["pid"], variables.exists()) == (False, None, True)
    assert [*(mosaic.home / ".config/systemd").rglob("mosaic*")] == []


def test_each_failure_names_the_next_step_and_starts_nothing_outside_the_unit(mosaic):
    refuses, units = mosaic.home / "systemctl.refuses", mosaic.home / ".config/systemd"
    mosaic.config_file = mosaic.home / "second.json"
    mosaic.environment["MOSAIC_CONFIG"] = str(mosaic.config_file)
    mosaic.configure()
    for verb, advice in (("daemon-reload", "mosaic serve"), ("enable", "install again")):
        refuses.write_text(verb)
        assert advice in mosaic.refusal("service", "install", code="unavailable")
        assert [*units.rglob("*.service")] == []

    refuses.write_text("start")
    message = mosaic.refusal("service", "install", code="unavailable")
    assert "No medium found" in message and "mosaic service uninstall" in message
    status = mosaic("service", "status")
    assert status["installed"] and status["unit"] != "mosaic.service" and status["pid"] is None

    refuses.unlink()
    with open(status["environmentFile"], "a") as variables:
        variables.write("PYTHONHOME=/nowhere\n")
    assert f"journalctl --user -u {status['unit']}" in mosaic.refusal("ls", code="unavailable")
    mosaic.config_file.write_text('{"maxRunning": "many"}')
    assert "maxRunning" in mosaic.refusal("ls", code="invalid-config")

    refuses.write_text("disable")
    assert "removed all the same" in mosaic.run("service", "uninstall").stdout
    assert [*units.rglob("*.service")] == [] and not (mosaic.root / "host.sock").exists()


def test_installing_again_changes_only_the_variables_that_the_shell_has():
    own = "; it's mine\nLONG='one\nKEY=two'\nPATH=/mine"
    first = with_variables(own, {"KEY": AWKWARD, "OLD": "kept"})
    assert with_variables(first, {"KEY": AWKWARD, "OLD": "kept"}) == first
    second = with_variables(f"# Added above\n{first}", {"KEY": "new"})
    assert second.startswith('# Added above\nOLD="kept"\nKEY="new"\n#') and second.endswith(f"\n{own}")
    assert (variables_in(second), own_variables_in(second)) == ({"KEY", "LONG", "OLD", "PATH"}, {"LONG", "PATH"})


def test_the_unit_quotes_its_command(tmp_path):
    text = unit_text([sys.executable, '/a "b" $c 100%\\\n'], "environment")
    assert f'ExecStart=":{sys.executable}" "/a \\x22b\\x22 $c 100%%\\x5c\\x0a"\n' in text
    if analyze := shutil.which("systemd-analyze"):
        Path(unit := tmp_path / "mosaic.service").write_text(text)
        done = subprocess.run([analyze, "verify", unit], capture_output=True, text=True)
        assert done.returncode == 0 and unit.name not in done.stderr, done.stderr
