"""Gives a project a tracker, which may be a real Gitea."""

import os
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from fixtures import pinned
from tests.support.instance import free_port, until

TOKEN = "made-up-token-77c1"


def track(mosaic, token, **tracker):
    mosaic.environment["TRACKER_TOKEN"] = token
    mosaic.configure(projects={"default": {"tracker": {"tokenEnv": "TRACKER_TOKEN", **tracker}}})


def merge_on_gitea(gitea, path, method="squash", headers=None, **fields):
    """Gitea refuses while it looks for conflicts, and may not finish that until the pull request is read."""

    def merge_commit():
        print(gitea.post(f"{path}/merge", json={"Do": method, **fields}, headers=headers).text)
        return gitea.get(path).json()["merge_commit_sha"]

    return until(merge_commit, pause=0.2)


@contextmanager
def running_gitea():
    """Yields an API client of its administrator."""
    try:
        program = pinned.from_conda_forge("gitea")
    except pinned.NotInstalled as reason:
        pytest.skip(str(reason))
    with tempfile.TemporaryDirectory() as home:
        port = free_port()
        Path(home, "app.ini").write_text(
            f"I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = {os.geteuid() == 0}\n"
            f"[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nDISABLE_SSH = true\nOFFLINE_MODE = true\n"
            "[database]\nDB_TYPE = sqlite3\nSQLITE_JOURNAL_MODE = MEMORY\nSQLITE_TIMEOUT = 30000\n"
            "[security]\nINSTALL_LOCK = true\n"
            "[cron.update_checker]\nENABLED = false\n[indexer]\nISSUE_INDEXER_TYPE = db\n[log]\nLEVEL = Error\n"
        )
        command = [program, "--work-path", home, "--config", f"{home}/app.ini"]
        environment = {"PATH": "/usr/bin:/bin", "HOME": home, "USER": "git"}
        subprocess.run([*command, "migrate"], env=environment, check=True, capture_output=True)
        # Gitea garbles the redirect for a renamed owner whose name is part of "/api/v1/repos", such as "o".
        user = ["--username", "olga", "--random-password", "--email", "o@example.org", "--must-change-password=false"]
        made = subprocess.check_output(
            [*command, "admin", "user", "create", *user, "--admin", "--access-token"], env=environment, text=True
        )
        token = next(line for line in made.splitlines() if "ccess token" in line).split()[-1]
        headers = {"authorization": f"token {token}"}
        api = httpx.Client(base_url=f"http://127.0.0.1:{port}/api/v1", headers=headers, timeout=60)

        def is_up():
            with suppress(httpx.TransportError):
                return api.get("/version").is_success

        with api, subprocess.Popen([*command, "web"], env=environment) as server:  # A test that fails shows its errors.
            try:
                until(is_up, seconds=60)
                yield api
            finally:
                server.kill()
