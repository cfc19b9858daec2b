"""Looks after the database while the supervisor serves: takes the daily snapshot, prunes it, and stops at damage."""

import logging
import shutil
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

import trio

from launcher.contract.refusal import Refusal
from launcher.records import Records
from launcher.records.storage.database import Database
from launcher.records.storage.integrity import check_sound, remember_damage
from launcher.records.storage.snapshots import Occasion, snapshots_of, take_snapshot
from launcher.system.clock import time_text, wall_time
from launcher.system.paths import DataRoot

log = logging.getLogger(__name__)

LOOK_SECONDS = 600
DAY_SECONDS = 24 * 3600
SINGLE_CHARGES_DAYS = 30
"""For this long each model request's cost is kept by itself, and after that only each day's sum."""


def shut_down_at_damage(root: DataRoot, database: Database, shut_down: Callable[[], None]) -> None:
    """More writes would spread the damage, and no answer could be relied on."""

    def found(refusal: Refusal) -> None:
        log.error("%s", refusal)
        remember_damage(root, refusal)
        shut_down()

    database.on_damage = found


async def snapshot_daily(root: DataRoot, database: Database, *, verified: bool) -> None:
    """The age is read from the newest snapshot's name, so restarts and a machine's sleep do not put the next off."""
    while True:
        try:
            with database.noticing_damage():
                await trio.to_thread.run_sync(_look, root, verified, abandon_on_cancel=True)
        except (Refusal, OSError) as error:
            log.warning("Could not take a snapshot of the database: %s", error)
        verified = True
        await trio.sleep(LOOK_SECONDS)


async def prune_daily(records: Records) -> None:
    while True:
        await trio.sleep(LOOK_SECONDS)  # A supervisor that has just started has more pressing work.
        before = time_text(wall_time() - SINGLE_CHARGES_DAYS * DAY_SECONDS)
        for thread_id in records.history.thread_ids():
            records.history.fold_charges(thread_id, before)
            await trio.lowlevel.checkpoint()
        records.checks.prune()
        records.flakes.prune()
        records.tasks.prune_files()
        records.evidence.prune(before)
        await trio.sleep(DAY_SECONDS - LOOK_SECONDS)


def _look(root: DataRoot, verified: bool) -> None:
    check_sound(root, every_page=not verified)
    now = datetime.now(UTC)
    daily = (each for each in snapshots_of(root.database) if each.occasion is Occasion.DAILY)
    if any(now - timedelta(days=1) < each.at <= now for each in daily):
        return
    if shutil.disk_usage(root.path).free < 3 * root.database.stat().st_size:
        raise OSError("it would take too much of the disk's free space")
    take_snapshot(root.database, Occasion.DAILY)
