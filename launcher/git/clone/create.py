"""Makes a thread's private clone, by way of its mirror."""

import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from launcher.contract.refusal import GitFailed, NotFound, Refusal, UnsafeMount
from launcher.git import lfs
from launcher.git.clone.history import Histories
from launcher.git.clone.populate import Circumstances, check_out, match_checkout, uses_lfs
from launcher.git.clone.repository import copy_repository
from launcher.git.clone.source_checkout import Checkout
from launcher.git.clone.submodules import add_submodules
from launcher.git.git import Git, GitExited
from launcher.git.git import is_local as is_local
from launcher.git.mirror.authorship import Authorship
from launcher.git.objects import copy_objects, copy_partial_refs, list_refs, make_empty_copy, set_refs
from launcher.system.paths import ThreadFolder

BASE = "refs/mosaic/base"
"""In the mirror: the commit of the source's that the clone began at."""
START = "refs/mosaic/start"
"""The same, or the tip of the thread that it began from."""
TIP = "refs/mosaic/tip"
"""The agent's HEAD when its work was last taken in."""

_REPOSITORY = "main-repository"
"""In the mirror of a linked worktree: a file with the path of the repository that the worktree belongs to."""

_BEGAN_ON = "mosaic.beganOn"
"""In the mirror's config, where its HEAD does not tell: the branch that the clone began on, or empty for none."""

_URL = re.compile(r"[a-z][a-z0-9+.-]*://|[^/:]+:")


def branch_of(thread: str) -> str:
    return f"mosaic/{thread}"


def present_source(source: str, mirror: Path) -> str:
    """A linked worktree is often removed before its threads are. Its repository has the same branches."""
    if os.path.exists(source) or not (mirror / _REPOSITORY).exists():
        return source
    return os.fsdecode((mirror / _REPOSITORY).read_bytes())


def without_credentials(source: str) -> str:
    return re.sub(r"(?<=://)[^/]*@", "", source) if source.startswith("http") else source


def check_not_in_data_root(repository: Path, data_root: Path) -> None:
    if repository.is_relative_to(os.path.realpath(data_root)):
        problem = f"{repository} lies in the data root, where agents write and Mosaic does not run git."
        raise UnsafeMount(f"{problem} Use a repository of your own.")


async def repository_around(git: Git) -> Path | None:
    """The top of the working tree that holds git's folder, or the bare repository.

    None if there is no repository. One that git cannot read is refused, so that it does not pass for none.
    """
    try:
        in_tree, up, *_ = (await git("rev-parse", "--is-inside-work-tree", "--show-cdup") + "\n").split("\n")
    except GitExited as failure:
        if "not a git repository (or any" in failure.message:
            return None
        raise GitFailed(f"git cannot read the repository at {git.folder}. {failure}") from None
    top = git.folder / up if in_tree == "true" else await git("rev-parse", "--absolute-git-dir")
    return Path(os.path.realpath(top))


async def find_source(git: Git, given: str) -> str:
    """A URL as it is, or the real path of the repository that a path leads into."""
    if given.startswith("file://"):
        given = unquote(urlsplit(given).path)
    path = git.folder / given
    if _URL.match(given) and not path.exists():
        return given
    if not path.is_dir():
        raise NotFound(f"{path} is not a folder. Give the path or the URL of a git repository.")
    if top := await repository_around(git.at(path)):
        return str(top)
    raise NotFound(f"{path} is not a git repository and cannot be cloned, so use --workspace.")


@dataclass(frozen=True)
class Beginning:
    """Where a clone starts, when that is not its source's HEAD."""

    ref: str | None = None
    """A branch or a tag of the source."""
    any_revision: bool = False
    """Also `HEAD~2` or `origin/main`. Not for an agent, which could name a stash."""
    team_branches: tuple[str, ...] = ()
    """For a thread that a PM or `mosaic work` starts. It begins on the first of these that the source has."""
    mirror: Path | None = None
    """Another thread's, whose tip to take."""
    snapshot: str | None = None
    """The ref of a checkpoint in that mirror, whose HEAD to take instead."""
    beside: tuple[Path, str, str] | None = None
    """Another thread's mirror, a commit there and that thread's name. The clone gets it as `threads/NAME`."""


