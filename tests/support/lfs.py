"""Makes a repository use Git LFS."""

import pytest

from fixtures import pinned
from tests.support.instance import commit, git


def installed(finder):
    try:
        return finder()
    except pinned.NotInstalled as reason:
        pytest.skip(str(reason))


def use_lfs(repo):
    installed(pinned.git_lfs)
    git(repo, "lfs", "install", "--local")
    commit(repo, ".gitattributes", "*.bin filter=lfs -text\n")
    commit(repo, "old.bin", "old content\n")
