"""Gives a clone the source's hooks. They run only in the sandbox, because Mosaic's own git runs none."""

import glob
import os
import re
from dataclasses import replace
from pathlib import Path

from launcher.git.clone.extras import copy_extras
from launcher.git.clone.source_checkout import Checkout
from launcher.git.git import Git, is_local
from launcher.git.objects import configure

_FROM_GIT_LFS = re.compile(rb'#!/bin/sh\ncommand -v git-lfs .*\ngit lfs [a-z-]+ "\$@"\n?')
_ON_COMMIT = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")


def carry_hooks(source: Checkout, clone: Path) -> list[str]:
    """Runs in a worker thread, before the clone's first run. Returns what the person should know."""
    folder, inside = _hooks_of(source)
    notes = []
    if source.files and inside:
        configure(clone / ".git", [("core.hooksPath", str(inside))])
        if inside.parts and folder.is_dir():  # A tool such as husky makes files there that are not committed.
            notes = copy_extras(source.files, clone, [glob.escape(str(inside))])
        installed = clone / inside
    else:
        installed = clone / ".git/hooks"
        if folder.is_dir():
            _copy_folder(source, folder, installed, clone)
    for name in _ON_COMMIT:
        if os.access(folder / name, os.X_OK) and (installed / name).is_symlink() and not (installed / name).exists():
            notes.append(
                f"The {name} hook leads to a file that is not committed. Add that file to the project's `copy`."
            )
    if names := [name for name in _ON_COMMIT if os.access(installed / name, os.X_OK)]:
        notes.append(
            f"Your git hooks ({', '.join(names)}) run for the agent's commits, inside the sandbox. "
            "If they need a program that is not there, add it with `sandbox.readOnly` or the project's `setup`."
        )
    return notes


async def hooks_among_files(git: Git, source: str) -> str | None:
    """The folder of the source's working tree from which its git takes hooks, if it does."""
    if not is_local(source):
        return None
    _, inside = _hooks_of(await Checkout.read(git.at(Path(source))))
    return str(inside) if inside and inside.parts else None


def _hooks_of(source: Checkout) -> tuple[Path, Path | None]:
    """The folder, and its path in the working tree if it lies there."""
    folder = source.path("core.hookspath") or source.common_dir / "hooks"
    return folder, source.among_files(folder) or source.among_files(folder.resolve())


def _copy_folder(source: Checkout, folder: Path, copy: Path, clone: Path) -> None:
    copy.mkdir(exist_ok=True)
    # The hooks of a linked worktree are the main one's, and so are the files that their symlinks lead to.
    main = replace(source, files=source.common_dir.parent) if source.common_dir.name == ".git" else source
    for hook in folder.iterdir():
        target = copy / hook.name
        if hook.suffix == ".sample" or hook.name == ".git":
            continue
        if not hook.is_symlink():
            if hook.is_dir():
                _copy_folder(source, hook, target, clone)
                continue
        elif inside := main.among_files(folder / hook.readlink()):
            target.symlink_to(os.path.relpath(clone / inside, copy))
            continue
        # git-lfs installs its own hooks, which would only fail in a sandbox that lacks it.
        if hook.is_file() and not _FROM_GIT_LFS.fullmatch(text := main.content(hook)):
            target.write_bytes(text)
            target.chmod(hook.stat().st_mode & 0o755 | 0o600)
