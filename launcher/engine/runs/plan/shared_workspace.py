"""A `--workspace`: the person's own folder, shared with an agent."""

import os
import re
from collections.abc import AsyncIterator
from pathlib import Path

from launcher.contract.refusal import GitFailed, NotFound, Refusal
from launcher.git.clone.create import repository_around
from launcher.git.clone.source_checkout import Checkout
from launcher.git.git import Git


def real_folder(path: Path, what: str) -> Path:
    if not path.is_dir():
        raise NotFound(f"The {what} {path} is not a folder.")
    return Path(os.path.realpath(path))


async def is_repository(git: Git) -> bool:
    """Whether the folder is the top of one. A folder can be shared even if git cannot read it, as `hazards` says."""
    try:
        return await repository_around(git) == git.folder
    except GitFailed:
        return False


async def hazards(git: Git) -> AsyncIterator[str]:
    """Where git will not work inside, and the ways by which an agent could make the person's own git run a command."""
    workspace, dot_git = git.folder, git.folder / ".git"
    safer, broken = "A clone (--repo) is the safe way.", "so git will not work in the sandbox."
    try:
        top = await repository_around(git)
    except Refusal as refusal:
        yield f"{refusal} So git {'will' if dot_git.is_file() else 'may'} not work in the sandbox either."
        return
    if not top:
        return
    checkout = await Checkout.read(git.at(top))
    if top != workspace:
        yield f"The workspace is only a part of the repository {top}, {broken} {safer}"
    elif dot_git.is_file():
        yield f"{dot_git} points outside the workspace, {broken} {safer}"
    elif checkout.content(checkout.common_dir / "objects/info/alternates").strip():
        yield f"The repository borrows objects from another, {broken} `git repack -a` copies them in. {safer}"
    elif checkout.is_partial:
        yield "The repository is a partial clone, so git will not work in the sandbox for what it has not fetched."
    if (workspace / ".gitmodules").exists():
        yield f"The agent can write the submodules' .git files, and so make your own git run commands. {safer}"
    if hooks := checkout.path("core.hookspath"):
        folder = Path(os.path.realpath(hooks))
        if folder.is_relative_to(workspace) and not folder.is_relative_to(dot_git):
            yield f"The agent can write your git hooks in {folder}, which your own git runs. {safer}"
    filters = (s for s in checkout.settings if re.fullmatch(r"filter\..*\.(clean|smudge|process)", s.key))
    if any(setting.scope == "local" and not setting.value.startswith("git-lfs ") for setting in filters):
        yield f"Your own git runs this repository's filters, and the agent can write any in the workspace. {safer}"
