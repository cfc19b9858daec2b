"""Records the threads that lie in `threads/`, as their folders describe them."""

import msgspec

from launcher.config.load import Settings
from launcher.contract import views
from launcher.contract.phrases import dollars, some_of
from launcher.records.storage.damage import format_of
from launcher.records.storage.integrity import thread_folders
from launcher.records.storage.repair import RepairWrites, owned_folders
from launcher.records.thread_files import ThreadFile, read_keys, read_thread_file
from launcher.repair.infer import infer_thread, with_stores_on_disk
from launcher.system.paths import DataRoot, ThreadFolder

LISTED = 20


def new_report() -> views.Repaired:
    return {
        "damage": None,
        "snapshot": None,
        "setAside": None,
        "adopted": [],
        "dropped": [],
        "stopped": [],
        "notRunAgain": [],
        "revoked": [],
        "lost": [],
        "next": [],
    }


def unowned_folders(root: DataRoot) -> list[ThreadFolder]:
    owned = owned_folders(root.database) if format_of(root.database) else set()
    return [folder for folder in thread_folders(root) if folder.path.name not in owned]


def adopt(
    database: RepairWrites, settings: Settings, folders: list[ThreadFolder], report: views.Repaired, *, restoring: bool
) -> None:
    """A thread that the database has already is brought up to what its folder says."""
    before = database.threads()
    names = {thread["name"] for thread in before.values()}
    files: dict[ThreadFolder, ThreadFile] = {}
    # Those with a file go first, since the others may be what is left of an earlier thread with the same name.
    for folder, file in sorted(((each, read_thread_file(each)) for each in folders), key=lambda pair: not pair[1]):
        known, unknown = before.get(folder.path.name), list[str]()
        if not file or (file.outdated and known):
            file = _merged(database.as_recorded(known), file) if known else infer_thread(folder, settings, unknown)
        if file.outdated:
            file = with_stores_on_disk(folder, file)
        name = wanted = known["name"] if known else file.thread["name"]
        if not known and name in names:
            name = folder.path.name[-64:].lstrip(".-")
        if not database.put(folder.path.name, msgspec.structs.replace(file, thread=file.thread | {"name": name})):
            if not known:
                report["next"].append(f"{folder.path} was left alone, because another thread has its name or sessions.")
                continue
            database.put(folder.path.name, file := database.as_recorded(known))
        names.add(name)
        files[folder] = file
        report["adopted"] += [] if known else [name]
        report["lost"] += [f"Of {name}: {text}" for text in unknown]
        report["next"] += [f"A thread named {wanted} exists, so the adopted one is {name}."] * (name != wanted)

    threads = database.threads()
    for folder, file in files.items():
        thread = threads[folder.path.name]
        database.join_team(thread, threads.get(file.owner or ""), file)
        report["notRunAgain"] += database.retire_keys(thread, read_keys(folder), with_ids=restoring)
        if file.outdated:
            database.hold(thread)
            report["stopped"].append(thread["name"])
            if hosts := f"{thread['allow_hosts']} {thread.get('team_hosts', '')}".split():
                report["lost"].append(
                    f"Of {thread['name']}: its hosts {some_of(hosts, LISTED)}. `mosaic allow` gives one back."
                )
    for thread in (threads[folder.path.name] for folder in files):
        if thread["budget"] is not None:
            report["next"].append(
                f"{dollars(database.spent(thread))} of {thread['name']}'s budget of {dollars(thread['budget'])} "
                "is on record as "
                f"spent. Its team's last runs may be missing from that: `mosaic budget {thread['name']} USD` lowers it."
            )
    if report["stopped"]:
        report["next"].append(
            f"{some_of(report['stopped'], LISTED)}: stopped and without hosts of their own, because their "
            "folders do not say what you last allowed. Check each one's budget, and then run `mosaic resume THREAD`."
        )


def _merged(recorded: ThreadFile, outdated: ThreadFile | None) -> ThreadFile:
    """Either may be the later. The file adds the sessions and the spend that the database lacks."""
    if not outdated:
        return recorded
    ids = {session["id"] for session in recorded.sessions}
    more = [session | {"is_default": False} for session in outdated.sessions if session["id"] not in ids]
    return msgspec.structs.replace(outdated, thread=recorded.thread, sessions=[*recorded.sessions, *more])
