"""Whatever the person does at any point of a move, their files, their index and their branch end up in agreement."""

import os
import shutil
import signal
import sys
from dataclasses import replace

import pytest
import trio

from launcher.git.land.move_branch import BranchMoved
from tests.support.instance import commit, git
from tests.unit.git.land.threads import program, status

KILLED = """
import os, sys, trio
from pathlib import Path
from launcher.git.land.move_branch import Mirror, Move
from launcher.git.git import Git

mirror, source, base, commit, event, sign = sys.argv[1:]
sys.addaudithook(lambda name, details: name == event and sign in str(details) and os.kill(os.getpid(), 9))
trio.run(Move(Mirror(Git(Path(mirror), dict(os.environ)), source), "main", base, commit, 1).make)
"""
KILLS = [
    ("subprocess.Popen", "read-tree", False),
    ("os.remove", "source/ci/run", False),
    ("os.rename", "source/z", False),
    ("os.rename", "source/.git/index", False),
    ("subprocess.Popen", "mosaic land", False),
    ("os.remove", "mosaic-landing/plan", True),
    ("os.remove", "source/.git/index.lock", True),
]
LANDED = {"a": "new\n", "b": "old\n", "z": "new\n"}


@pytest.fixture
async def combined(thread):
    git(thread.clone, "rm", "-qr", "ci")
    for name in ("a", "z"):
        commit(thread.clone, name, "new\n")
    return await thread.combine()


async def kill_a_move(thread, source, combined, event, sign):
    argv = [sys.executable, "-c", KILLED, thread.folder.mirror, source, combined.base, combined.commit, event, sign]
    killed = await trio.run_process(argv, env=thread.mirror.git.environment, check=False)
    assert killed.returncode == -signal.SIGKILL


def files_in(folder):
    return {name: (folder / name).read_text() for name in git(folder, "ls-files").split() if name != "mine"}


def leftovers(source):
    return [*source.glob(".git/*.lock"), *source.glob(".git/mosaic*"), *source.glob(".git/objects/pack/*.keep")]


