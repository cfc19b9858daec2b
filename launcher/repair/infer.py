"""Works out what it can of a thread whose folder has no `thread.json`, as the first release left them."""

import secrets
import subprocess
import uuid
from contextlib import suppress
from pathlib import Path

import msgspec

from adapters import registry
from adapters.protocol import sandbox_paths
from adapters.protocol.prompt import now
from launcher.compactions.ledger import Ledger
from launcher.compactions.locate import newest_memory
from launcher.compactions.verdict import Collected
from launcher.config.load import Settings
from launcher.config.models import default_model
from launcher.records.thread_files import Row, ThreadFile
from launcher.records.threads import Standing
from launcher.system.paths import ThreadFolder


def infer_thread(folder: ThreadFolder, settings: Settings, unknown: list[str]) -> ThreadFile:
    """Adds to `unknown` what the folder does not tell. The sessions are left to `with_stores_on_disk`."""
    config = settings.config
    collections = sorted(filter(None, map(_last_collection, _stores(folder))), key=lambda each: each.at)
    adapter = next((each.harness for each in reversed(collections) if each.harness in registry.MODULES), None) or "stub"
    fitting = [name for name, entry in config.harnesses.items() if (entry.adapter or name) == adapter]
    harness = adapter if adapter in fitting or not fitting else fitting[0]
    model = default_model(settings, adapter, config.defaults.model) if registry.load(adapter).apis else None
    unknown.append(
        "its project, role, owner, task, model, hosts, budget, spend and the names of its sessions. It is now your "
        f"coder in the project default, on {harness}{f' with {model}' if model else ''}, with no budget."
    )
    if not folder.workspace.is_dir():  # A transcript names the folder, but an agent could have written that.
        unknown.append("which folder of yours it worked in. That folder is untouched, and its workspace is now empty.")
    return ThreadFile(
        thread={
            "name": folder.path.name.rpartition("-")[0],
            "project": "default",
            "role": "coder",
            "harness": harness,
            "adapter": adapter,
            "model": model,
            "workspace": None,
            "source": _source(folder),
            "allow_hosts": "",
            "budget": None,
            "needs_setup": False,
            "standing": Standing.STOPPED_BY_HUMAN,
        },
        sessions=[],
        outdated=True,
    )


def with_stores_on_disk(folder: ThreadFolder, file: ThreadFile) -> ThreadFile:
    """Add a session for each store that the file lacks. The one whose store was used last becomes the default."""
    cwd = file.thread["workspace"] or sandbox_paths.PRIVATE_WORKSPACE
    known = {session["id"] for session in file.sessions}
    found = [_session(store, file.thread["adapter"], cwd) for store in _stores(folder) if store.name not in known]
    if not (known or found):
        found = [_session(folder.store(secrets.token_hex(6)), file.thread["adapter"], cwd)]
        folder.store(found[0]["id"]).mkdir(parents=True)
    if not file.thread["workspace"]:
        folder.workspace.mkdir(exist_ok=True)

    def last_use(session: Row) -> tuple[str, bool]:
        collected = _last_collection(Path(session.get("adopted") or folder.store(session["id"])))
        return collected.at if collected else "", bool(session.get("is_default"))

    sessions = [*file.sessions, *found]
    default = max([each for each in sessions if not each.get("retired")] or sessions, key=last_use)
    # A clear or a handoff that was pending may have been done since.
    settled = [each | {"is_default": each is default, "clearing": False, "handing_off": False} for each in sessions]
    return msgspec.structs.replace(file, sessions=settled)


def _stores(folder: ThreadFolder) -> list[Path]:
    return sorted(filter(Path.is_dir, folder.stores.glob("*")))


def _last_collection(store: Path) -> Collected | None:
    with suppress(OSError):
        return Ledger(store).history().last
    return None


def _session(store: Path, adapter: str, cwd: str) -> Row:
    memory = newest_memory(store, registry.load(adapter).transcripts)
    transcript = memory.transcript if memory and memory.cwd == cwd else str(uuid.uuid4())
    return {"id": store.name, "at": now(), "name": f"found-{store.name}", "transcript": transcript, "cwd": cwd}


def _source(folder: ThreadFolder) -> str | None:
    """Only the host writes the mirror, so what its config says can be trusted."""
    argv = ["git", "config", "--file", str(folder.mirror / "config"), "remote.origin.url"]
    url = subprocess.run(argv, capture_output=True, text=True, cwd="/", check=False).stdout.removesuffix("\n")
    return (url.removesuffix("/.git") if url.startswith("/") else url) or None
