"""The process of `mosaic repair`. It prints one JSON value: the report, or a refusal."""

import errno
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from launcher.client import Client, NotRunning
from launcher.config.load import Settings, load_settings
from launcher.contract import views
from launcher.contract.failures import as_refusal
from launcher.contract.refusal import AlreadyExists, DatabaseDamaged, Refusal, StorageFailed, Unavailable
from launcher.records.storage.damage import format_of
from launcher.records.storage.database import is_for_lack_of_room, pending_migrations
from launcher.records.storage.repair import repairing
from launcher.records.storage.reserve import Reserve
from launcher.repair.adopt import adopt, new_report, unowned_folders
from launcher.repair.restore import find_damage, finish, prepare
from launcher.system.paths import DataRoot

SHUTDOWN_SECONDS = 60


def main(config: str, snapshot: str | None = None) -> int:
    try:
        print(json.dumps(repair(load_settings(config, dict(os.environ)), Path(snapshot) if snapshot else None)))
    except Exception as error:
        refusal = as_refusal(error)
        print(json.dumps({"error": {"code": refusal.code, "message": refusal.message}}))
        return 1
    return 0


def repair(settings: Settings, chosen: Path | None) -> views.Repaired:
    root = DataRoot(settings.root.resolve())
    with _making_room(root):
        return _repair(root, settings, chosen)


@contextmanager
def _making_room(root: DataRoot) -> Iterator[None]:
    """`rm` and `du` need a sound database, so the usual advice on a full disk would lead in a circle."""
    try:
        yield
    except Refusal as refusal:
        if not is_for_lack_of_room(refusal):
            raise
        raise _no_room(root) from None
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise _no_room(root) from None


def _no_room(root: DataRoot) -> Refusal:
    advice = f"Delete something there by hand (`du -sh {root.threads}/*/*` shows what is large), and run this again."
    return StorageFailed(f"The disk of {root.path} has no room for the repair. {advice}")


def _repair(root: DataRoot, settings: Settings, chosen: Path | None) -> views.Repaired:
    damage = find_damage(root)
    if not (damage or chosen or unowned_folders(root)):
        return new_report()
    root.path.mkdir(0o700, parents=True, exist_ok=True)
    with _alone(root, settings.path, may_shut_down=bool(damage)):
        damage = damage and find_damage(root)  # A supervisor's last writes may have replaced a bad page.
        if root.repair_report.exists():
            report = finish(root)
            if not chosen or report["snapshot"] == str(chosen):
                return report
            damage = None
        if damage or chosen:
            prepare(root, settings, damage, chosen)
            return finish(root)
        pending_migrations(root.database, format_of(root.database))  # This refuses a newer format.
        report = new_report()
        with repairing(root.database) as database:
            adopt(database, settings, unowned_folders(root), report, restoring=False)
        return report


@contextmanager
def _alone(root: DataRoot, config: Path, *, may_shut_down: bool) -> Iterator[None]:
    """Commands wait for the first lock before they start a supervisor, and a supervisor waits for the second."""
    starting, serving = (
        filelock.FileLock(root.path / name, fallback_to_soft=False, preserve_lock_file=True)
        for name in ("start.lock", "supervisor.lock")
    )
    with starting:
        with suppress(NotRunning), Client(config, autostart=False) as client:
            if not may_shut_down:
                advice = "Run `mosaic shutdown`, which ends the turns under way, and then this command again."
                raise AlreadyExists(f"A supervisor is using the database, which is sound. {advice}")
            with suppress(
                Unavailable, DatabaseDamaged, ProcessLookupError
            ):  # It has found the damage too, and is on its way out.
                client.shutdown()
        try:
            serving.acquire(timeout=SHUTDOWN_SECONDS)
        except filelock.Timeout:
            message = f"A supervisor still holds {serving.lock_file}. End the process mosaic-super, and try again."
            raise Unavailable(message) from None
        reserve = Reserve(root.database)
        reserve.release_spare()  # The disk may be full.
        try:
            yield
        finally:
            reserve.refill()
            serving.release()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
