"""`mosaic pr`, against a real Gitea."""

from tests.support.instance import git, until
from tests.support.trackers import merge_on_gitea


def project(mosaic, token, tracker, **settings):
    mosaic.environment["TRACKER_TOKEN"] = token
    mosaic.configure(projects={"default": {"tracker": {"tokenEnv": "TRACKER_TOKEN", **tracker}, **settings}})


def test_a_local_clone_of_a_private_repository_on_gitea(mosaic, gitea):
    gitea.post("/user/repos", json={"name": "r", "private": True, "auto_init": True}).raise_for_status()
    for title in ("Add login", "Unrelated"):
        gitea.post("/repos/olga/r/issues", json={"title": title}).raise_for_status()
    token, site = gitea.headers["authorization"].split()[1], str(gitea.base_url).removesuffix("/api/v1/")
    git(mosaic.home, "clone", "-q", f"{site.replace('://', f'://olga:{token}@')}/olga/r.git", "r")
    git(mosaic.home / "r", "remote", "set-url", "origin", f"{site}/olga/r.git")
    git(mosaic.home, "config", "--file", ".gitconfig", "credential.helper", "store")
    project(mosaic, token, {"kind": "gitea", "url": site, "repo": "olga/r"}, check="test -e mended")
    mosaic("task", "sync")
    work = "SH touch a && git add a && git commit -qm Login && printf '```\\nCloses #2, @olga\\n'"
    mosaic("start", "t", "--repo", mosaic.home / "r", "--task", "1", "-m", work)

    first = mosaic("pr", "t")
    assert (first["number"], first["created"], first["base"], first["checked"]) == (3, True, "main", False)
    made = gitea.get("/repos/olga/r/pulls/3").json()
    assert (made["title"], made["head"]["sha"]) == ("Add login", first["commit"])
    assert "````text\n```\nCloses #\u200b2, @\u200bolga\n````" in made["body"]
    assert "**failed**" in made["body"]
    assert not (mosaic.home / ".git-credentials").exists()

    gitea.patch("/repos/olga/r/pulls/3", json={"body": f"Mine\n\n{made['body']}"}).raise_for_status()
    mosaic.ask("t", "SH touch mended && git add mended && git commit -q --amend -m Login && echo 'Fixes #2'")
    second = mosaic("pr", "t")
    assert (second["number"], second["created"], second["checked"]) == (3, False, True)
    body = gitea.get("/repos/olga/r/pulls/3").json()["body"]
    assert (body[:4], "**passed**" in body, "**failed**" in body) == ("Mine", True, False)
    assert "untested: Code changed" in body.partition("### Evidence")[2]
    assert token not in mosaic.ask("t", "SH env; cat .git/config")

    merge_on_gitea(gitea, "/repos/olga/r/pulls/3", MergeMessageField=body)
    until(lambda: gitea.get("/repos/olga/r/issues/1").json()["state"] == "closed")
    assert gitea.get("/repos/olga/r/issues/2").json()["state"] == "open"
