"""The git under `mosaic land`: combining in the mirror, and moving the real branch."""

import shutil
from dataclasses import replace

import pytest
import trio

from launcher.contract.refusal import Refusal
from launcher.git.clone.create import began_on
from launcher.git.land.merge import Conflict, Wording, bring_over, find_target, matching
from launcher.git.land.move_branch import BranchMoved, InTheWay
from launcher.git.land.three_way import too_old_to_land
from launcher.git.mirror.mirror import LANDED, Exported
from tests.support.instance import commit, git
from tests.unit.git.land.threads import METHODS, WORDING, Thread, program, status


def everything_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("method", METHODS)
async def test_a_thread_lands_twice_without_syncing_and_counts_as_merged(source, thread, method):
    git(source, "config", "user.name", "Person")
    commit(thread.clone, "a", "one\n")
    commit(thread.clone, "new")
    commit(source, "b", "theirs\n")
    first = await thread.land(method)
    assert first.files == ["a", "new"]
    subjects = {"rebase": ["Write a", "Write new"], "squash": ["Write a"]}
    expected = subjects.get(method, ["Write a", "Write new", "Merge coder: The task"])
    assert [*first.commits.values()] == expected
    assert git(source, "log", "-1", "--format=%B").endswith("\n\nCloses #12")
    assert git(source, "log", "-1", "--format=%an %cn") == ("Person Person" if method == "merge" else "Test Person")

    commit(source, "new", "rewritten\n")
    tip = commit(thread.clone, "a", "two\n")
    assert (await thread.land(method)).files == ["a"]
    assert [(source / name).read_text() for name in ("a", "b", "new")] == ["two\n", "theirs\n", "rewritten\n"]
    assert status(source) == []

    commit(source, "a", "three\n")
    again = await thread.combine(method)
    assert (again.commit, again.commits, again.files) == (again.base, {}, [])
    git(thread.folder.mirror, "update-ref", LANDED, tip)
    assert await thread.mirror.is_merged(work := Exported(tip, tip, [], []))
    assert await thread.mirror.unpulled(work) == 0
    git(source, "reset", "-q", "--hard", first.base)
    await thread.mirror.refresh()
    assert not await thread.mirror.is_merged(work)


async def test_a_thread_that_began_from_a_landed_one_lands_only_its_own_commits(tmp_path, source, thread):
    for text in ("one\n", "two\n"):
        commit(thread.clone, "a", text)
    await thread.land("squash")
    child = await Thread(tmp_path / "child", source).begin(mirror=thread.folder.mirror)
    child.landed = thread.landed
    commit(child.clone, "a", "three\n")
    commit(child.clone, "own")
    assert [*(await child.combine()).commits.values()] == ["Write a", "Write own"]


async def test_a_rebase_goes_straight_on_where_it_can_and_drops_what_the_branch_has(source, thread):
    commit(thread.clone, "a", "one\n")
    tip = commit(thread.clone, "a", "two\n")
    assert (await thread.combine(wording=replace(WORDING, closing_line=None))).commit == tip
    assert next(iter((await thread.combine()).commits)) == git(thread.clone, "rev-parse", "HEAD^")
    commit(source, "b", "theirs\n")
    commit(source, "a", "one\n")
    for method in ("rebase", "squash"):
        combined = await thread.combine(method)
        assert len(combined.commits) == 1
        assert git(thread.folder.mirror, "show", f"{combined.commit}:a") == "two"


@pytest.mark.parametrize("method", METHODS)
async def test_a_conflict_is_named_until_its_author_has_resolved_it(source, thread, method):
    commit(thread.clone, "first")
    await thread.land(method)
    commit(thread.clone, "a", "mine\n")
    commit(source, "a", "theirs\n")
    commit(source, "first", "edited\n")
    with pytest.raises(Conflict, match="conflict with main in a") as conflict:
        await thread.combine(method)
    assert conflict.value.files == ["a"]
    git(thread.clone, "fetch", "-q", source, "main")
    git(thread.clone, "merge", "--no-commit", "-Xtheirs", "FETCH_HEAD")
    commit(thread.clone, "a", "both\n")
    commit(thread.clone, "later")
    commit(source, "b", "moved on\n")
    combined = await thread.land(method)
    assert combined.files == ["a", "later"]
    assert (source / "a").read_text() == "both\n"
    if method == "rebase":
        assert [*combined.commits.values()] == ["Write a", "Write later"]
        assert git(source, "rev-list", "--merges", "main") == ""


