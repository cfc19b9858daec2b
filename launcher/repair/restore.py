"""Puts a snapshot in the database's place, in two steps, so that a kill at any point is safe.

`prepare` builds the new database apart, and writes the report last. While that report is there no supervisor starts,
and `finish`, which only renames files, can be run any number of times.
"""

import json
import shutil
from pathlib import Path

from adapters.protocol.prompt import now
from launcher.config.load import Settings
from launcher.contract import views
from launcher.contract.phrases import some_of
from launcher.contract.refusal import DatabaseDamaged, InvalidRequest, NotFound, StorageError
from launcher.records.storage.damage import Damage, format_of
from launcher.records.storage.database import MIGRATIONS, Database
from launcher.records.storage.integrity import check_sound, thread_folders
from launcher.records.storage.repair import RepairWrites, owned_folders, repairing
from launcher.records.storage.snapshots import copy_database, snapshots_of, with_side_files
from launcher.records.thread_files import mark_outdated
from launcher.repair.adopt import LISTED, adopt, new_report
from launcher.system import instance
from launcher.system.files import move_durably, replace_file, sync
from launcher.system.paths import DataRoot

ID_GAP = 100_000_000
"""More ids than any table can have used since a snapshot."""


def find_damage(root: DataRoot) -> str | None:
    try:
        check_sound(root)
    except Damage as damage:
        return damage.finding
    return None


def prepare(root: DataRoot, settings: Settings, damage: str | None, chosen: Path | None) -> None:
    staging, report = root.repair_report.parent, new_report()
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir(0o700)
    new = staging / root.database.name
    report["damage"], report["setAside"] = damage, str(root.set_aside / now().replace(":", ""))
    snapshot = _copy_chosen(chosen, new) if chosen else _copy_newest_good(root, new, report)
    report["snapshot"] = str(snapshot) if snapshot else None
    at = next(
        (f"{each.at:%Y-%m-%d %H:%M:%S} UTC" for each in snapshots_of(root.database) if each.path == snapshot), None
    )
    what = "messages, answers, questions, turns, events, landings and changes to tasks"
    report["lost"].append(
        f"All {what} since {at or 'the snapshot'}." if snapshot else f"All {what}, as there is no good snapshot."
    )
    report["lost"].append("Every checkpoint, so `undo` reaches back only to now. Files and agents' memories are kept.")
    with repairing(new) as database:
        _bring_up_to_date(database, root, settings, report)
    if (version := format_of(new)) < len(MIGRATIONS):
        report["next"].append(
            f"The database is in format {version}. To go back to the release that used it, install that release before "
            "any other command. Otherwise the next command upgrades the database again."
        )
    replace_file(root.repair_report, json.dumps(report, indent=1).encode())


def finish(root: DataRoot) -> views.Repaired:
    report: views.Repaired = json.loads(root.repair_report.read_bytes())
    aside, new = root.set_aside / Path(report["setAside"] or "").name, root.repair_report.with_name(root.database.name)
    root.set_aside.mkdir(0o700, exist_ok=True)
    aside.mkdir(0o700, exist_ok=True)
    if new.exists():
        for path in filter(Path.exists, with_side_files(root.database)):
            path.replace(aside / path.name)
        sync(aside)
        move_durably(new, root.database)
    if format_of(root.database) < len(MIGRATIONS):  # An earlier release may not keep the threads' files up to date.
        for folder in thread_folders(root):
            mark_outdated(folder)
    (root.path / instance.DAMAGE).unlink(missing_ok=True)
    move_durably(root.repair_report, aside / root.repair_report.name)
    shutil.rmtree(root.repair_report.parent)
    return report


def _bring_up_to_date(database: RepairWrites, root: DataRoot, settings: Settings, report: views.Repaired) -> None:
    floor = _next_floor(root, database.highest_id())
    database.skip_ids(floor)
    report["notRunAgain"], landings = database.end_open_work()
    folders = thread_folders(root)
    for name, thread in database.threads().items():
        if root.thread(name) not in folders:
            database.drop(thread)
            report["dropped"].append(thread["name"])
    adopt(database, settings, folders, report, restoring=True)
    database.skip_turn_numbers(floor)
    report["revoked"] = database.revoke_launches(also_in=["default", *settings.config.projects])
    if report["notRunAgain"]:
        report["notRunAgain"].sort()
        ids = some_of([str(number) for number in report["notRunAgain"]], LISTED)
        report["lost"].append(f"What became of the messages {ids}. They may have run, so none is run again.")
    if landings:
        report["next"].append(
            f"The landings of {some_of(landings, LISTED)} may have finished, and are now marked as failed. "
            "Look at the branch before `mosaic land THREAD`."
        )
    report["next"].append(
        f"Launches are revoked in {some_of(report['revoked'], LISTED)}, in case you had revoked them. "
        "Check `mosaic task list`, where finished tasks may be open again, "
        "and then run `mosaic launches restore --project PROJECT`."
    )


def _next_floor(root: DataRoot, highest: int) -> int:
    """The last one is kept in a file, since the same snapshot may be restored twice."""
    record = root.path / "id-floor"
    last = int(text) if record.exists() and (text := record.read_bytes()).isdigit() else 0
    floor = (max(last, highest) + ID_GAP * 3 // 2) // ID_GAP * ID_GAP
    replace_file(record, str(floor).encode())
    return floor


def _copy_chosen(snapshot: Path, new: Path) -> Path:
    advice = "Choose another file from snapshots/ in the data root."
    if not snapshot.is_file():
        raise NotFound(f"There is no snapshot {snapshot}. {advice}")
    if problem := _copy(snapshot, new):
        raise InvalidRequest(f"{snapshot} {problem}, so nothing was changed. {advice}")
    return snapshot


def _copy_newest_good(root: DataRoot, new: Path, report: views.Repaired) -> Path | None:
    # One that cannot be read may have been the newest, so the person is told of it.
    for snapshot in sorted(snapshots_of(root.database), key=lambda each: each.last_event() is not None):
        if not (problem := _copy(snapshot.path, new)):
            return snapshot.path
        report["lost"].append(f"The snapshot {snapshot.path.name}, which {problem}.")
    new.unlink(missing_ok=True)
    Database(new).close()
    return None


def _copy(snapshot: Path, new: Path) -> str | None:
    """Returns what is wrong with the snapshot, if it cannot be used."""
    try:
        copy_database(snapshot, new)
    except DatabaseDamaged:
        return "is damaged"
    try:
        owned_folders(new)
    except StorageError:
        return "is not Mosaic's"
    return "is from a newer Mosaic" if format_of(new) > len(MIGRATIONS) else None
