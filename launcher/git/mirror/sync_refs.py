"""What `sync` brings into a clone: the source's branches as `origin/*`, and other threads' tips as `threads/*`.

Each step looks first for what differs, so that the cost follows the news and not the number of branches or threads.
"""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO

from launcher.contract.refusal import GitFailed
from launcher.git import lfs
from launcher.git.clone.create import START
from launcher.git.clone.source_checkout import Checkout
from launcher.git.git import is_local
from launcher.git.mirror.mirror import GIVEN, THEIRS, Mirror
from launcher.git.objects import list_refs, set_refs, write_pack
from launcher.system.safe_open import open_regular

IMPORT = Path(__file__).with_name("import.sh").read_text()
LIST_REFS = [
    *("git", "for-each-ref", "--format=%(if)%(symref)%(then)%(else)%(refname:lstrip=2) %(objectname)%(end)"),
    *("refs/remotes/origin", "refs/remotes/threads"),
]
"""The command that tells, in the clone's sandbox, what it has so far."""
_THREADS = "refs/threads/"
"""In the mirror: the other threads' tips."""
_MANY_REFS = 100

Refs = Mapping[str, str]
"""Commits, by their names below the clone's `refs/remotes`."""


def claimed_head(workspace: Path) -> str | None:
    """The clone's HEAD, if two plain files tell it. An agent wrote them, so it is only fit to be compared."""

    def first_line(name: str) -> str:
        with open_regular(workspace, f".git/{name}") as descriptor:
            return os.fsdecode(os.read(descriptor, 1000)).removesuffix("\n")

    with suppress(OSError):
        branch = re.fullmatch(r"ref: (refs/heads(/\w[\w.-]*)+)", head := first_line("HEAD"))
        return first_line(branch[1]) if branch else head
    return None


async def threads_in(mirror: Mirror) -> dict[str, str]:
    """The tips that earlier syncs have brought, by the threads' names."""
    return {name.removeprefix(_THREADS): tip for name, tip in (await list_refs(mirror.git, _THREADS)).items()}


async def gather(mirror: Mirror, threads: Mapping[str, tuple[Path, str]]) -> dict[str, str]:
    """Fetch each thread's tip from its mirror, and return all the refs that the clone is to have."""
    git = mirror.git
    held = await list_refs(git, "refs/heads", THEIRS, _THREADS, GIVEN)
    branches = (name for name in held if name.startswith(("refs/heads/", THEIRS)))
    refs = {f"origin/{name.split('/', 2)[2]}": held[name] for name in branches}
    for name, (other, tip) in threads.items():
        if held.get(_THREADS + name) != tip:
            await git("fetch", "--quiet", "--no-tags", "--update-shallow", "--", other, f"+{tip}:{_THREADS}{name}")
        refs[f"threads/{name}"] = tip
    if given := {f"{GIVEN}/{commit}": commit for commit in refs.values() if f"{GIVEN}/{commit}" not in held}:
        await set_refs(git, given)
    if len(given) > _MANY_REFS:
        await git("pack-refs", "--all")
    return refs


def parse_refs(listing: str) -> dict[str, str]:
    return dict(re.findall(r"^((?:origin|threads)/[^ \n\0]+) ([0-9a-f]{40,64})$", listing, re.MULTILINE))


def orders(present: Refs, wanted: Refs) -> list[str]:
    """For `import.sh`."""
    return [
        *(f"delete refs/remotes/{name}" for name in sorted(present.keys() - wanted.keys())),
        *(f"update refs/remotes/{name} {commit}" for name, commit in wanted.items() if present.get(name) != commit),
    ]


async def pack(mirror: Mirror, present: Refs, wanted: Refs, into: IO[bytes]) -> None:
    """A clone that claims a commit which it lacks harms only itself."""
    held = {*present.values(), *filter(None, [await mirror.git.commit(START)])}
    await write_pack(mirror.git, [*({*wanted.values()} - held), *(f"^{commit}" for commit in held)], into)


async def pack_lfs(mirror: Mirror, wanted: Refs, others: Iterable[Path], archive: IO[bytes]) -> bool:
    """Write an archive of the LFS objects that the refs add to the clone's start. Returns whether there are any."""
    git, source = mirror.git, mirror.source
    stores = [folder / "lfs" for folder in (git.folder, *others)]
    if is_local(source):
        stores.append((await Checkout.read(git.at(Path(source)))).lfs_store)
        if not any((store / "objects").is_dir() for store in stores):
            return False
    start = await git.commit(START)
    if not (wanted and start and (pointers := await lfs.pointers_in(git, *{*wanted.values()}, f"^{start}"))):
        return False
    if not is_local(source):
        with suppress(GitFailed):  # The commits are still of use, with pointers for those files.
            await lfs.transfer(git, source, "fetch", "origin", await git.commit("HEAD") or start)
    await lfs.write_archive(pointers, stores, archive)
    return True