async def began_on(mirror: Git) -> str | None:
    """The branch that the clone began on, directly or by way of another thread."""
    if (recorded := await mirror.maybe("config", _BEGAN_ON)) is not None:
        return recorded or None
    head = await mirror.maybe("symbolic-ref", "--quiet", "HEAD")
    return head and head.removeprefix("refs/heads/")


async def branch_for_team(mirror: Git, source: str) -> str:
    """The branch that its leader's clone began on, or else the one that the source is on now. Empty for none."""
    if mirror.folder.exists() and (branch := await began_on(mirror.unconfigured())):
        return branch
    asked = mirror.personal().at(Path(source)) if is_local(source) else mirror.unconfigured()
    return (await asked.maybe("symbolic-ref", "--quiet", "HEAD") or "").removeprefix("refs/heads/")


async def _find_start(
    mirror: Git, source: str, beginning: Beginning, refs: Collection[str], *, partial: bool
) -> str | None:
    """Also records what the clone's work will be compared with."""
    ref = beginning.ref or await _team_branch(mirror, source, beginning.team_branches, refs)
    base = None if ref else await mirror.commit("HEAD")
    if ref:
        named = [f"refs/{kind}/{ref}" for kind in ("heads", "tags")]
        found = [name for name in named if name in refs]
        if found and found[0] == named[0]:
            await mirror("symbolic-ref", "HEAD", found[0])
        else:
            await mirror("config", _BEGAN_ON, "")
        if not found and beginning.any_revision:
            asked = mirror.personal().at(Path(source)) if is_local(source) else mirror
            found = [*filter(None, [await asked.commit(ref)])]
            if found and partial:
                await copy_objects(asked, mirror, found, partial=True)
        if not (base := await mirror.commit(found[0]) if found else None):
            problem = (
                f"{ref[:80]!r} is no thread of this project, and no branch or tag of {without_credentials(source)}."
            )
            raise NotFound(problem)
    elif beginning.mirror:
        await mirror("config", _BEGAN_ON, await began_on(mirror.at(beginning.mirror)) or "")
    elif is_local(source) and not await mirror.personal().at(Path(source)).maybe("symbolic-ref", "--quiet", "HEAD"):
        await mirror("config", _BEGAN_ON, "")  # `git clone` takes a detached HEAD for any branch at the same commit.
    if base:
        await set_refs(mirror, {BASE: base} if beginning.mirror else {BASE: base, START: base})
    if not beginning.mirror:
        return base
    if snapshot := beginning.snapshot:
        await mirror(
            "fetch", "--quiet", "--no-tags", "--update-shallow", "--", beginning.mirror, f"{snapshot}:{snapshot}"
        )
        if head := await mirror.commit(f"{snapshot}^"):
            await mirror("update-ref", START, head)
    else:
        await mirror("fetch", "--quiet", "--no-tags", "--update-shallow", "--", beginning.mirror, f"{TIP}:{START}")
    return await mirror.commit(START)


async def _team_branch(mirror: Git, source: str, wanted: tuple[str, ...], refs: Collection[str]) -> str | None:
    """None if none is wanted, or the source has no commit yet."""
    if not wanted:
        return None
    if not any(name.startswith("refs/heads/") for name in refs):
        await mirror("symbolic-ref", "HEAD", f"refs/heads/{wanted[0]}")
        return None
    if found := next((name for name in wanted if f"refs/heads/{name}" in refs), None):
        return found
    problem = f"The team works on the branch {wanted[0]}, which {without_credentials(source)} no longer has."
    raise NotFound(f"{problem} The person can create it again, or set the project's land.branch.")


def _begin_authorship(mirror: Git, start: str | None, beginning: Beginning, tips: Iterable[str]) -> None:
    """A fork carries on its origin's work, and so has made what that one has."""
    inherited = Authorship.of(beginning.mirror) if beginning.mirror and beginning.snapshot else None
    authorship = inherited or Authorship()
    authorship.given = {*tips, *filter(None, [start])}
    authorship.built_on |= {*filter(None, [start])} - authorship.made
    authorship.save(mirror.folder)


