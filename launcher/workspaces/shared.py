"""A `--workspace`: the person's own folder, shared with an agent."""

import os
from collections.abc import AsyncIterator
from pathlib import Path

from launcher.contract.refusal import Code, Refusal
from launcher.workspaces.git import Git


def real_folder(path: Path, what: str) -> Path:
    if not path.is_dir():
        raise Refusal(Code.NOT_FOUND, f"The {what} {path} is not a folder.")
    return Path(os.path.realpath(path))


async def hazards(git: Git) -> AsyncIterator[str]:
    """The ways past the read-only `.git` by which an agent could make the person's own git run a command."""
    workspace, dot_git = git.folder, git.folder / ".git"
    safer = "A clone (--repo) is the safe way."
    if dot_git.is_file():
        yield f"{dot_git} points outside the workspace, so git will not work in the sandbox. {safer}"
    if (workspace / ".gitmodules").exists():
        yield f"The agent can write the submodules' .git files, and so make your own git run commands. {safer}"
    if hooks := await git.maybe("config", "--show-scope", "--get-all", "--type=path", "core.hooksPath"):
        for scope, _, path in (line.partition("\t") for line in hooks.splitlines()):
            folder = Path(os.path.realpath(workspace / path))
            if scope != "command" and folder.is_relative_to(workspace) and not folder.is_relative_to(dot_git):
                yield f"The agent can write your git hooks in {folder}, which your own git runs. {safer}"
    if await git.maybe("config", "--local", "--get-regexp", r"^filter\..*\.(clean|smudge|process)$", "!^git-lfs "):
        yield f"Your own git runs this repository's filters, and the agent can write any in the workspace. {safer}"
