"""Verbs on what the data root holds."""

import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from launcher.config.load import LiveSettings
from launcher.contract import views
from launcher.contract.params import Params
from launcher.contract.refusal import GitFailed, Refusal
from launcher.engine.clones.mirrors import Mirrors
from launcher.engine.clones.prepared_store import PreparedStore
from launcher.git.clone.create import present_source
from launcher.git.git import Git
from launcher.git.mirror import packs
from launcher.git.mirror.mirror import Mirror
from launcher.records import Records
from launcher.records.storage.snapshots import with_side_files
from launcher.records.threads import Thread
from launcher.rpc.access import Access
from launcher.rpc.calls import Call
from launcher.rpc.dispatch import AtRestart, verb
from launcher.system.paths import DataRoot
from launcher.system.sizes import Sizes, measure

_WORTH_FREEING = 1 << 20


class OneOrAll(Params, frozen=True):
    thread: str | None = None


class Gc(OneOrAll, frozen=True):
    prepared: bool = False


@dataclass(frozen=True)
class DiskVerbs:
    root: DataRoot
    settings: LiveSettings
    records: Records
    mirrors: Mirrors
    prepared: PreparedStore

    @verb("disk.usage", Access.READ, waits=True, at_restart=AtRestart.PUT_OFF_OR_REPEAT)
    async def usage(self, call: Call, params: OneOrAll) -> views.DiskUsage:
        """The bytes that each thread and the rest of the data root hold, and what can be freed. Writes nothing."""
        threads, root = self._chosen(params), self.root
        # The shared history comes first, so that it is not counted for the first thread that links to it.
        paths = [root.histories, *(path for thread in threads for path in _parts_of(thread))]
        database = [root.reserve, *with_side_files(root.database)]
        unowned = []
        if params.thread is None:
            unowned = sorted({*root.threads.iterdir()} - {thread.folder.path for thread in threads})
            paths += [*unowned, *database, root.snapshots, root.prepared, root.path]
        sizes = await self._measure(paths)
        shown = [_thread_view(thread, sizes.of) for thread in threads]
        freeable = [await self._freeable(thread, view) for thread, view in zip(threads, shown, strict=True)]
        rest: views.RestOfDisk | None = None
        if params.thread is None:
            rest = {
                "database": sum(sizes.of[path] for path in database),
                "sharedHistory": sizes.of[root.histories],
                "snapshots": sizes.of[root.snapshots],
                "prepared": sizes.of[root.prepared],
                "unowned": [{"path": _as_text(path), "bytes": sizes.of[path]} for path in unowned],
                "other": sizes.of[root.path],
            }
        return {
            "dataRoot": str(root.path),
            "total": sum(sizes.of.values()) if rest else shown[0]["total"],
            "free": shutil.disk_usage(root.path).free,
            "complete": sizes.is_complete,
            "threads": shown,
            "rest": rest,
            "freeable": [each for each in freeable if each],
        }

    @verb("disk.gc", Access.WRITE, waits=True)
    async def gc(self, call: Call, params: Gc) -> views.Freed:
        """Deletes the objects that nothing refers to from one thread's mirror, or from all. No work is lost. With
        `prepared`, deletes the kept results of `prepare` instead: those of the thread's project, or all."""
        if params.prepared:
            return {"freed": await self._drop_prepared(params), "failed": {}}
        freed, failed = 0, {}
        for thread in (each for each in self._chosen(params) if each.has_clone):
            before = await self._measure([mirror := thread.folder.mirror])
            try:
                await self.mirrors.free_space(thread)
            except Refusal as refusal:  # On a full disk, a smaller mirror may still have room to be rewritten.
                failed[thread.name] = refusal.message
            else:
                freed += max(0, before.of[mirror] - (await self._measure([mirror])).of[mirror])
        return {"freed": freed, "failed": failed}

    async def _drop_prepared(self, params: OneOrAll) -> int:
        project = None if params.thread is None else self.records.threads.named(params.thread).project
        sizes = await self._measure(self.prepared.results(project))
        for result in sizes.of:
            await self.prepared.drop(result)
        return sum(sizes.of.values())

    def _chosen(self, params: OneOrAll) -> list[Thread]:
        threads = self.records.threads
        return threads.all() if params.thread is None else [threads.named(params.thread)]

    async def _measure(self, paths: list[Path]) -> Sizes:
        return await measure(paths, shutil.which("bwrap", path=self.settings.current.environment.get("PATH")))

    async def _freeable(self, thread: Thread, view: views.ThreadDisk) -> views.Freeable | None:
        if not (thread.source and thread.private):
            return None
        with suppress(GitFailed, OSError):  # The thread was removed meanwhile, or its mirror is damaged.
            git = Git(thread.folder.mirror, self.settings.current.environment)
            mirror = Mirror(git, present_source(thread.source, git.folder))
            if not self.records.landings.is_taken_back(thread.id) and await mirror.looks_merged():
                return {
                    "thread": thread.name,
                    "kind": "merged",
                    "bytes": view["total"],
                    "command": f"mosaic rm --merged --project {thread.project}",
                }
            if (size := await packs.unreferenced_bytes(mirror.git)) >= _WORTH_FREEING:
                command = f"mosaic gc {thread.name}"
                return {"thread": thread.name, "kind": "unreferenced", "bytes": size, "command": command}
        return None


def _parts_of(thread: Thread) -> list[Path]:
    """The folder itself comes last, and so counts only what the others leave."""
    folder = thread.folder
    return [folder.workspace, folder.home, folder.mirror, folder.stores, folder.files, folder.path]


def _thread_view(thread: Thread, sizes: dict[Path, int]) -> views.ThreadDisk:
    workspace, home, mirror, stores, files, _ = parts = [sizes[path] for path in _parts_of(thread)]
    return {
        "name": thread.name,
        "workspace": workspace if thread.private else None,
        "home": home,
        "mirror": mirror,
        "stores": stores,
        "files": files,
        "total": sum(parts),
    }


def _as_text(path: Path) -> str:
    return os.fsencode(path).decode(errors="replace")
