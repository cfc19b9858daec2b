"""What Mosaic knows of the person's own checkout, so that a clone can behave like it."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from launcher.git.git import Git, GitExited, Setting
from launcher.system.safe_open import open_regular


@dataclass(frozen=True)
class Checkout:
    git: Git
    files: Path | None
    """The top of the working tree. A bare repository has none."""
    git_dir: Path
    common_dir: Path
    """The same as `git_dir`, except in a linked worktree."""
    object_format: str
    settings: list[Setting]

    @classmethod
    async def read(cls, git: Git) -> "Checkout":
        git = git.personal()
        questions = ("--is-inside-work-tree", "--git-dir", "--git-common-dir", "--show-object-format")
        answers = os.fsdecode(await git.output("rev-parse", "--path-format=absolute", *questions))
        has_files, git_dir, common_dir, object_format = answers.removesuffix("\n").split("\n")
        files = git.folder if has_files == "true" else None
        return cls(git, files, Path(git_dir), Path(common_dir), object_format, await git.settings())

    def get(self, key: str) -> str | None:
        """The key is in lower case."""
        return next((setting.value for setting in reversed(self.settings) if setting.key == key), None)

    def is_on(self, key: str) -> bool:
        return _is_true(self.get(key) or "")

    def path(self, key: str) -> Path | None:
        if not (value := self.get(key)):
            return None
        if value.startswith("~/"):
            return self.home / value[2:]
        return (self.files or self.git.folder) / os.path.expanduser(value)

    @property
    def home(self) -> Path:
        return Path(self.git.environment.get("HOME", "/"))

    @property
    def is_partial(self) -> bool:
        promisors = (s for s in self.settings if s.key.startswith("remote.") and s.key.endswith(".promisor"))
        return bool(self.get("extensions.partialclone")) or any(_is_true(s.value) for s in promisors)

    @property
    def lfs_store(self) -> Path:
        return self.common_dir / (self.get("lfs.storage") or "lfs")

    def git_dirs(self) -> list[Path]:
        """Those of all the repository's worktrees."""
        return [self.common_dir, *self.common_dir.glob("worktrees/*")]

    async def has_changes(self) -> bool:
        """This runs the person's filters, so ask only where no agent has written the files. It enters no submodule."""
        if not self.files:
            return False
        place = (f"--git-dir={self.git_dir}", f"--work-tree={self.files}")
        options = ("--porcelain", "--untracked-files=normal", "--ignore-submodules=dirty")
        try:
            return bool(await self.git.at(self.files)(*place, "status", *options))
        except GitExited:  # A broken filter is no reason to refuse a clone, but it may hide a change.
            return True

    def among_files(self, path: Path) -> Path | None:
        """The path from the top of the working tree, if it lies there and outside `.git`."""
        path = Path(os.path.normpath(path))
        if self.files and path.is_relative_to(self.files) and not path.is_relative_to(self.files / ".git"):
            return path.relative_to(self.files)
        return None

    def content(self, path: Path) -> bytes:
        """Empty if there is no such file. No symlink in the working tree is followed, as an agent may have made it."""
        with suppress(OSError):
            if not (self.files and (name := self.among_files(path))):
                return path.read_bytes()
            with open_regular(self.files, str(name)) as descriptor, open(descriptor, "rb", closefd=False) as file:
                return file.read()
        return b""


def _is_true(value: str) -> bool:
    return value.lower() not in ("", "false", "no", "off", "0")
