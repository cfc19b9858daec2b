"""Follows the links and imports in a person's files, except where an agent may have planted them.

An agent can write in a folder that was shared with `--workspace`, and what it wrote outlasts its thread. So Mosaic
remembers every such folder, and follows no link or import that leads out of one.
"""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from launcher.system.files import replace_file

_RECORD = "shared-folders.json"
_MAX_LINKS = 40


class NotFollowed(OSError):
    """A path leads somewhere that Mosaic will not go."""


@dataclass(frozen=True)
class SharedFolders:
    folders: tuple[Path, ...] = ()
    """The real path of each folder in which an agent could write."""

    def resolve(self, path: Path, named_in: Path | None = None) -> Path:
        """Return the real path. `named_in` is the real path of the file or folder that refers to it, if one does."""
        referrers = [named_in] if named_in else []
        real, remaining = Path("/"), list(path.absolute().parts)
        while remaining:
            step = Path(os.path.normpath(real / remaining.pop(0)))
            if not step.is_symlink():
                real = step
            elif len(referrers) > _MAX_LINKS:
                raise NotFollowed("its links form a loop")
            else:
                referrers.append(step)
                remaining[:0] = step.readlink().parts
        for folder in self.folders:
            if not real.is_relative_to(folder) and any(each.is_relative_to(folder) for each in referrers):
                raise NotFollowed(f"it leads out of {folder}, where an agent could write")
        return real


def shared_folders(data_root: Path) -> SharedFolders:
    """The folders that were ever shared, and the data root, which holds the clones."""
    return SharedFolders((Path(os.path.realpath(data_root)), *once_shared(data_root)))


def once_shared(data_root: Path) -> list[Path]:
    return [Path(folder) for folder in _recorded(data_root)]


def remember_shared(data_root: Path, workspace: Path) -> None:
    """Call this before an agent can write in `workspace`."""
    if str(workspace) not in (recorded := _recorded(data_root)):
        replace_file(data_root / _RECORD, json.dumps([*recorded, str(workspace)], indent=1).encode())


def _recorded(data_root: Path) -> list[str]:
    record = data_root / _RECORD
    return json.loads(record.read_bytes()) if os.path.exists(record) else []
