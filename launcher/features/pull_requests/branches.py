"""The branch of a thread's pull request on the forge. Mosaic never drops a commit that somebody has put there."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import count
from weakref import WeakValueDictionary

import trio

from launcher.contract import views
from launcher.engine.clones.mirrors import Mirrors
from launcher.forges.pull_requests import PullRequests
from launcher.git import lfs
from launcher.git.clone.create import branch_of
from launcher.git.forge_remote import Remote
from launcher.git.mirror import pull_and_push
from launcher.git.mirror.mirror import PUSHED, THEIRS, Exported, Mirror
from launcher.git.objects import set_refs
from launcher.records import Records
from launcher.records.pull_requests import PullRequest
from launcher.records.threads import Thread

_THERE = "refs/mosaic/branch-there"


@dataclass(frozen=True)
class Branch:
    """It is for one task at a time."""

    records: Records
    thread: Thread
    mirror: Mirror
    remote: Remote

    async def record(self, forge: PullRequests, repository: str) -> PullRequest:
        """That of the thread's unmerged pull request, or of one that is about to be opened."""
        if (found := self.records.pull_requests.unmerged_of(self.thread.id)) and found.repository == repository:
            return found
        usual, git = branch_of(self.thread.name), self.mirror.git
        is_open, there = await forge.find_open(usual), await self.remote.branches(git, usual, f"{usual}-*")
        # An earlier release has pushed without a record. Any other branch of that name is an earlier thread's.
        pushed = None if self.records.pull_requests.last_of(self.thread.id) else await git.commit(PUSHED)
        if pushed and (is_open or there.get(usual) == pushed):
            name = usual
        else:
            names = (f"{usual}-{number}" if number > 1 else usual for number in count(1))
            name, pushed = next(name for name in names if name not in there), None
        new = PullRequest(self.thread.project, self.thread.id, repository, name, head=pushed, ours=pushed)
        return self.records.pull_requests.add(new)

    async def catch_up(self, record: PullRequest) -> PullRequest:
        """Takes in what the branch has now. The forge's API may lag behind a push, so git is asked."""
        git, record = self.mirror.git, self.records.pull_requests.get(record.id)
        head = await self.remote.fetch(git, f"refs/heads/{record.branch}", _THERE)
        if head in (None, record.head):
            return record
        assert head
        is_ours = head == record.ours  # A kill has come between the push and its record.
        await set_refs(git, {PUSHED: head} if is_ours else {PUSHED: head, f"{THEIRS}/{record.branch}": head})
        return self.records.pull_requests.update(record, head=head, theirs=record.theirs if is_ours else head)

    async def push(self, record: PullRequest, tip: str, work: Exported, pointers: set[lfs.Pointer]) -> views.Pulled:
        """`work` ends at the commit to push, which stands for the thread's `tip`."""
        self.records.pull_requests.update(record, ours=work.tip, tip=tip)
        pushed = await pull_and_push.push(self.mirror, work, record.branch, pointers, self.remote)
        self.records.pull_requests.update(record, head=work.tip)
        return pushed


@dataclass(frozen=True)
class Branches:
    records: Records
    mirrors: Mirrors
    _locks: WeakValueDictionary[int, trio.Lock] = field(default_factory=WeakValueDictionary)

    @asynccontextmanager
    async def of(self, thread: Thread) -> AsyncIterator[Branch]:
        with self.mirrors.opened(thread) as (mirror, _):
            lock = self._locks.setdefault(thread.id, trio.Lock())
            async with lock, self.mirrors.forges.remote(thread.project, mirror) as remote:
                yield Branch(self.records, thread, mirror, remote)
