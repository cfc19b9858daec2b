"""Makes the commits on which tests are run for evidence, in the author's mirror."""

from collections.abc import Mapping
from dataclasses import dataclass

from launcher.engine.clones.mirrors import Mirrors
from launcher.features.checks.checkouts import Checkouts, Subject
from launcher.features.evidence.change import Change, crossed
from launcher.git.blobs import commit_with, store_blob
from launcher.records.threads import Thread


@dataclass(frozen=True)
class Trees:
    before: Subject
    old_on_new: Subject
    """The old tests on the new code."""
    new_on_old: Subject
    after: Subject


class TreeMaker:
    def __init__(self, mirrors: Mirrors, checkouts: Checkouts) -> None:
        self._mirrors = mirrors
        self._checkouts = checkouts

    async def of_change(self, thread: Thread, change: Change) -> Trees:
        assert change.base
        async with self._mirrors.exclusive(thread) as mirror:
            commits = (change.base, *await crossed(mirror.git, change), change.merged)
        return Trees(*[await self._checkouts.subject(thread, commit) for commit in commits])

    async def with_files(self, subject: Subject, contents: Mapping[str, bytes]) -> Subject:
        """Other contents for some of its files. Each keeps its mode."""
        assert subject.thread
        async with self._mirrors.exclusive(subject.thread) as mirror:
            git, files = mirror.git, {}
            for path, content in contents.items():
                listed = await git("ls-tree", subject.commit, "--", f":(literal){path}")
                files[path] = listed.partition(" ")[0], await store_blob(git, content)
            commit = await commit_with(git, subject.commit, files)
        return await self._checkouts.subject(subject.thread, commit)
