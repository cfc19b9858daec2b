"""Checks out a new clone's files and makes it behave as the person's checkout does. Submodules get the same in turn."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import trio

from launcher.contract.phrases import some_of
from launcher.git import lfs
from launcher.git.clone.hooks import carry_hooks
from launcher.git.clone.ignores import carry_ignore_rules
from launcher.git.clone.source_checkout import Checkout
from launcher.git.git import Git
from launcher.git.objects import configure


@dataclass(frozen=True)
class Circumstances:
    thread: str
    untouched: bool
    """No agent can have written the source's files."""
    has_git_lfs: bool
    """The thread's sandbox has that program."""
    for_agent: bool = True
    """Somebody will work in the clone. One that is only checked is never sparse, and gets no hooks."""


async def check_out(source: Checkout, clone: Git, given: Circumstances, *arguments: str) -> None:
    git_dir = clone.folder / ".git"
    (git_dir / "info").mkdir(exist_ok=True)
    if attributes := source.content(source.common_dir / "info/attributes"):
        (git_dir / "info/attributes").write_bytes(attributes)
    if given.for_agent and source.is_on("core.sparsecheckout"):
        (git_dir / "info/sparse-checkout").write_bytes(source.content(source.git_dir / "info/sparse-checkout"))
        cone = str(source.is_on("core.sparsecheckoutcone")).lower()
        configure(git_dir, [("core.sparseCheckout", "true"), ("core.sparseCheckoutCone", cone)])
    await clone("-c", "checkout.workers=0", "checkout", "--quiet", *arguments)  # One worker for each core.


async def match_checkout(
    source: Checkout, clone: Git, given: Circumstances, stores: Sequence[Path]
) -> AsyncIterator[str]:
    """Yields what differs from the source."""
    name = source.get("user.name") or f"Mosaic thread {given.thread}"
    email = source.get("user.email") or f"{given.thread}@mosaic.invalid"
    configure(clone.folder / ".git", [("user.name", name), ("user.email", email)])
    await carry_ignore_rules(source, clone.folder)
    for note in await trio.to_thread.run_sync(carry_hooks, source, clone.folder) if given.for_agent else ():
        yield note
    if given.for_agent and source.is_on("commit.gpgsign"):
        yield "You sign your commits, and the agent's are not signed. After a pull, `git rebase -f -S BASE` signs them."
    local_filters = (s.key for s in source.settings if s.scope == "local" and s.key.startswith("filter."))
    if filters := sorted({key.split(".")[1] for key in local_filters} - {"lfs"}):
        yield f"Your git filters ({some_of(filters)}) do not run in the clone. The project's `setup` can install them."

    if not given.has_git_lfs:
        if await uses_lfs(clone):
            yield (
                "The sandbox has no git-lfs, so Git LFS files are pointers and new ones go into history whole. "
                "Install it with `sudo apt install git-lfs`, or add its folder to `sandbox.readOnly`."
            )
        return
    if (files := await lfs.pointer_files(clone)) and (missing := await lfs.fill_in(clone, files, stores)):
        yield (
            f"These Git LFS files are only pointers, because the source lacks their content: {some_of(missing)}. "
            "Run `git lfs pull` in a checkout of your own, and start from that."
        )
    lfs.turn_on(clone.folder)  # Last, so that no git on the host runs the filter.


async def uses_lfs(clone: Git) -> bool:
    return bool(await clone.maybe("grep", "-l", "filter=lfs", "--", ":(glob)**/.gitattributes"))
