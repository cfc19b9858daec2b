import json

import pytest


def checks(mosaic, status=0):
    report = mosaic("doctor", status=status)
    assert report["ok"] is (status == 0)
    return {check["name"]: check for check in report["checks"]}


def test_each_failure_comes_with_its_fix(mosaic, tmp_path):
    (bwrap := tmp_path / "bin/bwrap").parent.mkdir()
    bwrap.write_text("#!/bin/sh\necho 'bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted' >&2\nexit 1\n")
    bwrap.chmod(0o755)
    mosaic.environment["PATH"] = str(bwrap.parent)
    mosaic.configure(defaults={"harness": "pi"}, sandbox={"limits": {"cgroups": False}})
    found = checks(mosaic, status=1)
    assert "apparmor_parser" in found["sandbox"]["fix"]
    assert "apt install git" in found["git"]["detail"]
    assert "npm install" in found["harness pi"]["detail"]
    assert "ANTHROPIC_API_KEY" in found["model anthropic/claude-sonnet-5"]["detail"]
    assert "watchdog" in found["limits"]["detail"]
    local = {"api": "openai-completions", "baseUrl": "http://127.0.0.1:9/v1", "models": {"small": {}}}
    mosaic.configure(providers={"local": local})
    found = checks(mosaic, status=1)
    assert found["config"]["status"] == "ok"
    assert '{"model": "local/small"}' in found["model anthropic/claude-sonnet-5"]["fix"]
    mosaic.config_file.write_text("{")
    assert "not valid JSON" in mosaic.run("doctor", status=1).stdout


@pytest.mark.parametrize(
    ("script", "status", "says"), [("echo 0.1.0", "warn", "untested"), ("exit 3", "fail", "does not run")]
)
def test_a_harness_is_really_run(mosaic, script, status, says):
    mosaic.configure(harnesses={"pi": {"command": ["sh", "-c", script]}})
    check = checks(mosaic, status=int(status == "fail"))["harness pi"]
    assert (check["status"], says in check["detail"]) == (status, True)


def test_the_lines_for_a_toolchain_make_it_usable_without_its_credentials(mosaic):
    for name in (".cargo/bin/cargo", ".cargo/credentials.toml", ".rustup/settings.toml", ".local/bin/uv"):
        (mosaic.home / name).parent.mkdir(parents=True, exist_ok=True)
        (mosaic.home / name).write_text('#!/bin/sh\nls "$RUSTUP_HOME" "$RUSTUP_HOME/../.cargo"\n')
        (mosaic.home / name).chmod(0o755)
    mosaic.environment["PATH"] += f":{mosaic.home}/.cargo/bin:{mosaic.home}/.local/bin"
    rust, uv = (
        json.loads("{" + checks(mosaic)[f"toolchain {name}"]["fix"].partition(": ")[2] + "}")
        for name in ("rustup", "uv")
    )
    mosaic.configure(sandbox=rust | {"readOnly": rust["readOnly"] + uv["readOnly"]})
    mosaic("reload")
    answer = mosaic("start", "t", "-m", "SH cargo; command -v uv")["text"]
    assert ("settings.toml" in answer, "credentials" in answer, ".local/bin/uv" in answer) == (True, False, True)
    assert not any(name.startswith("toolchain") for name in checks(mosaic))
