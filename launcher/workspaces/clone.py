"""Makes a thread's private clone, by way of its mirror."""

import os
import re
from collections.abc import AsyncIterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from launcher.layout import ThreadFolder
from launcher.refusal import Code, Refusal
from launcher.workspaces.git import Git

BASE = "refs/mosaic/base"
"""In the mirror: the commit that the clone began at."""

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


async def make_clone(git: Git, source: str, folder: ThreadFolder, thread: str) -> None:
    await git("clone", "--quiet", "--bare", "--template=", "--origin", "origin", "--", source, folder.mirror)
    mirror = git.at(folder.mirror)
    base = await mirror.commit("HEAD")
    if base:
        await mirror("update-ref", BASE, base)
    # --no-local: hard links would let the agent overwrite the source's objects, and a plain copy
    # would bring along its stashes and all else that no branch holds.
    plain = git.unconfigured()
    await plain("clone", "--quiet", "--no-local", "--no-checkout", "--", folder.mirror, folder.workspace)
    clone = plain.at(folder.workspace)
    if base:
        await clone("checkout", "--quiet", "--no-track", "-B", branch_of(thread), base)
    else:
        await clone("symbolic-ref", "HEAD", f"refs/heads/{branch_of(thread)}")
    await clone("config", "--unset", "remote.origin.url")
    author = git.at(Path(source)) if is_local(source) else mirror
    for key, otherwise in (
        ("user.name", f"Mosaic thread {thread}"),
        ("user.email", f"{thread}@mosaic.invalid"),
    ):
        await clone("config", "--", key, await author.maybe("config", key) or otherwise)


async def left_behind(git: Git, source: str, folder: ThreadFolder) -> AsyncIterator[str]:
    """What a person may expect in the new clone and will not find there."""
    if is_local(source) and await git.at(Path(source)).maybe("status", "--porcelain", "--ignore-submodules=all"):
        yield f"Uncommitted changes in {source} stay behind: the clone has only what is committed."
    mirror = git.at(folder.mirror)
    if await mirror.maybe("cat-file", "-e", f"{BASE}:.gitmodules") is not None:
        yield "Submodules are not cloned: their folders are empty."
    if await mirror.maybe("grep", "-l", "filter=lfs", BASE, "--", ":(glob)**/.gitattributes"):
        yield "Git LFS files are not fetched: the clone has their pointer files."