async def test_commits_that_cannot_land_are_refused(source, thread):
    start = git(thread.clone, "rev-parse", "HEAD")
    git(thread.clone, "init", "-q", "inner")
    commit(thread.clone / "inner", "file")
    git(thread.clone, "add", "inner")
    git(thread.clone, "commit", "-qm", "Add a repository")
    with pytest.raises(Conflict, match=r"submodules .* inner"):
        await thread.combine()
    shutil.copytree(thread.clone / "inner", source / "inner")
    await thread.land()

    listing = f"040000 tree {git(thread.clone, 'rev-parse', 'HEAD:ci')}\t.GIT\n".encode()
    tree = await thread.mirror.git("mktree", stdin=listing)
    bad = git(thread.folder.mirror, "commit-tree", "-m", "Bad", "-p", start, tree)
    with pytest.raises(Conflict, match=r"cannot check out these paths: \.GIT/run"):
        await thread.mirror.note_authorship(bad, None, is_new=True)
        await thread.combine(tip=bad)
    git(thread.clone, "checkout", "-q", "--orphan", "anew")
    commit(thread.clone, "other")
    with pytest.raises(Conflict, match="no history in common"):
        await thread.combine()
    assert "2.38" in too_old_to_land("git version 2.34.1")
    assert too_old_to_land("git version 2.38.0") is None


async def test_protected_paths_are_found_however_they_are_changed(thread):
    git(thread.clone, "mv", "ci/run", "moved")
    (thread.clone / "tools").symlink_to("elsewhere")
    git(thread.clone, "add", "tools")
    commit(thread.clone, "ci/deep/file")
    combined = await thread.combine()
    for glob, expected in {
        "ci": ["ci/deep/file", "ci/run"],
        "/ci/": ["ci/deep/file", "ci/run"],
        "ci/*": ["ci/deep/file", "ci/run"],
        "c?/deep": ["ci/deep/file"],
        "**/moved": ["moved", "tools"],
        "tools/check.sh": ["tools"],
        "c": [],
    }.items():
        assert await matching(thread.mirror, combined, [glob]) == expected, glob
    assert await matching(thread.mirror, combined, []) == []


async def test_the_usual_branch_is_the_one_that_the_thread_began_on(tmp_path, source, thread):
    git(source, "branch", "dev")
    git(source, "tag", "v1")
    on_dev = await Thread(tmp_path / "dev", source).begin(ref="dev")
    await on_dev.take_in()
    child = await Thread(tmp_path / "child", source).begin(mirror=on_dev.folder.mirror)
    tagged = await Thread(tmp_path / "tag", source).begin(ref="v1")
    git(source, "checkout", "-q", "--detach")
    detached = await Thread(tmp_path / "detached", source).begin()
    found = [await began_on(each.mirror.git) for each in (thread, on_dev, child, tagged, detached)]
    assert found == ["main", "dev", "dev", None, None]


async def test_the_persons_work_is_waited_for_and_never_overwritten(source, thread):
    commit(thread.clone, "a", "new\n")
    commit(thread.clone, "out/secret")
    git(thread.clone, "rm", "-qr", "ci")
    commit(thread.clone, "ci", "now a file\n")
    combined = await thread.combine()
    (source / ".git/info/exclude").write_text("out\n")

    for making, named in {
        "echo mine >a": ": a",
        "chmod +x a": ": a",
        "git update-index --assume-unchanged a; echo mine >a": ": a",
        "echo mine >a; git add a; echo old >a": ": a",
        "mkdir out; echo mine >out/secret": ": out/secret",
        "ln -s ci out": ": out",
        "echo mine >ci/notes": ": ci/notes",
        "touch .git/index.lock": "index.lock",
        "touch .git/refs/heads/main.lock": "main.lock",
        "git rev-parse HEAD >.git/MERGE_HEAD": "merge",
        "git bisect start HEAD HEAD~2": "bisect",
        "git -c sequence.editor='echo break >' rebase -i HEAD^": "rebase",
    }.items():
        shutil.copytree(source, kept := source.with_name("kept"))
        await trio.run_process(making, shell=True, cwd=source)
        before = everything_in(source)
        with pytest.raises(InTheWay, match=named):
            await thread.advance(combined)
        assert not await thread.move(combined).was_made()
        assert everything_in(source) == before, making
        shutil.rmtree(source)
        kept.rename(source)

    (source / "staged").write_text("mine\n")
    git(source, "add", "staged")
    (source / "b").write_text("mine\n")
    await thread.advance(combined)
    assert git(source, "diff-files", "--name-only") == "b"
    assert status(source) == ["M", "b", "A", "staged"]
    assert (source / "ci").read_text() == "now a file\n"
    with pytest.raises(BranchMoved):
        await thread.advance(combined)


async def test_no_hook_or_filter_runs(tmp_path, source, thread):
    commit(thread.clone, ".gitattributes", "*.x filter=own\nb filter=own\na filter=late\n")
    commit(thread.clone, "a", "new\n")
    program(spy := tmp_path / "spy", f"touch {tmp_path}/ran; cat")
    for hook in ("reference-transaction", "post-merge", "post-checkout", "post-index-change"):
        shutil.copy(spy, source / ".git/hooks" / hook)
    for key in ("filter.own.clean", "filter.own.smudge", "core.fsmonitor"):
        git(source, "config", key, spy)
    git(source, "config", "filter.own.required", "true")
    git(source, "config", "include.path", "../settings")
    commit(thread.clone, "settings", f'[filter "late"]\nclean = {spy}\n')
    (source / "b").touch()
    await thread.land()
    commit(thread.clone, "file.x")
    with pytest.raises(InTheWay, match=r"filter own.*file\.x.*another branch"):
        await thread.land()
    (source / ".git/HEAD").write_text("ref: refs/heads/other\n")
    await thread.land()
    assert not (tmp_path / "ran").exists()


