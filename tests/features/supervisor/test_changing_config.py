"""The config is edited while the supervisor runs."""

from tests.support.gates import PATIENCE
from tests.support.instance import alive, until


def test_a_higher_max_running_starts_the_queued_threads(mosaic):
    mosaic.configure(maxRunning=1)
    mosaic("start", "holder")
    mosaic.occupy("holder")
    for name in "abc":
        assert mosaic("start", name)["state"] == "queued"
        mosaic.post(name, "SLEEP 600")
    mosaic.configure(maxRunning=3)
    mosaic("reload")
    until(lambda: [thread["state"] for thread in mosaic("ls")] == ["busy", "busy", "busy", "queued"], PATIENCE)


def test_a_harness_that_becomes_a_plain_command_has_no_exact_count(mosaic):
    mosaic.configure(harnesses={"mine": {"adapter": "stub"}})
    mosaic("start", "t", "--harness", "mine", "-m", "hello")
    assert mosaic.count("t") == (0, None)
    mosaic("stop", "t")
    mosaic.configure(harnesses={"mine": {"adapter": "command", "command": ["sh", "-c", "cat > /dev/null; echo plain"]}})
    mosaic("reload")
    assert mosaic.ask("t", "hello") == "plain\n"
    assert mosaic.count("t") == (None, "harness-unsupported")


def test_a_config_that_is_not_json_does_not_cut_off_a_running_supervisor(mosaic):
    for name in ("stopped", "up"):
        mosaic("start", name)
    processes = mosaic.processes("up")
    mosaic.config_file.write_text(mosaic.config_file.read_text()[:-1])
    assert mosaic("stop", "stopped")["state"] == "stopped"
    assert [thread["state"] for thread in mosaic("ls")] == ["stopped", "idle"]
    assert mosaic("shutdown") == {"stopped": True}
    assert not any(map(alive, processes))
    mosaic.refusal("ls", code="invalid-config")


def test_reload_says_once_what_is_wrong_with_the_config(mosaic):
    mosaic("ls")
    mosaic.configure(maxRunning="many")
    assert mosaic.run("reload", status=1).stderr.count("maxRunning is wrong") == 1
    mosaic.configure(maxRunning=2, maxRuning=3)
    assert mosaic.run("reload").stderr.count("maxRuning is unknown") == 1


def test_an_unknown_key_in_a_projects_sandbox_stops_that_projects_sandboxes(mosaic):
    mosaic.configure(projects={"app": {"sandbox": {"limits": {"diskMB": 10}}}})
    assert "sandbox.limits.diskMiB?" in mosaic.refusal("start", "t", "--project", "app", code="invalid-config")
    assert mosaic("start", "t", "-m", "SH echo on")["text"] == "on\n"
    assert [(need["kind"], need["project"]) for need in mosaic("needs")] == [("config", "app")]
    with mosaic.client() as client:
        assert [check["status"] for check in client.doctor() if "diskMB" in check["detail"]] == ["fail"]
