"""Moves the source's real branch to a commit that `combining` has made in the mirror."""

import os
from contextlib import suppress
from pathlib import Path

from launcher.contract.refusal import Code, Refusal
from launcher.workspaces import following, lfs
from launcher.workspaces.checkout import Checkout
from launcher.workspaces.clone import began_on, without_credentials
from launcher.workspaces.git import GitFailed, is_local
from launcher.workspaces.mirror import LANDED, Mirror
from launcher.workspaces.objects import list_refs
from launcher.workspaces.obstacles import InTheWay as InTheWay
from launcher.workspaces.obstacles import check_no_lock, folder_on


class BranchMoved(Exception):
    """The branch is no longer where it was when the commit was made."""

    def __init__(self, branch: str) -> None:
        super().__init__(f"{branch} has moved in the meantime.")


async def usual_branch(mirror: Mirror) -> str | None:
    """The branch that the thread was cloned from. None if it began at a tag or at a commit."""
    return await began_on(mirror.git)


async def advance(mirror: Mirror, branch: str, base: str | None, commit: str) -> None:
    """Move the branch from exactly `base` to `commit`, or raise `BranchMoved`, `InTheWay` or a `Refusal`."""
    if base and not await mirror.git.is_ancestor(base, commit):
        raise Refusal(Code.BRANCH_DIVERGED, f"{commit} would drop commits of {branch}. Land the thread again.")
    if is_local(mirror.source):
        await _advance_here(mirror, branch, base, commit)
    else:
        await _push(mirror, branch, base, commit)


async def files_in_the_way(mirror: Mirror, branch: str, base: str | None, commit: str) -> list[str]:
    """Paths in the person's folder that would stop `advance` now. Any other obstacle is left for that to meet."""
    if not is_local(mirror.source):
        return []
    try:
        if folder := await folder_on(await Checkout.read(mirror.git.at(Path(mirror.source))), branch):
            await following.check(folder, mirror, base, commit)
    except InTheWay as obstacle:
        return obstacle.files
    return []


async def note_landed(mirror: Mirror, branch: str, tip: str, commit: str) -> None:
    """Tell a mirror, without a fetch, that its thread's `tip` is on the branch as `commit`."""
    await mirror.git("update-ref", LANDED, tip)
    if not await mirror.held_by(branch, [commit]):
        await mirror.git("update-ref", f"refs/heads/{branch}", commit)


async def has_arrived(mirror: Mirror, branch: str, base: str | None, commit: str) -> bool:
    """Whether the branch holds the commit, after an `advance` that did not return. Also tidies up after that one."""
    ref = f"refs/heads/{branch}"
    if is_local(mirror.source):
        source = await Checkout.read(mirror.git.at(Path(mirror.source)))
        async with following.one_at_a_time(source):
            _unlock_ref(source, ref, commit)
            await following.settle(source)
        if (tip := (await list_refs(source.git, ref)).get(ref)) in (commit, base):
            return tip == commit
    await mirror.refresh()
    tip = (await list_refs(mirror.git, ref)).get(ref)
    return bool(tip and await mirror.git.is_ancestor(commit, tip))


async def _new_pointers(mirror: Mirror, base: str | None, commit: str) -> set[lfs.Pointer]:
    return await lfs.pointers_in(mirror.git, commit, "--not", *filter(None, [base]))


async def _push(mirror: Mirror, branch: str, base: str | None, commit: str) -> None:
    git, url, ref = mirror.git, mirror.source, f"refs/heads/{branch}"
    pointers = await _new_pointers(mirror, base, commit)
    if held := [pointer.oid for pointer in pointers if pointer.within(git.folder / "lfs").exists()]:
        await lfs.transfer(git, url, "push", "--object-id", "origin", *held)
    try:
        # The commit descends from `base`, so the lease forces nothing. It stops a push to a branch that was rewound.
        await git.reach(url, "push", "--quiet", f"--force-with-lease={ref}:{base or ''}", "--", url, f"{commit}:{ref}")
    except GitFailed as failure:
        lines = (await git.reach(url, "ls-remote", "--", url, ref)).splitlines()
        tip = next((line.split("\t")[0] for line in lines if line.endswith(f"\t{ref}")), None)
        if tip == base:
            problem = f"{without_credentials(url)} did not take the push to {branch}. {failure}"
            raise Refusal(Code.GIT_FAILED, f"{problem} If it takes only pull requests, use `mosaic pr`.") from None
        if not await has_arrived(mirror, branch, base, commit):  # Only the remote's answer may have been lost.
            raise BranchMoved(branch) from None


async def _advance_here(mirror: Mirror, branch: str, base: str | None, commit: str) -> None:
    source, ref = await Checkout.read(mirror.git.at(Path(mirror.source))), f"refs/heads/{branch}"

    async def check_ref() -> None:
        if (await list_refs(source.git, ref)).get(ref) != base:
            raise BranchMoved(branch)
        check_no_lock(source.common_dir / f"{ref}.lock")

    async def move_ref() -> None:
        try:
            await (folder or source).git("update-ref", "-m", "mosaic land", ref, commit, base or "")
        except GitFailed as failure:
            await check_ref()
            if ".lock': File exists" in failure.message:
                raise InTheWay(f"Another git command is at work in {mirror.source}. {failure}") from None
            raise

    async with following.one_at_a_time(source):
        await following.settle(source)
        await check_ref()
        if commit == base:
            return
        if folder := await folder_on(source, branch):
            await following.check(folder, mirror, base, commit)
        await lfs.copy(await _new_pointers(mirror, base, commit), [mirror.git.folder / "lfs"], source.lfs_store)
        await mirror.give(source.git, commit)
        if folder:
            await following.follow(folder, mirror, branch, base, commit, move_ref)
        else:
            await move_ref()


def _unlock_ref(source: Checkout, ref: str, commit: str) -> None:
    """git removes its locks unless it is killed outright. A lock that names our commit can only be ours."""
    lock = source.common_dir / f"{ref}.lock"
    with suppress(FileNotFoundError, NotADirectoryError):
        if lock.read_bytes().strip() != commit.encode():
            return
        for git_dir in source.git_dirs():  # git locks HEAD too, if that is on the branch.
            with suppress(FileNotFoundError):
                is_on_branch = os.fsdecode((git_dir / "HEAD").read_bytes()) == f"ref: {ref}\n"
                if is_on_branch and not (git_dir / "HEAD.lock").stat().st_size:
                    (git_dir / "HEAD.lock").unlink()
        lock.unlink()
