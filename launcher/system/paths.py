"""Where things lie under the data root.

```
mosaic.db  host.sock  supervisor.log  shared-folders.json  reserve  id-floor
check-logs/  histories/  locks/  prepared/  runners/  scratch/  set-aside/  snapshots/
threads/NAME-XXXXXXXX/
    home/  workspace/  history/  files/  mirror.git/  stores/SESSION/  thread.json  message-keys.jsonl
```

The database is SQLite in WAL mode, synced at every commit. Numbered migrations bring it up to date in one transaction,
after a snapshot, and one from a newer Mosaic is refused. A snapshot is named like
`20261226T105305.123456Z-format8-daily.db`, and is verified before it gets that name.

`thread.json` holds the thread's rows, and `message-keys.jsonl` the keys of its messages, so that `mosaic repair` can
adopt it without the database. The file of keys is never pruned, because with no snapshot every key is needed. A
thread's folder has the empty file `being-made` or `being-removed` during those, and the next supervisor finishes what
such a mark shows. It never deletes a folder without one.

`shared-folders.json` lists the folders that were ever given to `--workspace`. Mosaic follows no link or import that
leads out of one, because an agent may have planted it. Once you have checked a folder, you can delete its entry.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path


@dataclass(frozen=True)
class ThreadFolder:
    path: Path

    @property
    def home(self) -> Path:
        return self.path / "home"

    @property
    def workspace(self) -> Path:
        """Exists only for a thread with a private workspace."""
        return self.path / "workspace"

    @property
    def mirror(self) -> Path:
        """The bare repository through which all code enters and leaves a clone. Only the host writes it."""
        return self.path / "mirror.git"

    @property
    def history(self) -> Path:
        """Hard links to the packs that the clone shares with its source's other threads. Only the host writes here."""
        return self.path / "history"

    @property
    def files(self) -> Path:
        """The files that were attached to its messages. Only the host writes here."""
        return self.path / "files"

    @property
    def prepared_names(self) -> Path:
        """Lists what the workspace and the home were given of the project's `prepare`."""
        return self.path / "prepared-names"

    @property
    def being_made(self) -> Path:
        """An empty file that is there until the thread is on record. No agent has worked in the folder yet."""
        return self.path / "being-made"

    @property
    def being_removed(self) -> Path:
        """An empty file that says that the thread's removal was asked for, and has begun."""
        return self.path / "being-removed"

    @property
    def is_leftover(self) -> bool:
        """Whether the folder is half made or half removed, and so holds no thread that could be adopted."""
        return self.being_made.exists() or self.being_removed.exists()

    @property
    def stores(self) -> Path:
        return self.path / "stores"

    def store(self, session: str) -> Path:
        return self.path.joinpath("stores", session)


@dataclass(frozen=True)
class DataRoot:
    path: Path
    """With symlinks resolved."""

    @property
    def database(self) -> Path:
        return self.path / "mosaic.db"

    @property
    def reserve(self) -> Path:
        """Holds the room that a supervisor needs to start on a full disk."""
        return self.path / "reserve"

    @property
    def snapshots(self) -> Path:
        """Holds copies of the database."""
        return self.path / "snapshots"

    @property
    def repair_report(self) -> Path:
        """Exists only while a repair is putting its new database in place."""
        return self.path / "repairing" / "report.json"

    @property
    def set_aside(self) -> Path:
        """Holds a folder for each repair, with the database that it replaced and its report."""
        return self.path / "set-aside"

    @property
    def histories(self) -> Path:
        """Holds a folder for each source, with the packs that its threads share."""
        return self.path / "histories"

    @property
    def check_logs(self) -> Path:
        """Holds a file for each run of a check that is on record."""
        return self.path / "check-logs"

    @property
    def locks(self) -> Path:
        return self.path / "locks"

    @property
    def runners(self) -> Path:
        """Holds the copy of the runner that sandboxes mount, named by the hash of its content."""
        return self.path / "runners"

    @property
    def prepared(self) -> Path:
        """Holds what each project's `prepare` left, as PROJECT/KEY. No sandbox mounts it."""
        return self.path / "prepared"

    @property
    def scratch(self) -> Path:
        """Threads that are half made or half removed, and the checkouts of checks. Emptied at every start."""
        return self.path / "scratch"

    @cached_property
    def threads(self) -> Path:
        return self.path / "threads"

    def thread(self, folder: str) -> ThreadFolder:
        return ThreadFolder(self.threads / folder)
