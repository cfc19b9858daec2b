"""What makes a large repository cheap costs no guarantee: shared history, a kept index, and a `sync` that skips."""

import subprocess
from pathlib import Path

from tests.support.instance import commit, git, until


def has(folder, name):
    return subprocess.run(["git", "-C", folder, "cat-file", "-e", name], capture_output=True).returncode == 0


def packs(folder):
    return {pack.stat().st_ino for pack in folder.rglob("*.pack")}


def test_threads_share_a_history_that_nobody_can_change_or_take_away(mosaic, repo):
    git(repo, "switch", "-qc", "mistake")
    secret = commit(repo, "secret")
    git(repo, "switch", "-q", "main")
    (repo / "README.md").write_text("Put aside\n")
    git(repo, "stash", "-q")
    mosaic("ls")
    with mosaic.client() as client:
        one, two = (Path(client.start(name, repo=str(repo))["workspace"]) for name in ("one", "two"))
        assert packs(one.parent) == packs(two.parent) and len(packs(one.parent)) == 2
        assert not packs(one) and not packs(one.parent) & packs(repo)
        assert has(one, secret) and not has(one, git(repo, "rev-parse", "stash"))
        assert client.disk_usage()["rest"]["sharedHistory"] > 0

        attempts = "chmod u+w $pack || ln $pack mine || echo junk >> $pack || rm -f $pack || echo refused"
        spoil = f"SH for pack in /history/pack/*.pack; do ({attempts}) 2>/dev/null; done; git gc -q; git ls-files"
        assert client.ask("one", spoil)["text"] == "refused\nrefused\nREADME.md\n"

        git(repo, "branch", "-qD", "mistake")
        commit(repo, "later")
        three = Path(client.start("three", repo=str(repo))["workspace"])
        assert not has(three, secret) and len(packs(three.parent) & packs(two.parent)) == 1

        git(repo, "reflog", "expire", "--expire=now", "--all")
        git(repo, "gc", "-q", "--prune=now")
        client.remove("one", force=True)
        assert client.ask("two", "SH git fsck --no-dangling && git show origin/mistake:secret")["text"] == "text\n"
        git(three, "fsck", "--no-dangling")

        for name in ("two", "three"):
            client.remove(name, force=True)
    assert not [*(mosaic.root / "histories").iterdir()]


def test_a_change_is_seen_whatever_the_agents_index_and_the_files_times_say(mosaic, repo):
    commit(repo, "folder/file", "1\n")
    workspace = Path(mosaic("start", "t", "--repo", repo)["workspace"])
    kept = workspace.with_name("mirror.git") / "export-index.zlib"
    with mosaic.client() as client:

        def changed_after(line):
            assert client.ask("t", f"SH {line}")["ok"]
            return client.diff("t", stat=True)["uncommitted"]

        def index_is_settled():
            before = kept.stat().st_mtime_ns
            client.diff("t", stat=True)
            return kept.stat().st_mtime_ns == before

        old_time = "touch -d 2020-01-01 README.md"
        assert changed_after(f"{old_time}; git update-index --assume-unchanged README.md") == []
        assert changed_after(f"echo The App > README.md; {old_time}") == ["README.md"]
        assert changed_after(f"echo The app > README.md; {old_time}") == []
        until(index_is_settled, pause=0.5)
        assert changed_after(f"echo The APP > README.md; {old_time}") == ["README.md"]

        assert changed_after("echo The app > README.md; rm -r folder; echo > folder") == ["folder", "folder/file"]
        assert changed_after("git add -A; git commit -qm Flatten; touch ':(odd) *'") == [":(odd) *"]
        # No checkpoint follows an `exec`, so these looks begin from an index of the commit before.
        line = """echo 1 | tee folder 'é "x"'; git add é*; git commit -am Fill; echo > folder"""
        mosaic.run("exec", "t", "--", "sh", "-c", line)
        assert [client.diff("t", stat=True)["uncommitted"] for _ in range(2)] == [[":(odd) *", "folder"]] * 2
        assert changed_after("git reset -q --hard HEAD~") == [":(odd) *"]
        kept.write_bytes(kept.read_bytes()[:20])
        assert len(changed_after("git reset -q --hard HEAD~; seq -f 'a-long-name-%g' 300 | xargs touch")) == 301


def test_sync_skips_only_what_has_not_changed(mosaic, repo):
    mosaic("ls")
    with mosaic.client() as client:
        clone, other = (Path(client.start(name, repo=str(repo))["workspace"]) for name in ("t", "other"))

        def is_synced():
            refs = client.sync("t")["refs"]
            wanted = {"origin/main": git(repo, "rev-parse", "main"), "threads/other": git(other, "rev-parse", "HEAD")}
            return refs == wanted == {name: git(clone, "rev-parse", f"{name}^{{commit}}") for name in refs}

        assert is_synced()
        for line in ("git commit --allow-empty -m One", "git commit --allow-empty -m Two; git gc", "git checkout @~"):
            assert client.ask("other", f"SH {line}")["ok"]
            assert is_synced()
        assert client.ask("t", "SH git branch -rD origin/main threads/other")["ok"]
        assert is_synced()
