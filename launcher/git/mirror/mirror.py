"""A thread's mirror: takes in the agent's work from a sandbox, and answers questions about it."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from launcher.contract.refusal import GitFailed
from launcher.git import lfs
from launcher.git.clone.create import BASE, START, TIP
from launcher.git.commits import read_commits
from launcher.git.git import AS_MOSAIC, Git, GitExited, is_local
from launcher.git.land.taken_back import Delivery, presence, read_changes
from launcher.git.lfs import InSandbox
from launcher.git.mirror.authorship import Authorship
from launcher.git.mirror.export import take_export
from launcher.git.mirror.merged import has_changes
from launcher.git.objects import copy_partial_refs, is_partial, list_refs

PULLED = "refs/mosaic/pulled"
PUSHED = "refs/mosaic/pushed"
MERGED = "refs/mosaic/merged"
"""The commit that was last made to put the thread's work on a branch."""
LANDED = "refs/mosaic/landed"
"""The thread's tip when it last landed."""
QUEUED = "refs/queued"
"""Under this, the commits that are queued to land, and those that have landed."""
FORMER = "refs/mosaic/former"
"""The last tip before the agent began a history that has nothing in common with the clone's."""
PULLED_INTO = "mosaic.pulledInto"
"""In the config of a URL's mirror: the repository that the last pull went to."""
THEIRS = "refs/theirs"
"""Under this, the branch of the thread's pull request, once somebody else has pushed to it."""
GIVEN = "refs/given"
"""What `sync` has brought in, which is not the thread's own work however far it rebases."""


_NO_REPOSITORY = "all files in the workspace, because the agent deleted its .git"
_UNFINISHED = {f"Unfinished {name}": name for name in ("rebase", "merge", "cherry-pick", "revert", "bisect", "git am")}
"""By the words of `export.sh`."""
_TRUNKS = ("refs/heads/main", "refs/heads/master")
_RECENT_BRANCHES = 20


@dataclass(frozen=True)
class Exported:
    tip: str | None
    """None before the first commit."""
    snapshot: str
    """The files as they stand, as a commit on top of `tip`."""
    others: list[str]
    """The clone's branches, its tags and its stash."""
    unexported: list[str]
    """Places in the workspace that may hold more, in the sandbox's own words."""
    remembered: bool = False
    """The clone has lost its history, and `tip` is the last commit that the mirror took in."""
    unrelated: bool = False
    """`tip` has no history in common with the commit that the clone began at."""


