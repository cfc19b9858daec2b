"""Gives a new clone the submodules that its source has checked out, without the network."""

import os
from collections.abc import AsyncIterator
from dataclasses import replace
from pathlib import Path

from launcher.git.clone.populate import Circumstances, check_out, match_checkout
from launcher.git.clone.source_checkout import Checkout
from launcher.git.git import Git, GitExited
from launcher.git.objects import configure, copy_objects, list_refs, make_empty_copy, set_refs

_GIVEN = "refs/mosaic/given"
"""In a submodule's copy: the commit that it began at. export.sh takes what no ref in `refs/mosaic` holds for work."""


async def add_submodules(source: Checkout, clone: Git, given: Circumstances, prefix: str = "") -> AsyncIterator[str]:
    """Yields what differs from the source."""
    listing = clone.folder / ".gitmodules"
    if listing.is_symlink() or not listing.is_file():
        return
    try:
        entries = [entry.partition("\n") for entry in await clone.names("config", "-z", "--list", "--file", listing)]
    except GitExited as failure:
        yield f"The submodules are empty, because {prefix}.gitmodules cannot be read. {failure}"
        return
    names = {path: key[len("submodule.") : -len(".path")] for key, _, path in entries if key.endswith(".path")}
    for entry in await clone.names("ls-files", "-z", "--stage"):
        details, _, path = entry.partition("\t")
        mode, commit, _ = details.split()
        if mode != "160000" or not (clone.folder / path).is_dir():  # A sparse checkout may leave it out.
            continue
        original = await _find(source, names[path], path, given) if path in names else None
        if not original or not await _has(original, commit):
            yield (
                f"The submodule {prefix}{path} is empty, because the source does not have it checked out. Run "
                "`git submodule update --init --recursive` in a checkout of your own, and start from that."
            )
            continue
        # A `.git` among the files may be an earlier agent's work, with filters of its own.
        may_look = given.untouched and not source.among_files(original.git_dir)
        if given.for_agent and may_look and await original.has_changes():
            yield f"Uncommitted changes in the submodule {prefix}{path} stay behind."
        copy = clone.at(clone.folder / path)
        await _copy(original, copy, commit, given)
        # The real URL may hold a password, and git needs none for what is there already.
        configure(clone.folder / ".git", [(f"submodule.{names[path]}.url", f"./{path}")])
        async for note in add_submodules(original, copy, given, f"{prefix}{path}/"):
            yield note
        async for note in match_checkout(original, copy, given, [original.lfs_store]):
            yield note


async def _find(source: Checkout, name: str, path: str, given: Circumstances) -> Checkout | None:
    """The submodule's `.git` file is not followed: an agent could point it at any repository on the host."""
    if not source.files or ".." in Path(name).parts or name.startswith("/"):
        return None
    files = source.files / path
    if not os.path.lexists(files / ".git") or files.resolve() != files:
        return None
    git_dir = files / ".git" if given.untouched and (files / ".git").is_dir() else source.git_dir / "modules" / name
    if not (git_dir / "HEAD").is_file():
        return None
    return replace(await Checkout.read(source.git.at(git_dir)), files=files)


async def _has(original: Checkout, commit: str) -> bool:
    """Unlike other questions, this one makes a partial clone fetch nothing."""
    return bool(await original.git("rev-list", "--no-walk", "--missing=allow-any", "--ignore-missing", commit))


async def _copy(original: Checkout, copy: Git, commit: str, given: Circumstances) -> None:
    await make_empty_copy(copy, original, copy.folder)
    refs = await list_refs(original.git, "refs/remotes/origin", "refs/tags") | {_GIVEN: commit}
    await copy_objects(original.git, copy, refs.values(), partial=original.is_partial)
    await set_refs(copy, refs | {f"{_GIVEN}-too/{held}": held for held in refs.values()})
    await check_out(original, copy, given, "--detach", commit)
