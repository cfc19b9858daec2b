"""Checkpoints, `undo`, `fork` and `diff --turn`."""

import sqlite3
from contextlib import closing
from pathlib import Path

from launcher.engine.clones.checkpoints import KEPT_TURNS
from tests.support.instance import commit, git
from tests.support.lfs import use_lfs
from tests.support.turns import ASK, asked

COMMIT = "git add -A && git commit -qm"
STATE = "git symbolic-ref HEAD; git log --format=%s; git status -s; find . -name .git -prune -o -print | sort; cat a b"


def state(mosaic, name="t"):
    return mosaic.run("exec", name, "--", "sh", "-c", f"{STATE}; true").stdout


def test_a_fork_has_the_attached_files_and_an_undo_takes_a_question_back(mosaic, repo):
    (notes := mosaic.home / "notes.txt").write_text("attached\n")
    mosaic("start", "t", "--repo", repo, "-m", "read this", "--file", notes)
    mosaic("fork", "t", "u")
    assert mosaic.ask("u", "SH cat /mosaic/files/*/notes.txt") == "attached\n"
    message = mosaic.post("t", ASK)
    asked(mosaic, "t")
    mosaic("undo", "t")
    assert (mosaic("wait", message, status=1)["outcome"], mosaic("needs")) == ("interrupted", [])
    assert not any("asks" in row["text"] for row in mosaic("inbox"))


def test_undo_and_fork_put_back_files_and_commits_and_an_undo_can_be_taken_back(mosaic, repo):
    commit(repo, ".gitignore", "cache\n")
    mosaic("start", "t", "--repo", repo)
    assert "no turn to undo" in mosaic.refusal("undo", "t", code="not-found")
    mosaic.ask("t", f"SH echo one > a; {COMMIT} One; echo loose > b; echo kept > cache\nCOMPACT")
    first = state(mosaic)
    mess = "git checkout -qb side; rm b .gitignore; echo two > a; mkdir -p b/c new/deep; touch b/c/d new/deep/e"
    mosaic.ask("t", f"SH {mess}; git commit -qam Two; ln -s /etc link; touch .git/index.lock\nCOMPACT")
    second, old_store = state(mosaic), mosaic.store("t")
    transcript = next(old_store.glob("session/*")).read_bytes()
    changed = mosaic("diff", "t", "--turn", 2)
    assert ([line[-3:] for line in changed["commits"]], "-one\n+two" in changed["diff"]) == (["Two"], True)
    assert "+loose" in mosaic.run("diff", "t", "--turn", 1).stdout

    undone = mosaic("undo", "t")
    assert (undone["turn"], state(mosaic), mosaic.count("t")) == (1, first, (1, None))
    assert next(old_store.glob("session/*")).read_bytes() == transcript
    assert "before its first turn" in mosaic.run("undo", "t").stdout
    assert "One" not in state(mosaic)
    mosaic("undo", "t", "--saved", undone["saved"])
    assert (state(mosaic), mosaic.count("t")) == (second, (2, None))

    mosaic.run("exec", "t", "--", "rm", "-r", ".git")
    assert mosaic.ask("t", "SH echo fine") == "fine\n"
    assert "could not be saved" in mosaic.refusal("undo", "t", "--to", 1, code="git-failed")
    (repo / "README.md").write_text("An edit of the person's, which a fork has nothing to do with\n")
    assert "Uncommitted" not in mosaic.run("fork", "t", "u", "--at", 1).stderr
    assert state(mosaic, "u") == first.replace("mosaic/t", "mosaic/u").replace("./cache\n", "")
    assert mosaic.count("u") == (1, None)
    mosaic.refusal("fork", "t", "u", "--at", 1, code="exists")
    mosaic.refusal("undo", "t", "--to", 9, code="not-found")


def test_a_handoffs_note_outlasts_an_undo_and_goes_with_a_fork(mosaic, repo):
    mosaic("start", "t", "--repo", repo)
    mosaic.ask("t", "hello")
    mosaic("clear", "t", "--handoff")
    note = "Your memory is about to be cleared"  # The stub echoes the request for a note.
    assert note in mosaic.ask("t", "hello")
    mosaic("undo", "t")
    mosaic("fork", "t", "u")
    assert [note in mosaic.ask(name, "hello") for name in ("t", "u", "u")] == [True, True, False]


def test_only_a_clone_has_checkpoints(mosaic, repo):
    mosaic("start", "shared", "--workspace", repo)
    mosaic("start", "plain")
    assert "your own folder" in mosaic.refusal("undo", "shared", code="invalid-request")
    assert "need a clone" in mosaic.refusal("fork", "plain", "other", code="invalid-request")


def test_a_turn_under_way_is_undone_with_its_lfs_files_and_a_rewritten_transcript_is_refused(mosaic, repo):
    use_lfs(repo)
    mosaic("start", "t", "--repo", repo)
    workspace = Path(mosaic.thread("t")["workspace"])
    mosaic.ask("t", "SH echo never committed > new.bin")
    mosaic.ask("t", "SH rm new.bin; echo changed > old.bin")
    mosaic.occupy("t")
    assert mosaic("undo", "t")["turn"] == 2
    mosaic("undo", "t")
    assert [(workspace / name).read_text() for name in ("old.bin", "new.bin")] == ["old content\n", "never committed\n"]
    assert mosaic.ask("t", "SH git status -s") == "?? new.bin\n"
    next(mosaic.store("t").glob("session/*")).write_text("{}\n")
    assert "was changed" in mosaic.refusal("undo", "t", code="not-found")