async def test_a_sparse_linked_worktree_with_other_line_ends_follows(tmp_path, source, thread):
    git(source, "checkout", "-q", "--detach")
    git(source, "config", "core.autocrlf", "true")
    git(source, "worktree", "add", "-q", linked := tmp_path / "linked", "main")
    git(linked, "sparse-checkout", "set", "--sparse-index", "src")
    for name in ("a", "ci/run", "ci/added", "src/new"):
        commit(thread.clone, name, "new\n")
    await thread.land()
    assert [(linked / name).read_bytes() for name in ("a", "src/new")] == [b"new\r\n"] * 2
    assert not (linked / "ci").exists()
    assert status(linked) == status(source) == []


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
async def test_lfs_files_are_filled_in_or_pushed(tmp_path, source, thread):
    for folder in (source, thread.clone):
        git(folder, "lfs", "install", "--local")
    commit(thread.clone, ".gitattributes", "*.bin filter=lfs -text\n")
    for text in ("one\n", "two\n"):
        commit(thread.clone, "big.bin", text)
        shutil.copytree(thread.clone / ".git/lfs", thread.folder.mirror / "lfs", dirs_exist_ok=True)
        await thread.land()
        assert (source / "big.bin").read_text() == text
        assert status(source) == []
    commit(thread.clone, "big.bin", "three\n")
    (source / "big.bin").write_text("own\n")
    with pytest.raises(InTheWay, match=r"big\.bin"):
        await thread.land()

    git(tmp_path, "clone", "-q", "--bare", source, bare := tmp_path / "bare.git")
    git(thread.folder.mirror, "config", "remote.origin.url", f"file://{bare}")
    thread.mirror.source = f"file://{bare}"
    shutil.copytree(thread.clone / ".git/lfs", thread.folder.mirror / "lfs", dirs_exist_ok=True)
    await thread.land()
    assert [path.read_text() for path in bare.glob("lfs/objects/*/*/*")] == ["three\n"]


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
@pytest.mark.parametrize("method", METHODS)
async def test_a_change_is_stacked_on_anothers_and_both_land_from_its_mirror(tmp_path, source, thread, method):
    upper = await Thread(tmp_path / "upper", source).begin()
    for folder in (source, thread.clone):
        git(folder, "lfs", "install", "--local")
    commit(thread.clone, ".gitattributes", "*.bin filter=lfs -text\n")
    commit(thread.clone, "big.bin", "large\n")
    shutil.copytree(thread.clone / ".git/lfs", thread.folder.mirror / "lfs", dirs_exist_ok=True)
    commit(upper.clone, "a", "upper\n")
    below, target = await thread.combine(method), await find_target(upper.mirror, "main")
    await bring_over(thread.folder.mirror, upper.mirror, below.commit, target)
    shutil.rmtree(thread.folder.path)
    onto, wording = replace(target, base=below.commit), Wording("upper", None, "Closes #13")
    upper.landed = below.originals
    above = await upper.combine(method, wording, onto)
    assert above.files == ["a"]
    await upper.advance(replace(above, base=below.base))
    assert [(source / name).read_text() for name in ("big.bin", "a")] == ["large\n", "upper\n"]
    assert git(source, "log").count("Closes #") == 2 and status(source) == []


@pytest.mark.parametrize("method", METHODS)
async def test_the_first_commit_of_an_empty_repository_lands(tmp_path, method):
    git(tmp_path, "init", "-q", "-b", "main", source := tmp_path / "empty")
    thread = await Thread(tmp_path / "thread", source).begin()
    commit(thread.clone, "dir/a")
    assert (await thread.land(method)).base is None
    assert "Closes #12" in git(source, "log")
    assert (source / "dir/a").exists()
    assert status(source) == []


@pytest.mark.parametrize("scheme", ["", "file://"])
async def test_a_bare_source_moves_only_from_the_commit_that_was_built_on(tmp_path, source, scheme):
    git(tmp_path, "clone", "-q", "--bare", source, bare := tmp_path / "bare.git")
    thread = await Thread(tmp_path / "thread", f"{scheme}{bare}").begin()
    commit(thread.clone, "new")
    combined = await thread.combine()
    git(bare, "update-ref", "refs/heads/main", "main^")
    with pytest.raises(BranchMoved):
        await thread.advance(combined)
    git(bare, "update-ref", "refs/heads/main", combined.base)
    if scheme:
        program(bare / "hooks/pre-receive", "echo protected; exit 1")
        with pytest.raises(Refusal, match="protected"):
            await thread.advance(combined)
        (bare / "hooks/pre-receive").unlink()
    assert not await thread.move(combined).was_made()
    await thread.advance(combined)
    assert await thread.move(combined).was_made()
    assert git(bare, "rev-parse", "main") == combined.commit
    if scheme:
        commit(thread.clone, ".lfsconfig", "")
        with pytest.raises(Conflict, match="lfsconfig"):
            await thread.combine()
