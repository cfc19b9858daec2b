"""A repository on a real Gitea with a protected branch, the people around it, and a runner for its Actions."""

import itertools
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

import httpx

from tests.support.instance import git, until
from tests.support.suites import commit_files
from tests.support.trackers import merge_on_gitea

PASSWORD = "made-up-password-1"
WORKFLOW = """name: CI
on: [push, pull_request]
jobs:
  test:
    runs-on: any
    steps:
      - run: sh ci.sh
"""
_numbers = itertools.count(1)


class Team:
    """`owner` has the token that Mosaic gets. `writer` may write, and `stranger` may only read."""

    def __init__(self, gitea, folder, files, **protection):
        self.site = str(gitea.base_url).removesuffix("/api/v1/")
        self.token = gitea.headers["authorization"].split()[1]
        self.name = f"olga/app{next(_numbers)}"
        self.repo, self._elsewhere, self._gitea = folder / "app", folder / "writers-clone", gitea
        gitea.post("/user/repos", json={"name": self.name.partition("/")[2]}).raise_for_status()
        for person in ("writer", "stranger"):
            account = {"username": person, "email": f"{person}@example.org", "password": PASSWORD}
            gitea.post("/admin/users", json=account | {"must_change_password": False})
        self.owner("PUT", "/collaborators/writer", permission="write")
        self.label = self.owner("POST", "/labels", name="mosaic", color="#0000ff")["id"]
        git(folder, "init", "-qb", "main", self.repo)
        commit_files(self.repo, files)
        git(self.repo, "remote", "add", "origin", f"{self.site}/{self.name}.git")
        git(self.repo, "push", "-q", self._address("olga", self.token), "main")
        until(lambda: not self.owner("GET", "")["empty"])
        self.owner("POST", "/branch_protections", rule_name="main", **protection)
        git(folder, "clone", "-q", self._address("writer", PASSWORD), self._elsewhere)

    def settings(self, **land):
        tracker = {"kind": "gitea", "url": self.site, "repo": self.name, "tokenEnv": "FORGE_TOKEN", "label": "mosaic"}
        return {"repo": str(self.repo), "tracker": tracker | {"pollSeconds": 0.5}, "land": land}

    def request(self, person, method, path, **fields):
        """The admin's token acts for others, which spares hashing their passwords."""
        return self._gitea.request(method, f"/repos/{self.name}{path}", json=fields or None, headers={"sudo": person})

    def by(self, person, method, path, **fields):
        response = self.request(person, method, path, **fields)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def owner(self, method, path, **fields):
        return self.by("olga", method, path, **fields)

    def issue(self, title, body="", after=(), labelled=True, by="olga"):
        number = self.by(by, "POST", "/issues", title=title, body=body, labels=[self.label] * labelled)["number"]
        for earlier in after:
            owner, name = self.name.split("/")
            self.owner("POST", f"/issues/{number}/dependencies", owner=owner, repo=name, index=earlier)
        return number

    def pull(self, number):
        return self.owner("GET", f"/pulls/{number}")

    def pulls(self, state="all"):
        return self.owner("GET", f"/pulls?state={state}&limit=50")

    def comment(self, number, text, by="writer"):
        self.by(by, "POST", f"/issues/{number}/comments", body=text)

    def comments(self, number):
        return [each["body"] for each in self.owner("GET", f"/issues/{number}/comments")]

    def review(self, number, verdict, text="", *, on=(), by="writer"):
        comments = [{"path": path, "new_position": line, "body": words} for path, line, words in on]
        self.by(by, "POST", f"/pulls/{number}/reviews", event=verdict, body=text, comments=comments)

    def merge(self, number, method="squash", **fields):
        return merge_on_gitea(self._gitea, f"/repos/{self.name}/pulls/{number}", method, {"sudo": "writer"}, **fields)

    def push(self, branch, files):
        """A commit of the writer's, which it returns."""
        self.git("checkout", "-qB", "work", f"origin/{branch}")
        commit_files(self._elsewhere, files)
        git(self._elsewhere, "push", "-q", "origin", f"work:refs/heads/{branch}")
        return git(self._elsewhere, "rev-parse", "HEAD")

    def change_main(self, files):
        """By a pull request of the writer's."""
        self.git("push", "-q", "origin", f"origin/main:refs/heads/{(branch := f'change-{next(_numbers)}')}")
        self.push(branch, files)
        opened = until(
            lambda: (
                self.request("writer", "POST", "/pulls", head=branch, base="main", title="Mine").json().get("number")
            )
        )
        return self.merge(opened)

    def git(self, *words):
        """In the writer's clone, which is fetched first."""
        git(self._elsewhere, "fetch", "-q", "--prune")
        return git(self._elsewhere, *words)

    def files(self, branch="main"):
        return self.git("ls-tree", "-r", "--name-only", f"origin/{branch}").split()

    def _address(self, person, secret):
        return f"{self.site.replace('://', f'://{person}:{secret}@')}/{self.name}.git"

    @contextmanager
    def runner(self):
        """Speaks the protocol of Gitea's runners, and runs `sh ci.sh` for each job."""
        token, over = self.owner("POST", "/actions/runners/registration-token")["token"], threading.Event()
        with httpx.Client(base_url=f"{self.site}/api/actions/runner.v1.RunnerService", timeout=60) as service:
            me = service.post("/Register", json={"name": "runner", "token": token, "labels": ["any"]}).json()["runner"]
            service.headers.update({"x-runner-uuid": me["uuid"], "x-runner-token": me["token"]})

            def serve():
                while not over.is_set():
                    with suppress(httpx.TransportError):
                        if task := service.post("/FetchTask", json={}).json().get("task"):
                            self._run(service, task)
                        else:
                            over.wait(0.2)

            (thread := threading.Thread(target=serve)).start()
            try:
                yield
            finally:
                over.set()
                thread.join()

    def _run(self, service, task):
        archive = self.request("olga", "GET", f"/archive/{task['context']['sha']}.tar.gz").content
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run(["tar", "-xz", "--strip-components=1"], input=archive, cwd=folder, check=True)
            done = subprocess.run(
                "sh ci.sh 2>&1", shell=True, cwd=folder, capture_output=True, text=True, env={"PATH": "/usr/bin:/bin"}
            )
        ending = ["  ❌  Failure - Main sh ci.sh"] if done.returncode else []
        at = datetime.now(UTC).isoformat()
        rows = [{"time": at, "content": line} for line in [*done.stdout.splitlines(), *ending, "Cleaning up"]]
        service.post("/UpdateLog", json={"taskId": task["id"], "rows": rows, "noMore": True})
        result = "RESULT_FAILURE" if done.returncode else "RESULT_SUCCESS"
        service.post("/UpdateTask", json={"state": {"id": task["id"], "result": result, "stoppedAt": at}})
