"""A thread's clone and mirror without a supervisor. The test plays the agent, with git on the host."""

import os

from launcher.contract.refusal import Refusal
from launcher.git.clone.create import TIP, Beginning, make_clone
from launcher.git.clone.history import Histories
from launcher.git.clone.populate import Circumstances
from launcher.git.git import Git
from launcher.git.land.merge import Wording, find_target
from launcher.git.land.move_branch import Move
from launcher.git.land.own_work import Past
from launcher.git.land.proposal import propose
from launcher.git.mirror.mirror import GIVEN, MERGED, Mirror
from launcher.system.paths import ThreadFolder
from tests.support.instance import git

METHODS = ["rebase", "merge", "squash"]
WORDING = Wording("coder", "The task", "Closes #12")


class Thread:
    def __init__(self, folder, source):
        self.folder, self.clone, self.landed, self.settled = ThreadFolder(folder), folder / "workspace", [], []
        environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "GIT_CONFIG_NOSYSTEM": "1"}
        self.mirror = Mirror(Git(self.folder.mirror, environment), str(source))

    async def begin(self, **beginning):
        self.folder.path.mkdir()
        given = Circumstances("coder", untouched=True, has_git_lfs=False)
        host, histories = self.mirror.git.at(self.folder.path), Histories(self.folder.path / "histories")
        async for _ in make_clone(host, self.mirror.source, self.folder, Beginning(**beginning), given, histories):
            pass
        return self

    async def take_in(self):
        git(self.folder.mirror, "fetch", "-q", self.clone, f"+HEAD:{TIP}")
        await self.mirror.note_authorship(tip := git(self.clone, "rev-parse", "HEAD"), None, is_new=True)
        return tip

    async def sync(self):
        await self.take_in()
        await self.mirror.refresh()
        for tip in git(self.folder.mirror, "rev-parse", "--branches").split():
            git(self.folder.mirror, "update-ref", f"{GIVEN}/{tip}", tip)
        git(self.clone, "fetch", "-q", self.folder.mirror, "+refs/heads/*:refs/remotes/origin/*")

    async def propose(self, method="rebase", wording=WORDING, target=None, tip=None):
        await self.mirror.refresh()
        target, past = target or await find_target(self.mirror, "main"), Past([*self.landed, "1" * 40], self.settled)
        return await propose(self.mirror, target, tip or await self.take_in(), method, wording, past)

    async def combine(self, *arguments, **options):
        if isinstance(outcome := (await self.propose(*arguments, **options)).outcome, Refusal):
            raise outcome
        git(self.folder.mirror, "update-ref", MERGED, outcome.commit)
        return outcome

    def move(self, combined):
        return Move(self.mirror, "main", combined.base, combined.commit, 1)

    async def advance(self, combined):
        await self.move(combined).make()

    async def land(self, method="rebase", wording=WORDING):
        await self.advance(combined := await self.combine(method, wording))
        self.landed.insert(0, await self.take_in())
        self.settled += combined.originals
        return combined


def status(folder):
    return git(folder, "status", "--porcelain").split()


def program(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
