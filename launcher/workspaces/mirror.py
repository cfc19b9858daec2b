"""A thread's mirror: takes in the agent's work from a sandbox, and answers questions about it."""

import re
import tempfile
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from launcher.contract.refusal import Code, Refusal
from launcher.workspaces.clone import BASE, START, TIP
from launcher.workspaces.git import Git

PULLED = "refs/mosaic/pulled"
_GIVEN = "refs/given"
"""What `sync` has brought in, which is not the thread's own work however far it rebases."""

_EXPORT = Path(__file__).with_name("export.sh").read_text()

InSandbox = Callable[[Sequence[str], IO[bytes]], Awaitable[None]]
"""Runs a command on the workspace, with its stdout going to the file."""


@dataclass(frozen=True)
class Work:
    tip: str | None
    """None before the first commit."""
    snapshot: str
    """The files as they stand, as a commit on top of `tip`."""
    others: list[str]
    """The clone's branches, its tags and its stash."""
    unexported: list[str]
    """Places in the workspace that may hold more, in the sandbox's own words."""


class Mirror:
    def __init__(self, git: Git, source: str) -> None:
        self.git = git
        self.source = source

    async def refresh(self) -> None:
        """Bring in the source's branches as they are now."""
        heads = "+refs/heads/*:refs/heads/*"
        await self.git("fetch", "--quiet", "--prune", "--no-tags", "--update-shallow", "--", self.source, heads)

    async def take_in(self, in_sandbox: InSandbox, *, files: bool = True) -> Work:
        """Without `files` the snapshot is of the last commit, which is much quicker."""
        known = await self.git("for-each-ref", "--format=%(objectname)", "--count=2000", "refs/mosaic", "refs/heads")
        with tempfile.TemporaryFile(dir=self.git.folder, buffering=0) as export:
            try:
                await in_sandbox(
                    [
                        "/bin/sh",
                        "-c",
                        _EXPORT,
                        "export",
                        "files" if files else "commits",
                        *set(known.split()),
                    ],
                    export,
                )
            except Refusal as refusal:
                raise Refusal(Code.GIT_FAILED, f"Could not read the clone: {refusal}") from None
            export.seek(0)
            if not (named := re.fullmatch(rb"([0-9a-f]{40}|[0-9a-f]{64})\n", export.readline(100))):
                raise Refusal(Code.GIT_FAILED, "The workspace's export named no commit.")
            # A bare pack in place of a bundle, whose objects git checks only from 2.46 on.
            await self.git("index-pack", "--strict", "--stdin", stdin=export)
        snapshot, *others = (await self.git("rev-parse", f"{named[1].decode()}^@")).split()
        if tip := await self.git.commit(f"{snapshot}^"):
            await self.git("update-ref", TIP, tip)
        places = await self.git("show", "--no-patch", "--format=%b", named[1].decode())
        return Work(tip, snapshot, others, [place[:200] for place in places.split("\n") if place][:20])

    async def uncommitted(self, work: Work) -> list[str]:
        names = await self.git("diff-tree", "-r", "-z", "--root", "--no-commit-id", "--name-only", work.snapshot)
        return names.split("\0")[:-1]

    async def elsewhere(self, work: Work) -> list[str]:
        """Work that is neither under the agent's HEAD nor among its uncommitted files."""
        shown = [*filter(None, [work.tip]), "--exclude=mosaic/*", "--branches", "--tags"]
        aside = int(await self.git("rev-list", "--count", *work.others, "--not", *shown)) if work.others else 0
        return [f"{aside} commit(s) on other branches or in the stash"] * bool(aside) + work.unexported

    async def unpulled(self, work: Work) -> int:
        """How many commits would be lost with the clone."""
        kept = [name for name in (BASE, PULLED) if await self.git.commit(name)]
        heads = [work.tip, *work.others] if work.tip else work.others
        return (
            int(await self.git("rev-list", "--count", *heads, "--not", "--branches", "--tags", *kept)) if heads else 0
        )

    async def is_merged(self, work: Work) -> bool:
        """Whether it made commits, and the source's branch has their changes: by a merge, a rebase or a squash."""
        start, pulled = await self.git.commit(START), await self.git.commit(PULLED)
        given = [*filter(None, [start]), f"--glob={_GIVEN}"]
        if not work.tip or not (
            pulled not in (None, start) or await self.git("rev-list", "-1", work.tip, "--not", *given)
        ):
            return False
        if await self.git.maybe("merge-base", "--is-ancestor", work.tip, "HEAD") is not None:
            return True
        merged = await self.git.maybe("merge-tree", "--write-tree", "HEAD", work.tip)
        changed = await self.git.maybe("diff-tree", "--name-only", START, work.tip)
        return bool(changed and merged) and merged == await self.git("rev-parse", "HEAD^{tree}")

    async def pack_news(self, others: Mapping[str, Path], pack: IO[bytes]) -> dict[str, str]:
        """Write a pack of the source's branches and other mirrors' tips. Returns their names in the clone."""
        heads = await self.git("for-each-ref", "--format=origin/%(refname:lstrip=2) %(objectname)", "refs/heads")
        refs = dict(line.split(" ") for line in heads.split("\n") if line)
        for name, other in others.items():
            await self.git(
                "fetch", "--quiet", "--no-tags", "--update-shallow", "--", other, f"+{TIP}:refs/threads/{name}"
            )
            refs[f"threads/{name}"] = await self.git("rev-parse", f"refs/threads/{name}")
        await self.git(
            "update-ref", "--stdin", stdin="".join(f"update {_GIVEN}/{c} {c}\n" for c in {*refs.values()}).encode()
        )
        held = [f"^{start}"] if (start := await self.git.commit(START)) else []
        wanted = "".join(f"{line}\n" for line in (*refs.values(), *held)).encode()
        await self.git.output("pack-objects", "--quiet", "--revs", "--stdout", stdin=wanted, stdout=pack)
        pack.seek(0)
        return refs
