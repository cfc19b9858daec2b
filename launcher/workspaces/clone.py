"""Makes a thread's private clone, by way of its mirror."""

import os
import re
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from launcher.contract.refusal import Code, Refusal
from launcher.layout import ThreadFolder
from launcher.workspaces.git import Git

BASE = "refs/mosaic/base"
"""In the mirror: the commit of the source's that the clone began at."""
START = "refs/mosaic/start"
"""The same, or the tip of the thread that it began from."""
TIP = "refs/mosaic/tip"
"""The agent's HEAD when its work was last taken in."""

_URL = re.compile(r"[a-z][a-z0-9+.-]*://|[^/:]+:")


def branch_of(thread: str) -> str:
    return f"mosaic/{thread}"


def is_local(source: str) -> bool:
    return source.startswith("/")


def without_credentials(source: str) -> str:
    return re.sub(r"(?<=://)[^/]*@", "", source) if source.startswith("http") else source


def check_not_in_data_root(repository: Path, data_root: Path) -> None:
    if repository.is_relative_to(os.path.realpath(data_root)):
        problem = f"{repository} lies in the data root, where agents write and Mosaic does not run git."
        raise Refusal(Code.UNSAFE_MOUNT, f"{problem} Use a repository of your own.")


async def repository_around(git: Git) -> Path | None:
    """The top of the working tree that holds git's folder, or the bare repository."""
    top = await git.maybe("rev-parse", "--show-toplevel") or await git.maybe("rev-parse", "--absolute-git-dir")
    return Path(os.path.realpath(top)) if top else None


async def find_source(git: Git, given: str) -> str:
    """A URL as it is, or the real path of the repository that a path leads into."""
    if given.startswith("file://"):
        given = unquote(urlsplit(given).path)
    path = git.folder / given
    if _URL.match(given) and not path.exists():
        return given
    if not path.is_dir():
        raise Refusal(Code.NOT_FOUND, f"{path} is not a folder. --repo takes a git repository's path or URL.")
    if top := await repository_around(git.at(path)):
        return str(top)
    try:
        await git.at(path)("rev-parse")
    except Refusal as refusal:
        raise Refusal(Code.NOT_FOUND, f"{path} cannot be cloned, so use --workspace. {refusal}") from None
    return str(path)


@dataclass(frozen=True)
class Beginning:
    """Where a clone starts, when that is not its source's HEAD."""

    ref: str | None = None
    """A branch or a tag of the source."""
    any_revision: bool = False
    """Also `HEAD~2` or `origin/main`. Not for an agent, which could name a stash."""
    mirror: Path | None = None
    """Another thread's, whose tip to take."""


async def _find_start(mirror: Git, source: str, beginning: Beginning) -> str | None:
    """Also records what the clone's work will be compared with."""
    base, ref = await mirror.commit("HEAD"), beginning.ref
    if ref:
        named = [f"refs/{kind}/{ref}" for kind in ("heads", "tags")]
        found = [name for name in named if await mirror.maybe("show-ref", "--verify", "--", name)]
        if found and found[0] == named[0]:
            await mirror("symbolic-ref", "HEAD", found[0])
        if not found and beginning.any_revision:
            found = [*filter(None, [await (mirror.at(Path(source)) if is_local(source) else mirror).commit(ref)])]
        if not (base := await mirror.commit(found[0]) if found else None):
            problem = (
                f"{ref[:80]!r} is no thread of this project, and no branch or tag of {without_credentials(source)}."
            )
            raise Refusal(Code.NOT_FOUND, problem)
    if base:
        await mirror("update-ref", BASE, base)
    if beginning.mirror:
        await mirror("fetch", "--quiet", "--no-tags", "--update-shallow", "--", beginning.mirror, f"{TIP}:{START}")
    elif base:
        await mirror("update-ref", START, base)
    return await mirror.commit(START)


async def make_clone(git: Git, source: str, folder: ThreadFolder, thread: str, beginning: Beginning) -> None:
    if is_local(source) and await git.at(Path(source)).maybe("config", "--get-regexp", r"^remote\..*\.promisor$"):
        raise Refusal(Code.GIT_FAILED, f"{source} is a partial clone, which lacks objects. Give --repo its URL.")
    await git("clone", "--quiet", "--bare", "--template=", "--origin", "origin", "--", source, folder.mirror)
    mirror = git.at(folder.mirror)
    start = await _find_start(mirror, source, beginning)
    # --no-local: hard links would let the agent overwrite the source's objects, and a plain copy
    # would bring along its stashes and all else that no branch holds.
    plain = git.unconfigured()
    await plain("clone", "--quiet", "--no-local", "--no-checkout", "--", folder.mirror, folder.workspace)
    clone = plain.at(folder.workspace)
    if start:
        if not await clone.commit(start):  # No branch of the source holds it.
            await clone("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--update-shallow", "origin", START)
        await clone("checkout", "--quiet", "--no-track", "-B", branch_of(thread), start)
    else:
        await clone("symbolic-ref", "HEAD", f"refs/heads/{branch_of(thread)}")
    await clone("config", "--unset", "remote.origin.url")
    author = git.at(Path(source)) if is_local(source) else mirror
    for key, otherwise in (
        ("user.name", f"Mosaic thread {thread}"),
        ("user.email", f"{thread}@mosaic.invalid"),
    ):
        await clone("config", "--", key, await author.maybe("config", key) or otherwise)


async def left_behind(git: Git, source: str, folder: ThreadFolder, *, untouched: bool) -> AsyncIterator[str]:
    """What a person may expect in the new clone and will not find there.

    `git status` runs the source's filters, so it is asked only where the files are `untouched` by any agent.
    """
    if (
        untouched
        and is_local(source)
        and await git.at(Path(source)).maybe("status", "--porcelain", "--ignore-submodules=all")
    ):
        yield f"Uncommitted changes in {source} stay behind: the clone has only what is committed."
    mirror = git.at(folder.mirror)
    if await mirror.maybe("cat-file", "-e", f"{BASE}:.gitmodules") is not None:
        yield "Submodules are not cloned: their folders are empty."
    if await mirror.maybe("grep", "-l", "filter=lfs", BASE, "--", ":(glob)**/.gitattributes"):
        yield "Git LFS files are not fetched: the clone has their pointer files."