async def make_clone(
    git: Git,
    source: str,
    folder: ThreadFolder,
    beginning: Beginning,
    given: Circumstances,
    histories: Histories,
    catch_up: Callable[[Git], Awaitable[None]] | None = None,
) -> AsyncIterator[str]:
    """Yields what a person may expect in the new clone and will not find there.

    `catch_up` may bring the new mirror's branches further than the source has them.
    """
    git, branch = git.unconfigured(), branch_of(given.thread)
    mirror = git.at(folder.mirror)
    original = await _make_mirror(git, source, mirror)
    if (common := original.common_dir) != original.git_dir:
        (folder.mirror / _REPOSITORY).write_bytes(bytes(common.parent if common.name == ".git" else common))
    if catch_up:
        await catch_up(mirror)
    refs = await list_refs(mirror, "refs/heads", "refs/tags")
    start = await _find_start(mirror, source, beginning, refs, partial=original.is_partial)
    _begin_authorship(mirror, start, beginning, refs.values())
    if original.is_partial:
        yield f"{source} is a partial clone, so the agent cannot read the file versions that it has not fetched."
    else:
        await histories.share(mirror, source, folder.history)
    clone = await copy_repository(await Checkout.read(mirror), folder, filter(None, [start]))
    if start:
        try:
            await check_out(original, clone, given, "--no-track", "-B", branch, start)
        except GitExited as failure:
            advice = " Check that commit out once in the source, which fetches its files."
            advice = advice if original.is_partial else ""
            raise GitFailed(f"{failure}{advice}") from None
    else:
        await clone("symbolic-ref", "HEAD", f"refs/heads/{branch}")
        if await list_refs(mirror, "refs/heads"):
            yield "The source's HEAD names no commit, so the clone has no files. Choose a branch with --from."

    if beginning.beside:
        other, commit, name = beginning.beside
        held = [f"^{start}"] if start else []
        await copy_objects(git.at(other), clone, [commit, *held], partial=original.is_partial)
        await set_refs(clone, {f"refs/remotes/threads/{name}": commit})
    if not is_local(source) and given.has_git_lfs and await uses_lfs(clone):
        try:
            await lfs.transfer(mirror, source, "fetch", "origin", START)
        except Refusal as failure:
            yield f"Not all Git LFS files could be fetched. {failure}"
    if beginning.mirror and start:  # A pull delivers the other thread's commits too, with each version of a file.
        earlier = await lfs.pointers_in(mirror, start, "--not", "--exclude=mosaic/*", "--branches")
        await lfs.copy(earlier, [beginning.mirror / "lfs"], folder.mirror / "lfs")
    stores = [original.lfs_store, *(each / "lfs" for each in (folder.mirror, beginning.mirror) if each)]
    notes = [note async for note in add_submodules(original, clone, given)]
    notes += [note async for note in match_checkout(original, clone, given, stores)]
    is_of_the_folder = not (beginning.snapshot or beginning.team_branches)
    if given.untouched and is_of_the_folder and await original.has_changes():
        yield f"Uncommitted changes in {source} stay behind: the clone has only what is committed."
    for note in dict.fromkeys(notes):
        yield note


async def _make_mirror(git: Git, source: str, mirror: Git) -> Checkout:
    """Returns the checkout that the clone is to be like. For a URL, that is the mirror with the person's settings."""
    original = await Checkout.read(git.at(Path(source))) if is_local(source) else None
    if not (original and original.is_partial):
        borrow = ["--shared"] if original else []  # Only until `Histories.share` has packed what the thread needs.
        await git.reach(source, "clone", "--quiet", "--bare", *borrow, "--template=", "--", source, mirror.folder)
        return original or await Checkout.read(mirror)
    await make_empty_copy(git, original, mirror.folder, bare=True)
    await copy_partial_refs(original.git, mirror, "refs/heads", "refs/tags")
    if branch := await original.git.maybe("symbolic-ref", "--quiet", "HEAD"):
        await mirror("symbolic-ref", "HEAD", branch)
    else:
        head = await original.git("rev-parse", "HEAD")
        await copy_objects(original.git, mirror, [head], partial=True)
        await mirror("update-ref", "--no-deref", "HEAD", head)
    return original
