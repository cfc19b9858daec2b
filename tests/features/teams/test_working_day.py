"""One day, end to end: real harnesses, git, pip and PostgreSQL. Only the model is scripted."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import threading

import httpx
import pytest

from fixtures import pinned
from fixtures.file_server import FileServer
from fixtures.model_replies import Call, Say, shell
from tests.support.instance import commit, free_port, git, until
from tests.support.packages import publish_wheel


@pytest.fixture
def postgres():
    """Its port, and the psql command that reaches it."""
    try:
        programs = pinned.postgres()
    except pinned.NotInstalled as reason:
        pytest.skip(str(reason))
    port = free_port()
    user = {"user": "nobody", "cwd": "/"} if os.geteuid() == 0 else {}  # It refuses to run as root.
    psql = f"{programs}/psql -h 127.0.0.1 -p {port} -U app -At"
    with tempfile.TemporaryDirectory() as data:
        if user:
            shutil.chown(data, "nobody")
        subprocess.run([programs / "initdb", "-N", "-U", "app", "-A", "trust", data], check=True, **user)
        options = ["-D", data, "-h", "127.0.0.1", "-p", str(port), "-k", data]
        with subprocess.Popen([programs / "postgres", *options], **user) as server:
            try:
                until(lambda: subprocess.run([*psql.split(), "-l"], capture_output=True).returncode == 0)
                yield port, psql
            finally:
                server.terminate()


def test_a_working_day(mosaic, model, repo, postgres, tmp_path):
    port, psql = postgres
    mosaic.use("claude", model, default=False)
    mosaic.use("pi-1.10.0", model)
    publish_wheel(tmp_path / "index")
    commit(repo, ".gitignore", "lib/\n")
    main_moved = threading.Event()

    def launch(name, role, **more):
        return Call("launch", {"name": name, "role": role, "message": f"You are [{name}]", **more})

    scripts = {
        "pm": [
            *(launch("one", "coder", harness="claude"), Say("Launched one.")),
            *(launch("two", "coder", **{"from": "one"}), Say("Launched two.")),
            *(launch("check", "tester"), Say("Launched the tester.")),
            Say("Pull two: it has both changes."),
        ],
        "one": [shell("echo one > one.txt && git add -A && git commit -qm One"), Say("Done.")],
        "two": [
            shell("cp one.txt two.txt && git add -A && git commit -qm Two"),
            Call("sync", {}),
            shell("git rebase origin/main; setsid python3 -m http.server -b 127.0.0.1 8000 >/dev/null 2>&1 &"),
            Say("Done."),
        ],
        "check": [
            Call("sync", {}),
            shell(
                "git checkout -q threads/two && echo FILES=$(ls *.txt) ANSWER=$(PYTHONPATH=lib python3 -c "
                f"'import tiny; print(tiny.ANSWER)') DB=$({psql} -d db_$MOSAIC_THREAD -c 'SELECT current_database()')"
            ),
            Say("Passed."),
        ],
    }

    def act(request):
        reply = scripts[re.search(r"class REQUEST:\n\nYou are \[(\w+)]", request.text)[1]].pop(0)
        if reply == Call("sync", {}) and not main_moved.is_set():
            commit(repo, "main.txt")
            main_moved.set()
        return reply

    model.otherwise = act
    with FileServer(tmp_path / "index") as index:
        install = f"pip3 install -q -t lib -i {index.url}/simple --trusted-host 127.0.0.2 tiny"
        project = {
            "repo": str(repo),
            "setup": f'{install} && {psql} -d postgres -c "CREATE DATABASE db_$MOSAIC_THREAD"',
            "sandbox": {"allowHosts": [index.address], "forward": [port]},
        }
        notify = ["sh", "-c", f'echo "$1" >> {tmp_path}/told', "notify"]
        mosaic.configure(projects={"app": project}, notify=notify)
        assert "CREATE DATABASE" in mosaic.run("start", "pm", "--role", "pm", "-m", "You are [pm]", cwd=repo).stderr
        until(lambda: mosaic.log("pm")[-1]["text"].startswith("Pull two"), seconds=100)

    assert any("FILES=main.txt one.txt two.txt ANSWER=42 DB=db_check" in each.latest for each in model.requests)
    with mosaic.spawn("port", "two", "8000:0", "--json") as server:
        url = f"http://127.0.0.1:{json.loads(server.stdout.readline())['port']}/two.txt"
        assert httpx.get(url, timeout=60).text == "one\n"
        server.terminate()
    until(lambda: (tmp_path / "told").exists() and re.search("Pull two|more: see", (tmp_path / "told").read_text()))
    assert mosaic("inbox")[-1]["text"] == "Pull two: it has both changes."
    mosaic("pull", "two")
    git(repo, "merge", "--ff-only", "mosaic/two")
    assert mosaic("rm", "--merged")["removed"] == ["one", "two"]