def meanwhile(thread, tmp_path, command, before="true", after="true"):
    """Has the person run these just before and just after Mosaic's first git command with those words."""
    (tmp_path / "bin").mkdir()
    real, once = shutil.which("git"), tmp_path / "once"
    person = (
        f'env -i PATH={os.environ["PATH"]} sh -c "cd {tmp_path}/source && %s" >&2 </dev/null || touch {once}/failed'
    )
    program(
        tmp_path / "bin/git",
        f"""case "$*" in *"{command}"*) mkdir {once} 2>/dev/null || exec {real} "$@";; *) exec {real} "$@";; esac
{person % before}
{real} "$@"; status=$?
{person % after}
exit $status""",
    )
    environment = thread.mirror.git.environment | {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    thread.mirror.git = replace(thread.mirror.git, environment=environment)
    return lambda: once.exists() and not (once / "failed").exists()


@pytest.mark.parametrize(("event", "sign", "arrives"), KILLS)
async def test_a_kill_between_any_steps_leaves_a_move_made_or_not_begun(source, thread, combined, event, sign, arrives):
    await kill_a_move(thread, source, combined, event, sign)
    (source / "b").write_text("edited since\n")
    assert await thread.move(combined).was_made() == arrives
    assert leftovers(source) == [] and status(source) == ["M", "b"]
    if not arrives:
        await thread.advance(combined)
    assert files_in(source) == LANDED | {"b": "edited since\n"} and status(source) == ["M", "b"]
    assert sorted(os.listdir(source)) == [".git", "a", "b", "z"]


@pytest.mark.parametrize("options", [[], ["--all"], ["--amend"]])
@pytest.mark.parametrize(("event", "sign", "arrives"), KILLS)
async def test_a_commit_after_a_kill_never_undoes_the_landing(source, thread, combined, event, sign, arrives, options):
    await kill_a_move(thread, source, combined, event, sign)
    (source / ".git/index.lock").unlink()  # As git advises.
    (source / "mine").write_text("mine\n")
    git(source, "add", "mine")
    git(source, "commit", "-qm", "Mine", *options)
    assert await thread.move(combined).was_made() == arrives
    assert leftovers(source) == [] and status(source) == []
    if not arrives:
        await thread.land()
    assert files_in(source) == LANDED and status(source) == [] and (source / "mine").exists()


async def test_a_switch_after_a_kill_does_not_carry_the_change_to_another_branch(source, thread, combined):
    await kill_a_move(thread, source, combined, "subprocess.Popen", "mosaic land")
    (source / ".git/index.lock").unlink()
    git(source, "switch", "-qc", "other")
    assert not await thread.move(combined).was_made()
    assert status(source) == [] and (source / "a").read_text() == "old\n"


@pytest.mark.parametrize("command", ["index-pack", "mosaic land"])
async def test_a_folder_that_is_switched_to_the_branch_during_the_move_follows(
    tmp_path, source, thread, combined, command
):
    git(source, "switch", "-qc", "other")
    commit(source, "theirs")
    has_run = meanwhile(thread, tmp_path, command, before="git switch -q main")
    await thread.advance(combined)
    assert has_run() and status(source) == [] and files_in(source) == LANDED


async def test_a_switch_that_ends_after_the_move_is_caught_up(source, thread, combined):
    git(source, "switch", "-qc", "other")
    await (move := thread.move(combined)).make()
    git(source, "symbolic-ref", "HEAD", "refs/heads/main")  # The last step of a switch that had read the old tip.
    assert status(source)
    await move.switches.catch_up()
    assert status(source) == [] and files_in(source) == LANDED


async def test_a_folder_that_is_switched_away_during_the_move_keeps_its_files(tmp_path, source, thread, combined):
    git(source, "branch", "other")
    has_run = meanwhile(thread, tmp_path, "mosaic land", before="git symbolic-ref HEAD refs/heads/other")
    await thread.advance(combined)
    assert has_run() and status(source) == [] and (source / "a").read_text() == "old\n"
    assert git(source, "rev-parse", "main") == combined.commit


async def test_an_edit_that_a_switch_carries_along_is_kept_and_can_be_merged(tmp_path, source, thread):
    lines = [f"{number}\n" for number in range(20)]
    commit(source, "long file", "".join(lines))
    await thread.sync()
    git(thread.clone, "merge", "-q", "origin/main")
    commit(thread.clone, "long file", "".join(["landed\n", *lines[1:]]))
    combined = await thread.combine()
    git(source, "switch", "-qc", "other")
    (source / "long file").write_text("".join([*lines, "mine\n"]))
    meanwhile(thread, tmp_path, "mosaic land", before="git switch -q main")
    await (move := thread.move(combined)).make()
    assert move.switches.behind.untouched() == ["long file"]
    await trio.run_process(move.switches.behind.command(), shell=True)
    assert (source / "long file").read_text() == "".join(["landed\n", *lines[1:], "mine\n"])
    assert move.switches.behind.untouched() == [] and git(source, "status", "--porcelain") == 'M "long file"'


async def test_a_branch_that_the_person_moves_at_the_last_moment_gets_its_files_back(
    tmp_path, source, thread, combined
):
    has_run = meanwhile(thread, tmp_path, "mosaic land", before="git update-ref refs/heads/main main^")
    with pytest.raises(BranchMoved):
        await thread.advance(combined)
    assert has_run() and (source / "a").read_text() == "old\n" and not (source / "z").exists()
    assert leftovers(source) == []


@pytest.mark.parametrize("is_checked_out", [True, False])
async def test_a_prune_that_began_before_the_move_takes_none_of_its_objects(
    tmp_path, source, thread, combined, is_checked_out
):
    git(source, "switch", "-q", *(["main"] if is_checked_out else ["--detach"]))
    has_run = meanwhile(thread, tmp_path, "index-pack", after="git gc -q --prune=now")
    await thread.advance(combined)
    assert has_run() and leftovers(source) == [] and git(source, "rev-parse", "main") == combined.commit
    git(source, "fsck", "--strict")