class Mirror:
    def __init__(self, git: Git, source: str) -> None:
        self.git = git.unconfigured()
        self.source = source

    async def refresh(self, without: str | None = None) -> None:
        """Bring in the source's branches as they are now, but for one that comes from the forge."""
        if is_partial(self.git.folder):
            if not without:
                await copy_partial_refs(self.git.personal().at(Path(self.source)), self.git, "refs/heads")
            return
        options = ("--quiet", "--prune", "--no-tags", "--update-shallow")
        wanted = ["+refs/heads/*:refs/heads/*", *([f"^refs/heads/{without}"] if without else [])]
        await self.git.reach(self.source, "fetch", *options, "--", self.source, *wanted)

    async def take_in(self, in_sandbox: InSandbox, *, files: bool = True, whole: bool = False) -> Exported:
        """Without `files` the snapshot is of the last commit, which is much quicker. A `whole` one can be put back."""
        everything = await take_export(self.git, in_sandbox, "whole" if whole else "files" if files else "commits")
        if not everything:
            return await self._remembered()
        shown = await self.git("show", "--no-patch", "--format=%P%n%s%n%b", everything)
        parents, subject, *places = shown.split("\n")
        if not parents:
            raise GitFailed("The workspace's export holds no snapshot.")
        snapshot, *others = parents.split()
        tip, last, start = await self.git.commits(f"{snapshot}^", TIP, START)
        unrelated = bool(tip and start and tip != start and not await self.git.maybe("merge-base", start, tip))
        if not tip:
            others += filter(None, [last])
        elif unrelated:
            if last and not await self.is_unrelated(last):
                await self.git("update-ref", FORMER, last)
            others += filter(None, [await self.git.commit(FORMER)])
        if tip:
            await self.note_authorship(tip, _UNFINISHED.get(subject), is_new=tip != last)
        if tip and tip != last:
            await self.git("update-ref", "--create-reflog", TIP, tip)  # The log keeps former tips for a while.
        return Exported(tip, snapshot, others, [place[:200] for place in places if place][:20], unrelated=unrelated)

    async def _remembered(self) -> Exported:
        tip = await self.git.commit(TIP) or await self.git.commit(START)
        tree = f"{tip}^{{tree}}" if tip else await self.git("mktree")
        parents = ["-p", tip] if tip else []
        snapshot = await self.git(*AS_MOSAIC, "commit-tree", "-m", "Uncommitted work", *parents, tree)
        return Exported(tip, snapshot, [], [_NO_REPOSITORY], remembered=True)

    async def is_unrelated(self, commit: str) -> bool:
        """Whether it has no history in common with the commit that the clone began at."""
        start = await self.git.commit(START)
        return bool(start and not await self.git.maybe("merge-base", start, commit))

    async def authorship(self, tip: str) -> Authorship:
        """A thread from Mosaic 0.2.0 is taken to have made all that it has ever had on top of the source's commit."""
        if not (found := Authorship.of(self.git.folder)):
            base = {*filter(None, [await self.git.commit(BASE)])}
            found = Authorship(given=base, built_on={*base})
            await found.learn(self.git, tip, f"--glob={QUEUED}", "--glob=refs/mosaic/checkpoints")
            found.save(self.git.folder)
        return found

    async def note_authorship(self, tip: str, unfinished: str | None, *, is_new: bool) -> None:
        authorship = await self.authorship(tip)
        if is_new:
            await authorship.learn(self.git, tip, "--not", f"--glob={GIVEN}", "--not")
        if is_new or authorship.unfinished.get(tip) != unfinished:
            authorship.unfinished.pop(tip, None)
            authorship.unfinished |= {tip: unfinished} if unfinished else {}
            authorship.save(self.git.folder)

    async def keep_queued(self, commit: str, still_needed: Collection[str]) -> None:
        """Keep the commit whatever the agent does to its branch, and let go of the others that were queued."""
        await self.authorship(commit)  # It may have yet to learn from those.
        queued = await list_refs(self.git, QUEUED)
        lines = [f"delete {ref}\n" for ref, name in queued.items() if name != commit and name not in still_needed]
        await self.git(
            "update-ref", "--stdin", stdin="".join([*lines, f"update {QUEUED}/{commit} {commit}\n"]).encode()
        )

    async def take_in_lfs(self, work: Exported, in_sandbox: InSandbox) -> set[lfs.Pointer]:
        """Returns the pointers that the agent's commits added. Their objects go to the mirror's store."""
        if not work.tip:
            return set()
        sources = (*filter(None, [await self.git.commit(BASE)]), "--exclude=mosaic/*", "--branches")
        pointers = await lfs.pointers_in(self.git, work.tip, "--not", *sources)
        await lfs.take_in(pointers, in_sandbox, self.git.folder)
        return pointers

    async def uncommitted(self, work: Exported) -> list[str]:
        names = await self.git("diff-tree", "-r", "-z", "--root", "--no-commit-id", "--name-only", work.snapshot)
        return names.split("\0")[:-1]

    async def elsewhere(self, work: Exported) -> list[str]:
        """Work that is neither under the agent's HEAD nor among its uncommitted files."""
        shown = [*filter(None, [work.tip]), "--exclude=mosaic/*", "--branches", "--tags"]
        aside = int(await self.git("rev-list", "--count", *work.others, "--not", *shown)) if work.others else 0
        return [f"{aside} commit(s) on other branches or in the stash"] * bool(aside) + work.unexported

    async def unpulled(self, work: Exported) -> int:
        """How many commits would be lost with the clone. The source's branches count as they were last fetched."""
        if not (heads := [*filter(None, [work.tip]), *work.others]):
            return 0
        kept = [*filter(None, [await self.git.commit(BASE), await self._pulled_elsewhere()])]

        async def count(*more: str) -> int:
            return int(await self.git("rev-list", "--count", *heads, "--not", "--branches", "--tags", *kept, *more))

        if lost := await count():  # A squash or a rebase keeps the changes, though not the commits.
            for commit in dict.fromkeys([work.tip, await self.git.commit(LANDED), await self.git.commit(PULLED)]):
                if commit and await self._has_landed(commit):
                    return await count(commit)
        return lost

    async def _pulled_elsewhere(self) -> str | None:
        """The commit that was pulled into a repository other than the source, if a branch there still holds it."""
        if is_local(self.source) or not (pulled := await self.git.commit(PULLED)):
            return None
        if not (place := await self.git.maybe("config", PULLED_INTO)):  # An older Mosaic kept no record of it.
            return None if pulled == await self.git.commit(PUSHED) else pulled
        try:
            holders = await list_refs(self.git.personal().at(Path(place)), "--contains", pulled, "refs/heads")
        except GitExited:  # The repository is gone, or the commit is.
            return None
        return pulled if holders else None

    async def is_merged(self, work: Exported) -> bool:
        """Whether it made commits, and the source has their changes: by a merge, a rebase or a squash."""
        start, pulled = await self.git.commit(START), await self.git.commit(PULLED)
        given = [*filter(None, [start]), f"--glob={GIVEN}"]
        if not work.tip or not (
            pulled not in (None, start) or await self.git("rev-list", "-1", work.tip, "--not", *given)
        ):
            return False
        return await self._has_landed(work.tip) and not await self._is_reverted(work.tip)

    async def _is_reverted(self, tip: str) -> bool:
        """Whether each branch that has the commits in its history has undone them since."""
        made = (await self.authorship(tip)).made
        own = [each for each in await read_commits(self.git, [tip], [await self.git.commit(BASE)]) if each.name in made]
        if not own or await list_refs(self.git, "--contains", tip, LANDED):  # The landings' records tell that.
            return False
        base = own[0].first_parent
        delivery = Delivery(
            base, tip, {each.name: each.subject for each in own}, await read_changes(self.git, base, tip)
        )
        holders = await list_refs(self.git, "--contains", tip, *await self.destinations())
        found = [await presence(self.git, holder, delivery) for holder in holders.values()]
        return bool(found) and all(each.is_taken_back for each in found)

    async def looks_merged(self) -> bool:
        """A guess at `is_merged` that writes nothing. It goes by the last tip taken in, and misses another's squash."""
        tip, start = await self.git.commit(TIP), await self.git.commit(START)
        if not tip or tip == start:
            return False
        if tip == await self.git.commit(LANDED):
            return True
        given = [*filter(None, [start]), f"--glob={GIVEN}"]
        if tip != await self.git.commit(PULLED) and not await self.git("rev-list", "-1", tip, "--not", *given):
            return False
        holder = self.git.personal().at(Path(self.source)) if is_local(self.source) else self.git
        with suppress(GitExited):  # The source lacks the commit, or is gone.
            branches = await self.destinations()
            return bool(branches and await list_refs(holder, "--contains", tip, *branches))
        return False

    async def held_by(self, branch: str, commits: list[str]) -> set[str]:
        """Those of the commits that the source's branch had when it was last fetched."""
        if not (commits and (tip := await self.git.commit(f"refs/heads/{branch}"))):
            return set()
        found = await self.git("cat-file", "--batch-check", stdin="\n".join(commits).encode())
        known = {line.split()[0] for line in found.split("\n") if not line.endswith("missing")}
        return known - {*(await self.git("rev-list", "--stdin", stdin="\n".join([f"^{tip}", *known]).encode())).split()}

    async def destinations(self) -> list[str]:
        """The branches that the work may be merged into: the one that it began on, and the trunk.

        If it began on none, or that one is gone, so may any recent branch that is no thread's.
        """
        branches = await list_refs(self.git, "--sort=-committerdate", "refs/heads")
        began_on = await self.git.maybe("symbolic-ref", "--quiet", "HEAD")
        others = (
            [] if began_on in branches else [name for name in branches if not name.startswith("refs/heads/mosaic/")]
        )
        return [
            name
            for name in dict.fromkeys([began_on, *_TRUNKS, *others[:_RECENT_BRANCHES]])
            if name and name in branches
        ]

    async def _has_landed(self, tip: str) -> bool:
        merged = await self.git.commit(MERGED) if await list_refs(self.git, "--contains", tip, LANDED) else None
        if merged and await list_refs(self.git, "--contains", merged, "refs/heads"):
            return True
        if not (branches := await self.destinations()):
            return False
        if await list_refs(self.git, "--contains", tip, *branches):
            return True
        if (start := await self.git.commit(START)) and await self.git("diff-tree", "--name-only", start, tip):
            for branch in branches:
                if await has_changes(self.git, branch, tip, await self.git.commit(BASE)):
                    return True
        return False
