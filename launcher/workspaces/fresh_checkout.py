"""Checks out one commit of a mirror in a new repository, which has all that a thread's clone would begin with."""

from collections.abc import AsyncIterator
from pathlib import Path

from launcher.contract.refusal import Refusal
from launcher.layout import ThreadFolder
from launcher.workspaces import lfs
from launcher.workspaces.checkout import Checkout
from launcher.workspaces.clone import branch_of
from launcher.workspaces.copying import copy_repository
from launcher.workspaces.furnishing import Circumstances, check_out, furnish, uses_lfs
from launcher.workspaces.git import is_local
from launcher.workspaces.mirror import Mirror
from launcher.workspaces.submodules import add_submodules


async def check_out_afresh(
    mirror: Mirror, commit: str, folder: ThreadFolder, given: Circumstances
) -> AsyncIterator[str]:
    """Yields what the checkout lacks. It changes no ref of the mirror, so other jobs may go on there."""
    bare = await Checkout.read(mirror.git)
    has_source = is_local(mirror.source) and Path(mirror.source).is_dir()
    original = await Checkout.read(mirror.git.at(Path(mirror.source))) if has_source else bare
    clone = await copy_repository(bare, folder, [commit])
    await check_out(original, clone, "--no-track", "-B", branch_of(given.thread), commit)
    if not is_local(mirror.source) and given.has_git_lfs and await uses_lfs(clone):
        try:  # The branch may have gained files since the thread was cloned.
            await lfs.transfer(mirror.git, mirror.source, "fetch", "origin", commit)
        except Refusal as failure:
            yield f"Not all Git LFS files could be fetched. {failure}"
    async for note in add_submodules(original, clone, given):
        yield note
    async for note in furnish(original, clone, given, [original.lfs_store, mirror.git.folder / "lfs"]):
        yield note
