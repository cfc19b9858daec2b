"""Finishes the creations and removals that an earlier supervisor was killed in.

It goes by the marks in the folders. One without a mark stays, even if the database does not know it, because the
database may be the one that is wrong.
"""

import logging

from launcher.contract.failures import as_refusal
from launcher.layout import DataRoot, ThreadFolder
from launcher.records import Records
from launcher.scheduler.removal import Removal

log = logging.getLogger(__name__)


async def finish_leftovers(root: DataRoot, records: Records, removal: Removal) -> None:
    owners = {thread.folder: thread for thread in records.threads.all()}
    for folder in map(ThreadFolder, sorted(root.threads.iterdir())):
        try:
            if not folder.is_leftover:
                continue
            if not (thread := owners.get(folder)):
                await removal.delete(folder)
            elif folder.being_removed.exists():
                await removal.remove(thread)
            else:
                folder.being_made.unlink()
        except Exception as error:
            log.warning("Could not clear up %s: %s", folder.path, as_refusal(error))
