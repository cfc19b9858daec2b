import gc
import os
import signal
from collections import Counter
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, settings

from fixtures.model_server import ModelServer
from tests.support.forking import supervisor_forker
from tests.support.instance import Instance, commit, git
from tests.support.small_disk import small_disk
from tests.support.trackers import running_gitea

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A shell that starts the suite in the background leaves SIGINT ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

gc.set_threshold(100_000)  # Each worker imports every test, and would look for garbage all the while.

IN_CI = os.environ.get("CI") == "true"


@pytest.fixture(autouse=True, scope="session")
def _without_this_machines_settings(tmp_path_factory):
    """No key, proxy or git setting of whoever runs the tests reaches anything that they start."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if not name.startswith(("PYTEST_", "MUTANT_")):
                patch.delenv(name)
        patch.setenv("PATH", "/usr/bin:/bin")
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if IN_CI and report.skipped:
        report.outcome, report.longrepr = "failed", f"In CI a skip is a failure. {report.longrepr[2]}"
    if report.failed and (instance := getattr(item, "funcargs", {}).get("mosaic")):
        with suppress(OSError):
            report.sections.append(
                ("the end of supervisor.log", (instance.root / "supervisor.log").read_text()[-3000:])
            )
    return report


def pytest_terminal_summary(terminalreporter):
    """Names each missing tool once, however many tests it held back."""
    reasons = Counter(report.longrepr[2] for report in terminalreporter.stats.get("skipped", ()))
    if reasons:
        terminalreporter.section("what was skipped, and how to get it", yellow=True)
    for reason, count in reasons.most_common():
        terminalreporter.line(f"{count:4} skipped: {reason.removeprefix('Skipped: ')}")


@pytest.fixture(scope="session")
def fork(tmp_path_factory):
    with supervisor_forker(tmp_path_factory.mktemp("forker")) as start:
        yield start


@pytest.fixture
def mosaic(request, tmp_path, fork):
    instance = Instance(tmp_path, None if request.node.get_closest_marker("autostart") else fork)
    yield instance
    instance.close()


@pytest.fixture
def disk(mosaic):
    """Puts the instance's data root on a disk of 24 MiB."""
    with small_disk(mosaic) as small:
        yield small


@pytest.fixture
def model():
    with ModelServer() as server:
        yield server


@pytest.fixture
def harness(request, mosaic, model):
    """A real harness as the instance's default, for tests of Mosaic's own rules. tests/conformance/ runs them all."""
    return mosaic.use(getattr(request, "param", "claude"), model)  # Claude Code starts sooner than Pi.


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "app").mkdir()
    return tmp_path / "app"


@pytest.fixture
def repo(workspace):
    git(workspace, "init", "-qb", "main")
    commit(workspace, "README.md", "The app\n")
    return workspace


@pytest.fixture
def gitea():
    with running_gitea() as api:
        yield api
