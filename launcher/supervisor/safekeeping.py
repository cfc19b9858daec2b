"""Takes the daily snapshot of the database."""

import logging
import shutil
from datetime import UTC, datetime, timedelta

import trio

from launcher.contract.refusal import Refusal
from launcher.layout import DataRoot
from launcher.records.snapshots import Occasion, snapshots_of, take_snapshot

log = logging.getLogger(__name__)

LOOK_SECONDS = 600


async def snapshot_daily(root: DataRoot) -> None:
    """The age is read from the newest snapshot's name, so restarts and a machine's sleep do not put the next off."""
    while True:
        try:
            await trio.to_thread.run_sync(_snapshot_if_due, root, abandon_on_cancel=True)
        except (Refusal, OSError) as error:
            log.warning("Could not take a snapshot of the database: %s", error)
        await trio.sleep(LOOK_SECONDS)


def _snapshot_if_due(root: DataRoot) -> None:
    now = datetime.now(UTC)
    if any(now - timedelta(days=1) < each.at <= now for each in snapshots_of(root.database)):
        return
    if shutil.disk_usage(root.path).free < 3 * root.database.stat().st_size:
        raise OSError("it would take too much of the disk's free space")
    take_snapshot(root.database, Occasion.DAILY)
