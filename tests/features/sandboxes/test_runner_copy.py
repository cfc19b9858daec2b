"""Sandboxes mount a copy of the runner, so what happens to the installed package does not reach them."""

import shutil

import _prctl
import prctl
import pytest

from tests.support.checkout import CHECKOUT
from tests.support.instance import kill, until

pytestmark = pytest.mark.autostart


@pytest.fixture
def package(mosaic, tmp_path):
    """An install without bytecode. The supervisor runs from it, and commands fall back to the checkout once it goes."""
    folder = tmp_path / "installed"
    for name in ("adapters", "launcher", "sandbox"):
        shutil.copytree(CHECKOUT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for module in (prctl, _prctl):
        shutil.copy(module.__file__, folder)
    mosaic.environment |= {"PYTHONPATH": str(folder), "PYTHONDONTWRITEBYTECODE": "1"}
    return folder


def change_the_stubs_echo(package, word):
    stub = package / "adapters/programs/stub_agent.py"
    stub.write_text((CHECKOUT / stub.relative_to(package)).read_text().replace("echo: ", f"{word}: "))


def copies(mosaic):
    return list((mosaic.root / "runners").iterdir())


def test_changing_or_deleting_the_package_reaches_neither_live_nor_new_sandboxes(mosaic, package, repo):
    mosaic.configure(harnesses={"greeter": {"adapter": "command", "command": ["echo", "hi"]}})
    change_the_stubs_echo(package, "first")
    assert mosaic("start", "live", "-m", "hello")["text"].startswith("first: ")
    digest = "SH cat $(find /mosaic/lib -type f | sort) | sha256sum"
    before = mosaic.ask("live", digest)

    change_the_stubs_echo(package, "second")
    assert mosaic.ask("live", digest) == before
    assert mosaic("start", "after-change", "-m", "hello")["text"].startswith("first: ")

    shutil.rmtree(package)
    assert mosaic.ask("live", digest) == before
    assert mosaic.tool("live", "get_task", ref="T-9") == "not-found"  # A late import in the stub.
    assert mosaic("start", "after-removal", "--repo", repo, "-m", "hello")["text"].startswith("first: ")
    mosaic.ask("after-removal", "SH echo new > file")
    assert "+new" in mosaic.run("diff", "after-removal").stdout
    assert mosaic("start", "other-adapter", "--harness", "greeter", "-m", "hello")["text"] == "hi\n"
    assert len(mosaic.events("live", "spawn")) == 1


def test_the_next_supervisor_copies_the_new_package_and_removes_the_old_copy(mosaic, package):
    mosaic("start", "t")
    (old,) = copies(mosaic)
    change_the_stubs_echo(package, "second")
    kill(mosaic.supervisor())
    assert mosaic.ask("t", "hello").startswith("second: ")
    until(lambda: not old.exists())
    assert len(copies(mosaic)) == 1


def test_the_runner_loads_no_slow_module_and_uses_bytecode_although_the_install_has_none(mosaic, package):
    mosaic("start", "t")
    python = mosaic.processes("t")[1].exe()
    load = "import sys; sys.path.append('/mosaic/lib'); import adapters.runner.main"
    said = mosaic.run("exec", "t", "--", python, "-vISc", load).stderr.splitlines()
    loaded = [line for line in said if line.startswith("# code object from") and "/mosaic/lib" in line]
    assert any("/main." in line for line in loaded)
    assert [line for line in loaded if not line.endswith(".pyc'")] == []
    assert list(package.rglob("*.pyc")) == []
    imported = {line.split("'")[1] for line in said if line.startswith("import '")}
    assert "os" in imported and not imported & {"dataclasses", "pathlib", "subprocess", "adapters.adapter"}


def test_an_intact_copy_is_used_again_and_a_damaged_one_is_replaced(mosaic):
    mosaic("start", "t")
    (copy,) = copies(mosaic)
    (bytecode,) = copy.glob("adapters/runner/__pycache__/main.*")
    written = bytecode.stat().st_mtime_ns
    mosaic("shutdown")
    assert mosaic.ask("t", "SH echo up") == "up\n"
    assert bytecode.stat().st_mtime_ns == written

    mosaic("shutdown")
    bytecode.write_bytes(bytecode.read_bytes()[:100])
    assert mosaic.ask("t", "SH echo up") == "up\n"
    assert copies(mosaic) == [copy]


def test_no_sandbox_can_write_the_copy(mosaic):
    said = mosaic("start", "t", "-m", "SH touch /mosaic/lib/new /mosaic/lib/adapters/runner/main.py")["text"]
    assert said.count("Read-only file system") == 2
    mosaic.refusal("start", "u", "--workspace", copies(mosaic)[0], code="unsafe-mount")
