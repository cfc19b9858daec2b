"""Mounts a person's skills, wherever their symlinks lead."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from adapters.protocol import sandbox_paths
from launcher.config.shared_folders import NotFollowed, SharedFolders
from launcher.contract.refusal import InvalidConfig
from sandbox.plan import KERNEL_FOLDERS, Bind, overlap

MAX_MOUNTS = 500
MAX_DEPTH = 30


class Skills:
    """The mounts that show a folder of skills with every link resolved, since a link would dangle in a sandbox."""

    def __init__(self, folder: Path | None, shared: SharedFolders, private: Sequence[Path]) -> None:
        self.mounts: list[Bind] = []
        self.left_out: list[str] = []
        """Names each path that is not mounted, and says why."""
        self._shared = shared
        self._forbidden = [*KERNEL_FOLDERS, Path("/dev"), *(Path(os.path.realpath(path)) for path in private)]
        if folder and not folder.is_dir():
            raise InvalidConfig(f"The config names the skills in {folder}, which is not a folder.")
        if folder:
            self._add(folder, Path(sandbox_paths.SKILLS), ())

    def _add(self, path: Path, target: Path, around: tuple[Path, ...]) -> None:
        """Show `path` at `target`. `around` has the real folders through which it was reached."""
        try:
            real = self._shared.resolve(path)
            self._check(real, around)
            if around and not (real.is_dir() and _has_links_out(real)):
                self.mounts.append(Bind(real, target, resolved=True))
                return
            for name in sorted(os.listdir(real)):
                if around or not name.startswith("."):
                    self._add(real / name, target / name, (*around, real))
        except OSError as error:
            self.left_out.append(f"{str(path)[:300]!r}: {error.strerror or error}")

    def _check(self, real: Path, around: tuple[Path, ...]) -> None:
        if not (real.is_dir() or real.is_file()):
            raise NotFollowed("it leads to no file or folder")
        if any(folder.is_relative_to(real) for folder in around):
            raise NotFollowed("it leads to a folder that holds it")
        if around and any(overlap(real, path) for path in self._forbidden):
            raise NotFollowed("it leads to files that no sandbox may see")
        if len(self.mounts) >= MAX_MOUNTS or len(around) > MAX_DEPTH:
            raise NotFollowed("the skills have too many links")


def _has_links_out(folder: Path) -> bool:
    """Whether a link in the folder would break if the folder were mounted elsewhere."""
    for link in _links(folder):
        destination = os.path.normpath(link.parent.relative_to(folder) / link.readlink())
        if destination.partition("/")[0] in ("", "..") or not link.exists():
            return True
    return False


def _links(folder: Path) -> Iterator[Path]:
    waiting = [str(folder)]
    while waiting:
        for entry in list(os.scandir(waiting.pop())):
            if entry.is_symlink():
                yield Path(entry)
            elif entry.is_dir():
                waiting.append(entry.path)