def test_an_unchanged_clone_is_not_read_again_and_old_checkpoints_go(mosaic, repo):
    mosaic("start", "t", "--repo", repo)
    mirror = Path(mosaic.thread("t")["workspace"]).with_name("mirror.git")
    with mosaic.client() as client:
        for text in ("SH echo 1 > a", "SH echo 2 > a", "hello"):
            client.wait(client.send("t", text))
        client.diff("t", turn=3)
        read_at = (mirror / "objects/pack").stat().st_mtime_ns
        for _ in range(KEPT_TURNS - 4):
            client.wait(client.send("t", "hello"))
        assert (mirror / "objects/pack").stat().st_mtime_ns == read_at
        for _ in range(2):
            client.wait(client.send("t", "hello"))
    mosaic.refusal("diff", "t", "--turn", 1, code="not-found")
    assert "+2" in mosaic("diff", "t", "--turn", 2)["diff"]
    assert len(git(mirror, "for-each-ref", "refs/mosaic/checkpoints").split("\n")) == 2

    # This is what a kill leaves just after an undo has been recorded.
    mosaic("shutdown")
    with closing(sqlite3.connect(mosaic.root / "mosaic.db")) as database, database:
        before, after = (row[0] for row in database.execute("SELECT snapshot FROM checkpoints WHERE turn = 2"))
        database.execute("INSERT INTO restorations SELECT id, ?, ?, NULL FROM threads", (after, before))
    mosaic("ls")
    assert (mirror.with_name("workspace") / "a").read_text() == "1\n"


def test_an_undo_gives_back_the_very_bytes_whatever_the_attributes_say(mosaic, repo):
    rules = ["*.dos eol=crlf", "*.txt text", "*.id ident", "*.wide working-tree-encoding=UTF-16"]
    commit(repo, ".gitattributes", "\n".join(rules))
    commit(repo, "tracked.dos", "one\n")
    written = {"unix.dos": b"a\n", "mixed.txt": b"a\r\nb\n", "own.id": b"$Id: mine $\n", "plain.wide": b"no BOM!"}
    mosaic("start", "t", "--repo", repo)
    workspace = Path(mosaic.thread("t")["workspace"])
    for name, content in written.items():
        (workspace / name).write_bytes(content)
    mosaic.ask("t", "SH git add mixed.txt own.id 2>&1 && git commit -qm Add")
    assert {"plain.wide", "unix.dos"} <= {*mosaic("diff", "t")["uncommitted"]}
    mosaic.ask("t", "SH echo changed | tee *.dos *.txt *.id && rm plain.wide")
    mosaic("undo", "t")
    expected = written | {"tracked.dos": b"one\r\n"}
    assert {name: (workspace / name).read_bytes() for name in expected} == expected


def test_a_folder_that_has_had_git_init_and_no_commit_is_undone_like_any_other(mosaic, repo):
    commit(repo, ".gitignore", "*.log\n")
    mosaic("start", "t", "--repo", repo, "-m", "SH git init -q old && echo first > old/a && touch old/build.log")
    before = mosaic.ask("t", "SH find . -name .git -prune -print -o -print | sort; cat old/a")
    mosaic.ask("t", "SH echo second > old/a; git init -q 'n w/inner'; git init -q 'n w'; touch 'n w/inner/b'")
    assert mosaic("diff", "t")["uncommitted"] == ["n w/inner/b", "old/a"]
    assert mosaic("undo", "t")["warnings"] == []
    assert mosaic.ask("t", "SH find . -name .git -prune -print -o -print | sort; cat old/a") == before


def test_an_undo_says_when_its_commits_have_landed(mosaic, repo):
    mosaic("start", "t", "--repo", repo, "-m", f"SH touch a; {COMMIT} Landed")
    mosaic("land", "t")
    mosaic.ask("t", f"SH touch b; {COMMIT} Later")
    assert mosaic("undo", "t")["warnings"] == []
    assert "have landed on main, and stay there. `mosaic revert t`" in mosaic.run("undo", "t").stderr


def test_a_fork_remembers_what_its_origin_did_and_not_what_was_undone_or_cleared(mosaic, repo):
    def remembered(name):
        with mosaic.client() as client:
            return [row["text"].split()[-1] for row in client.conversation(name)["remembered"] if row["replyTo"]]

    mosaic("start", "t", "--repo", repo, "-m", "SH echo cleared")
    mosaic("clear", "t")
    mosaic("fork", "t", "blank")
    for word in ("one", "undone"):
        mosaic.ask("t", f"SH echo {word}")
    mosaic("undo", "t")
    mosaic.ask("t", "SH echo two")
    mosaic("fork", "t", "u")
    mosaic.ask("t", "SH echo later")
    mosaic.ask("u", "SH echo three")
    mosaic("fork", "u", "v")
    assert (remembered("blank"), remembered("u")) == ([], ["one", "two"])
    assert "u is a fork of t after its turn 4" in mosaic.run("log", "u").stderr

    mosaic("rm", "u", "--force")
    assert (remembered("v"), mosaic.thread("v")["forkedFrom"]) == (
        ["one", "two", "three"],
        {"thread": "u", "turn": 1, "removed": True},
    )
    mosaic("rm", "t", "--force", "--purge")
    assert remembered("v") == ["three"]
