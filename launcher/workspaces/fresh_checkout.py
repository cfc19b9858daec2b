"""Checks out one commit of a mirror in a new repository, which has all that a thread's clone would begin with."""

import re
from collections.abc import AsyncIterator
from pathlib import Path

from launcher.contract.refusal import Refusal
from launcher.workspaces import lfs
from launcher.workspaces.checkout import Checkout
from launcher.workspaces.clone import branch_of
from launcher.workspaces.furnishing import Circumstances, check_out, furnish, uses_lfs
from launcher.workspaces.git import is_local
from launcher.workspaces.mirror import Mirror
from launcher.workspaces.objects import copy_objects, list_refs, make_empty_copy, set_refs
from launcher.workspaces.submodules import add_submodules


async def check_out_afresh(mirror: Mirror, commit: str, folder: Path, given: Circumstances) -> AsyncIterator[str]:
    """Yields what the checkout lacks. It changes no ref of the mirror, so other jobs may go on there."""
    clone, bare = mirror.git.at(folder), await Checkout.read(mirror.git)
    has_source = is_local(mirror.source) and Path(mirror.source).is_dir()
    original = await Checkout.read(mirror.git.at(Path(mirror.source))) if has_source else bare
    refs = await list_refs(mirror.git, "refs/heads", "refs/tags")
    await make_empty_copy(clone, bare, folder)
    await copy_objects(mirror.git, clone, [commit, *refs.values()], partial=bare.is_partial)
    await set_refs(clone, {re.sub("^refs/heads/", "refs/remotes/origin/", name): to for name, to in refs.items()})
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
