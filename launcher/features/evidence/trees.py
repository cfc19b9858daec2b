"""Makes the commits on which tests are run for evidence, in the author's mirror."""

from collections.abc import Mapping
from dataclasses import dataclass

from launcher.engine.clones.mirrors import Mirrors
from launcher.features.checks.checkouts import Subject
from launcher.features.evidence.change import Change, crossed
from launcher.git.blobs import commit_with, store_blob


@dataclass(frozen=True)
class Trees:
    before: Subject
    old_on_new: Subject
    """The old tests on the new code."""
    new_on_old: Subject
    after: Subject


class TreeMaker:
    def __init__(self, mirrors: Mirrors) -> None:
        self._mirrors = mirrors

    async def of_change(self, after: Subject, change: Change) -> Trees:
        assert after.thread and change.base
        async with self._mirrors.exclusive(after.thread) as mirror:
            old_on_new, new_on_old = await crossed(mirror.git, change)
        return Trees(await after.at(change.base), await after.at(old_on_new), await after.at(new_on_old), after)

    async def with_files(self, subject: Subject, contents: Mapping[str, bytes]) -> Subject:
        """Other contents for some of its files. Each keeps its mode."""
        assert subject.thread
        async with self._mirrors.exclusive(subject.thread) as mirror:
            git, files = mirror.git, {}
            for path, content in contents.items():
                listed = await git("ls-tree", subject.commit, "--", f":(literal){path}")
                files[path] = listed.partition(" ")[0], await store_blob(git, content)
            commit = await commit_with(git, subject.commit, files)
        return await subject.at(commit)
