"""The text files that the config names, and the files that they import with `@path`."""

import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from launcher.config.shared_folders import NotFollowed, SharedFolders

MAX_BYTES = 1 << 20
MAX_IMPORTS = 100

_CODE_COMMENT_OR_IMPORT = re.compile(
    r"""
      ^[ \t]*(?P<fence>`{3,}(?=[^`\n]*$)|~{3,}) .*? (?:\n[ \t]*(?P=fence)[`~]*[ \t]*$|\Z)
    | (?<!`)(?P<ticks>`{1,8})(?!`) (?:(?!\n[ \t]*\n).)+? (?<!`)(?P=ticks)(?!`)
    | <!-- .*? (?:-->|\Z)
    | (?<![^\s(*_]) @(?P<path>(?:\\[ ]|[^\s`\0])+)
    """,
    re.VERBOSE | re.MULTILINE | re.DOTALL,
)
_LOOKS_LIKE_A_FILE = re.compile(r"~/|\.{0,2}/|.*\.(md|txt)$")
"""A word such as `@alice` or `@types/node` that names no file is prose, and is not reported."""


class TextFile:
    """A file that is read with the config."""

    def __init__(self, path: Path, shared: SharedFolders) -> None:
        self.text = _read(shared.resolve(path))


class Instructions(TextFile):
    """A text file whose `text` goes on with each file that it imports, directly or not, once."""

    def __init__(self, path: Path, shared: SharedFolders) -> None:
        super().__init__(path, shared)
        self.left_out: list[str] = []
        """Names each import that could not be read, and says why."""
        self._shared = shared
        self._seen = {real := shared.resolve(path)}
        self._add_imports(self.text, path, real)

    def _add_imports(self, text: str, importer: Path, real_importer: Path) -> None:
        for name in _imports(text):
            # Where the importer is a link into dotfiles, its neighbour may lie beside either end of the link.
            places = [folder / os.path.expanduser(name) for folder in (real_importer.parent, importer.parent)]
            path = next(filter(os.path.lexists, places), places[0])
            if not (os.path.isfile(path) or _LOOKS_LIKE_A_FILE.match(name)):
                continue
            try:
                real = self._shared.resolve(path, named_in=real_importer)
                if real in self._seen:
                    continue
                if len(self._seen) > MAX_IMPORTS:
                    raise NotFollowed(f"there are over {MAX_IMPORTS} imports")
                imported = _read(real)
            except (OSError, UnicodeError) as error:
                self.left_out.append(f"{name[:200]!r} in {importer}: {getattr(error, 'strerror', None) or error}")
                continue
            self._seen.add(real)
            self.text += f"\n\n## Imported as @{name}\n\n{imported}"
            self._add_imports(imported, path, real)


def _imports(text: str) -> Iterator[str]:
    for found in _CODE_COMMENT_OR_IMPORT.finditer(text):
        if name := (found["path"] or "").partition("#")[0].rstrip(".,;:!?)*_"):
            yield name.replace("\\ ", " ")


def _read(real: Path) -> str:
    """Read a file by its real path. An agent may have put a link or a pipe there since the path was resolved."""
    with open(real, "rb", opener=lambda path, flags: os.open(path, flags | os.O_NONBLOCK)) as file:
        if os.readlink(f"/proc/self/fd/{file.fileno()}") != str(real):
            raise NotFollowed("it was replaced while it was being read")
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            raise NotFollowed("it is not a regular file")
        if len(content := file.read(MAX_BYTES + 1)) > MAX_BYTES:
            raise NotFollowed("it is larger than 1 MiB")
    return content.decode("utf-8-sig")
