"""Moves the source's real branch to a commit that `combining` has made in the mirror."""

import os
from contextlib import suppress
from functools import partial
from pathlib import Path

from launcher.contract.refusal import BranchDiverged, GitFailed
from launcher.git import lfs
from launcher.git.clone.create import without_credentials
from launcher.git.clone.source_checkout import Checkout
from launcher.git.git import Git, GitExited, is_local
from launcher.git.land import follow_branch
from launcher.git.land.obstacles import InTheWay as InTheWay
from launcher.git.land.obstacles import check_no_lock, folder_on
from launcher.git.land.switches import Switches
from launcher.git.mirror.mirror import LANDED, Mirror
from launcher.git.objects import giving, list_refs, release, set_refs

_LANDINGS = "refs/landings"
"""In the mirror: what the thread has landed, which `diff --landed` shows even after the branch was reset."""


class BranchMoved(Exception):
    """The branch is no longer where it was when the commit was made."""

    def __init__(self, branch: str) -> None:
        super().__init__(f"{branch} has moved in the meantime.")


class Move:
    """Of a branch, from exactly `base` to `commit`. `number` tells it from any other move to the same commit."""

    def __init__(self, mirror: Mirror, branch: str, base: str | None, commit: str, number: int) -> None:
        self._mirror = mirror
        self._branch, self._ref = branch, f"refs/heads/{branch}"
        self._base, self._commit = base, commit
        self._reason = f"mosaic land {number}"
        self.switches: Switches | None = None
        """Set once the branch of a repository on this machine has moved."""

    async def make(self) -> None:
        """Raises `BranchMoved`, `InTheWay` or a `Refusal`."""
        if self._base and not await self._mirror.git.is_ancestor(self._base, self._commit):
            problem = f"{self._commit} would drop commits of {self._branch}."
            raise BranchDiverged(f"{problem} Land the thread again.")
        await (self._make_here() if is_local(self._mirror.source) else self._push())

    async def was_made(self) -> bool:
        """For a `make` that did not return. Also tidies up after that one."""
        mirror = self._mirror
        if is_local(mirror.source):
            source = await Checkout.read(mirror.git.at(Path(mirror.source)))
            async with follow_branch.one_at_a_time(source):
                _unlock_ref(source, self._ref, self._commit)
                await follow_branch.settle(source)
                release(source, self._commit)
                tip = await self._tip_in(source.git)
                if tip == self._commit or (tip and await self._is_logged(source)):
                    await self._catch_up_after_a_kill(source)
                    return True
            if tip == self._base:
                return False
        await mirror.refresh()
        tip = await self._tip_in(mirror.git)
        return bool(tip and await mirror.git.is_ancestor(self._commit, tip))

    async def _tip_in(self, git: Git) -> str | None:
        return (await list_refs(git, self._ref)).get(self._ref)

    async def _is_logged(self, source: Checkout) -> bool:
        """The person may have amended the commit, or reset the branch. It has landed all the same."""
        entries = await source.git("reflog", "show", "--format=%H %gs", "--max-count=200", self._ref, "--")
        return f"{self._commit} {self._reason}" in entries.split("\n")

    async def _catch_up_after_a_kill(self, source: Checkout) -> None:
        self.switches = Switches(source, self._branch, self._base, self._commit)
        with suppress(InTheWay):
            if folder := await folder_on(source, self._branch):
                self.switches.suspect(folder.git_dir)
                await self.switches.catch_up()

    async def _new_pointers(self) -> set[lfs.Pointer]:
        return await lfs.pointers_in(self._mirror.git, self._commit, "--not", *filter(None, [self._base]))

    async def _push(self) -> None:
        git, url, ref = self._mirror.git, self._mirror.source, self._ref
        if held := [each.oid for each in await self._new_pointers() if each.within(git.folder / "lfs").exists()]:
            await lfs.transfer(git, url, "push", "--object-id", "origin", *held)
        # The commit descends from `base`, so the lease forces nothing. It stops a push to a branch that was rewound.
        lease = f"--force-with-lease={ref}:{self._base or ''}"
        try:
            await git.reach(url, "push", "--quiet", lease, "--", url, f"{self._commit}:{ref}")
        except GitExited as failure:
            lines = (await git.reach(url, "ls-remote", "--", url, ref)).splitlines()
            tip = next((line.split("\t")[0] for line in lines if line.endswith(f"\t{ref}")), None)
            if tip == self._base:
                problem = f"{without_credentials(url)} did not take the push to {self._branch}. {failure}"
                raise GitFailed(f"{problem} If it takes only pull requests, use `mosaic pr`.") from None
            if not await self.was_made():  # Only the remote's answer may have been lost.
                raise BranchMoved(self._branch) from None

    async def _make_here(self) -> None:
        mirror, base, commit = self._mirror, self._base, self._commit
        source = await Checkout.read(mirror.git.at(Path(mirror.source)))
        async with follow_branch.one_at_a_time(source):
            await follow_branch.settle(source)
            await self._check_ref(source)
            if commit == base:
                return
            switches = Switches(source, self._branch, base, commit)
            if folder := await folder_on(source, self._branch):
                await follow_branch.check(folder, mirror, base, commit)
            await lfs.copy(await self._new_pointers(), [mirror.git.folder / "lfs"], source.lfs_store)
            async with giving(mirror.git, source, commit, [base]):
                if folder:
                    await follow_branch.follow(
                        folder, mirror, self._branch, base, commit, partial(self._move_ref, folder)
                    )
                else:
                    await self._move_ref(source)
            self.switches = switches
            await switches.catch_up()

    async def _check_ref(self, source: Checkout) -> None:
        if await self._tip_in(source.git) != self._base:
            raise BranchMoved(self._branch)
        check_no_lock(source.common_dir / f"{self._ref}.lock")

    async def _move_ref(self, place: Checkout) -> None:
        try:
            await place.git("update-ref", "-m", self._reason, self._ref, self._commit, self._base or "")
        except GitExited as failure:
            await self._check_ref(place)
            if ".lock': File exists" in failure.message:
                raise InTheWay(f"Another git command is at work in {self._mirror.source}. {failure}") from None
            raise


async def files_in_the_way(mirror: Mirror, branch: str, base: str | None, commit: str) -> list[str]:
    """Paths in the person's folder that would stop `advance` now. Any other obstacle is left for that to meet."""
    if not is_local(mirror.source):
        return []
    try:
        if folder := await folder_on(await Checkout.read(mirror.git.at(Path(mirror.source))), branch):
            await follow_branch.check(folder, mirror, base, commit)
    except InTheWay as obstacle:
        return obstacle.files
    return []


async def note_landed(mirror: Mirror, branch: str, tip: str, commit: str) -> None:
    """Tell a mirror, without a fetch, that its thread's `tip` is on the branch as `commit`."""
    await set_refs(mirror.git, {LANDED: tip, f"{_LANDINGS}/{commit}": commit})
    if not await mirror.held_by(branch, [commit]):
        await mirror.git("update-ref", f"refs/heads/{branch}", commit)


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
