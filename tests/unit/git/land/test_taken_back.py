"""Whether a branch still has what has landed on it, after a person has been at work there."""

import subprocess

import pytest

from launcher.git.git import Git
from launcher.git.land.taken_back import Delivery, presence, read_changes
from tests.support.instance import commit, git

PRUNE = "git reflog expire --expire=now --all; git gc -q --prune=now"


@pytest.mark.parametrize(
    ("by_hand", "is_gone"),
    [
        ("true", False),
        ("git revert --no-edit HEAD", True),
        ("git revert --no-edit HEAD^", True),
        ("git revert -n HEAD HEAD^; git commit -m Oops", True),
        ("git revert --no-edit HEAD; git revert --no-edit HEAD", False),
        ("git revert --no-edit HEAD^; echo other >a; git commit -am Other", True),
        ("git reset --hard HEAD~2", True),
        ("git reset --hard HEAD^", True),
        (f"git reset --hard HEAD~2; {PRUNE}", True),
        ("git commit --amend -m Reworded", False),
        ("echo polished >new; git commit -a --amend -m Reworded", False),
        ("git checkout HEAD~2 a; git commit --amend --no-edit", False),
        ("git reset --soft HEAD~2; git commit -m Squashed", False),
        ("git rebase --onto HEAD~3 HEAD~2; echo later >a; git commit -am Later", False),
        (f"git rebase --onto HEAD~3 HEAD~2; {PRUNE}", False),
        ("echo later >a; git commit -am Later", False),
        ("git mv new renamed; git checkout HEAD~2 a; git commit -m Rename", False),
        ('git commit --allow-empty -m "This reverts commit $(git rev-parse HEAD)."', False),
    ],
)
async def test_only_work_that_is_really_gone_counts_as_taken_back(source, thread, by_hand, is_gone):
    commit(thread.clone, "a", "landed\n")
    commit(thread.clone, "new", "a new file\n")
    landed = await thread.land()
    git(source, "config", "user.name", "Person")
    git(source, "config", "user.email", "person@example.org")
    subprocess.run(["sh", "-ec", by_hand], cwd=source, check=True, capture_output=True)  # noqa: ASYNC221
    theirs = Git(source, thread.mirror.git.environment)
    subjects = landed.commits
    delivery = Delivery(landed.base, landed.commit, subjects, await read_changes(theirs, landed.base, landed.commit))
    assert (await presence(theirs, git(source, "rev-parse", "main"), delivery)).is_taken_back == is_gone
