"""Decides whether a data root's database may be used, and remembers damage for the next supervisor."""

import re
from contextlib import suppress

from launcher.contract.refusal import DatabaseDamaged, Refusal
from launcher.records.storage.damage import Damage, format_of, verify
from launcher.records.storage.snapshots import snapshots_of
from launcher.system import instance
from launcher.system.paths import DataRoot, ThreadFolder

QUICK_BYTES = 4 << 20
"""A database up to this size is read whole before a supervisor starts. A larger one is read while it serves."""

_FOLDER = re.compile(r"[A-Za-z0-9._-]{1,64}-[0-9a-f]{8}")


def thread_folders(root: DataRoot) -> list[ThreadFolder]:
    """The folders that hold a thread. One that is half made or half removed is left for the supervisor to delete."""
    named = (ThreadFolder(path) for path in sorted(root.threads.glob("*")) if _FOLDER.fullmatch(path.name))
    return [folder for folder in named if folder.path.is_dir() and not folder.is_leftover]


def check_sound(root: DataRoot, *, every_page: bool = True) -> None:
    """Refuse a damaged database. One that is empty or missing is sound only in a data root that was never used."""
    if root.repair_report.exists():
        raise Damage(root.database, "its repair was cut off")
    if format_of(root.database):
        if every_page:
            verify(root.database)
    elif (folders := thread_folders(root)) or snapshots_of(root.database):
        left = f"threads/ holds {len(folders)} thread(s)" if folders else "snapshots/ holds copies of it"
        raise Damage(root.database, f"it is {'empty' if root.database.exists() else 'missing'}, though {left}")


def check_before_serving(root: DataRoot) -> bool:
    """Returns whether every page was read. That is always done once damage has been seen, however long it takes."""
    mark = root.path / instance.DAMAGE
    every_page = mark.exists() or not root.database.exists() or root.database.stat().st_size <= QUICK_BYTES
    try:
        check_sound(root, every_page=every_page)
    except DatabaseDamaged as refusal:
        remember_damage(root, refusal)
        raise
    mark.unlink(missing_ok=True)
    return every_page


def remember_damage(root: DataRoot, refusal: Refusal) -> None:
    with suppress(OSError):
        (root.path / instance.DAMAGE).write_text(refusal.message)
