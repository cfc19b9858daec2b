"""The check of the database and its snapshots."""

import trio

from launcher.contract.views import Check
from launcher.doctor.checks import check
from launcher.layout import DataRoot
from launcher.records import Records
from launcher.records.snapshots import snapshots_of
from launcher.records.soundness import check_sound, thread_folders


async def examine_database(root: DataRoot, records: Records) -> Check:
    """Reads every page from the disk, since the supervisor's cache can hide damage. Refuses if there is any."""
    with records.database.noticing_damage():
        await trio.to_thread.run_sync(check_sound, root, abandon_on_cancel=True)
    owned = {thread.folder for thread in records.threads.all()}
    if unowned := [folder.path.name for folder in thread_folders(root) if folder not in owned]:
        detail = f"it is sound, but no thread owns {len(unowned)} folder(s) in {root.threads}, such as {unowned[0]}"
        return check("database", "warn", detail, "To adopt them: `mosaic shutdown`, and then `mosaic repair`.")
    newest = next((f"its newest snapshot is {each.path}" for each in snapshots_of(root.database)), None)
    return check("database", "ok", f"it is sound, and {newest or 'has no snapshot yet'}")
