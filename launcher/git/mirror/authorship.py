"""Which commits a thread has made itself. Its mirror notes that as it takes them in.

History alone cannot tell later: the person may rewrite the commit that the thread began at, or put the thread's
commits on a branch of theirs.
"""

from pathlib import Path

import msgspec

from launcher.git.commits import commit_names
from launcher.git.git import Git
from launcher.system.files import replace_file

_FILE = "authorship.json"


class Authorship(msgspec.Struct):
    given: set[str] = set()
    """The commits, with all under them, that the clone had from the start."""
    made: set[str] = set()
    built_on: set[str] = set()
    """Its start, and the parents of those that it has made, where they are not its own."""
    unfinished: dict[str, str] = {}
    """The commits at which the clone was last seen in the middle of an operation, such as a rebase."""

    @classmethod
    def of(cls, mirror: Path) -> "Authorship | None":
        """None if the thread is from Mosaic 0.2.0, and its clone has not been read since."""
        try:
            return msgspec.json.decode((mirror / _FILE).read_bytes(), type=cls)
        except FileNotFoundError:
            return None

    def save(self, mirror: Path) -> None:
        replace_file(mirror / _FILE, msgspec.json.encode(self))

    async def learn(self, git: Git, tip: str, *options: str) -> None:
        """Note the commits under `tip` that it was not given. `options` name more revisions, as for `git rev-list`."""
        found = await commit_names(git, [tip], self.given, "--boundary", *options)
        self.made |= {name for name in found if not name.startswith("-")}
        self.built_on |= {name[1:] for name in found if name.startswith("-")} - self.made
