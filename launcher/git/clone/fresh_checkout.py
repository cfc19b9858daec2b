"""Checks out one commit of a mirror in a new repository, which has all that a thread's clone would begin with."""

from collections.abc import AsyncIterator
from pathlib import Path

from launcher.contract.refusal import GitFailed, Refusal
from launcher.git import lfs
from launcher.git.clone.create import branch_of
from launcher.git.clone.populate import Circumstances, check_out, match_checkout, uses_lfs
from launcher.git.clone.repository import copy_repository
from launcher.git.clone.source_checkout import Checkout
from launcher.git.clone.submodules import add_submodules
from launcher.git.git import GitExited, is_local
from launcher.git.mirror.mirror import Mirror
from launcher.git.objects import fetch_missing_files, is_partial
from launcher.system.paths import ThreadFolder


async def check_out_afresh(
    mirror: Mirror, commit: str, folder: ThreadFolder, given: Circumstances
) -> AsyncIterator[str]:
    """Yields what the checkout lacks. It changes no ref of the mirror, so other jobs may go on there."""
    bare = await Checkout.read(mirror.git)
    has_source = is_local(mirror.source) and Path(mirror.source).is_dir()
    original = await Checkout.read(mirror.git.at(Path(mirror.source))) if has_source else bare
    if has_source and is_partial(mirror.git.folder):
        try:
            await fetch_missing_files(original.git, mirror.git, commit)
        except GitExited as failure:
            problem = f"A check needs all files, and the partial clone {mirror.source} could not fetch some. {failure}"
            raise GitFailed(f"{problem} Try again when its remote can be reached.") from None
    clone = await copy_repository(bare, folder, [commit])
    await check_out(original, clone, given, "--no-track", "-B", branch_of(given.thread), commit)
    if not is_local(mirror.source) and given.has_git_lfs and await uses_lfs(clone):
        try:  # The branch may have gained files since the thread was cloned.
            await lfs.transfer(mirror.git, mirror.source, "fetch", "origin", commit)
        except Refusal as failure:
            yield f"Not all Git LFS files could be fetched. {failure}"
    async for note in add_submodules(original, clone, given):
        yield note
    async for note in match_checkout(original, clone, given, [original.lfs_store, mirror.git.folder / "lfs"]):
        yield note
