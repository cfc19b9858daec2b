"""Makes a thread, whole or not at all, and removes one."""

import os
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path

import trio

from adapters import registry
from launcher.config.settings import USUAL_MODEL, Settings
from launcher.contract.refusal import Code, Refusal
from launcher.layout import DataRoot, ThreadFolder
from launcher.records.feed import Notice
from launcher.records.messages import check_text
from launcher.records.threads import HUMAN, Thread, check_name
from launcher.roles import find_role
from launcher.runs.ending import Cause, Ending
from launcher.runs.harness_spec import cautions
from launcher.runs.installation import default_harness, find_installation
from launcher.runs.mounts import can_link, working_directory
from launcher.runs.sequence import Sequence
from launcher.scheduler.adoption import check_adoptable, newest_memory
from launcher.scheduler.scheduler import Scheduler
from launcher.workspaces.clone import Beginning, check_not_in_data_root, is_local, left_behind, make_clone
from launcher.workspaces.extras import copy_extras
from launcher.workspaces.git import Git
from launcher.workspaces.removal import remove_tree
from sandbox.plan import overlap

Note = Callable[[str], Awaitable[None]]


@dataclass(frozen=True)
class NewThread:
    name: str
    project: str
    role: str
    harness: str | None = None
    model: str | None = None
    source: str | None = None
    workspace: Path | None = None
    store: Path | None = None
    owner: Thread | None = None
    task: str | None = None
    budget: float | None = None
    key: str | None = None
    allow_hosts: tuple[str, ...] = ()
    beginning: Beginning = field(default_factory=Beginning)


class Creation:
    def __init__(self, root: DataRoot, settings: Settings, sequence: Sequence, scheduler: Scheduler) -> None:
        self._root = root
        self._settings = settings
        self._sequence = sequence
        self._records = sequence.records
        self._scheduler = scheduler

    async def create(self, new: NewThread, note: Note, text: str | None = None) -> tuple[Thread, int | None]:
        """Make the thread, start its run and queue `text`. After a refusal nothing of it is left."""
        self._check(new)
        if text is not None:
            check_text(text)
        harness, adapter, model = self._choose(new)
        for caution in cautions(self._settings, harness, self._sequence.planner.check(harness, model)):
            await note(caution)
        staged = ThreadFolder(self._root.scratch / f"{new.name}-{secrets.token_hex(4)}")
        try:
            await self._furnish(staged, new, note)
            thread = self._record(staged, new, harness=harness, adapter=adapter, model=model)
        except BaseException:
            with trio.CancelScope(shield=True):
                await remove_tree(staged.path)
            raise
        with trio.CancelScope(shield=True):
            try:
                if new.store:
                    await self._take_up_memory(thread, new.store, note)
                message = await self._scheduler.resume(thread, new.owner, text)
            except Exception:
                async with self._scheduler.of(thread).control:
                    await self.remove(thread)
                raise
        return thread, message

    async def remove(self, thread: Thread) -> None:
        """Call it with the keeper's `control`. A shared workspace and an adopted store lie elsewhere, and stay."""
        async with self._scheduler.of(thread).halted(Ending(Cause.STOP)):
            with self._records.transaction():
                self._records.messages.fail_queued_requests(thread, "the thread was removed")
                self._records.messages.drop_unread(thread)
                for session in self._records.sessions.of(thread):
                    self._sequence.counts.forget(session)
                self._records.threads.remove(thread)
        self._scheduler.forget(thread)
        self._records.feed.publish(Notice(thread.id, "removed", {}))
        if thread.folder.path.exists():
            await remove_tree(thread.folder.path.rename(self._root.scratch / thread.folder.path.name))

    def _check(self, new: NewThread) -> None:
        if new.owner:
            self._scheduler.check_may_launch(new.owner)
        check_name("thread", new.name)
        check_name("project", new.project)
        if new.name == HUMAN:
            raise Refusal(Code.INVALID_REQUEST, f"{HUMAN!r} cannot name a thread: its messages would pass for yours.")
        if self._records.threads.find(new.name):
            advice = f"Choose another name, or go on with `mosaic send {new.name}`."
            raise Refusal(Code.EXISTS, f"A thread named {new.name} exists. {advice}")
        if new.source and is_local(new.source):
            check_not_in_data_root(Path(new.source), self._root.path)
        if new.workspace:
            self._sequence.planner.check_shareable(new.workspace)
        if new.store:
            check_adoptable(new.store, self._root.path, self._records)

    async def _take_up_memory(self, thread: Thread, store: Path, note: Note) -> None:
        session = self._records.sessions.default(thread)
        memory = newest_memory(store, registry.load(thread.adapter).transcripts)
        plan = (await self._sequence.planner.launch(thread, session)).box.plan
        if memory is None:
            await note(f"{thread.harness} finds no transcript of its own in {store}, and begins without that memory.")
        elif memory.cwd == session.cwd or can_link(plan, memory.cwd):
            self._records.sessions.set_memory(session, memory.transcript, memory.cwd)
        else:
            await note(
                f"{thread.harness} begins without the store's memory: that was made in {memory.cwd[:200]}, "
                "where the sandbox cannot show this workspace."
            )

    def _choose(self, new: NewThread) -> tuple[str, str, str | None]:
        """What was asked for, else the role's, else the config's default, else the same as the owner's."""
        config, owner = self._settings.config, new.owner
        role = find_role(config.roles, new.role)
        harness = new.harness or role.harness or config.defaults.harness
        harness = harness or (owner.harness if owner else default_harness(self._settings))
        adapter = find_installation(self._settings, harness).adapter
        owners = owner.model if owner and owner.harness == harness else None
        usual = role.model or config.defaults.model or owners or USUAL_MODEL
        return harness, adapter, new.model or (usual if registry.load(adapter).apis else None)

    async def _furnish(self, folder: ThreadFolder, new: NewThread, note: Note) -> None:
        folder.home.mkdir(parents=True)
        if new.workspace:
            return
        if new.source:
            git = Git(folder.path, self._settings.environment)
            await make_clone(git, new.source, folder, new.name, new.beginning)
            shared = any(overlap(Path(new.source), thread.workspace) for thread in self._records.threads.all())
            async for text in left_behind(git, new.source, folder, untouched=not (shared or new.owner)):
                await note(text)
            if (patterns := self._settings.config.project(new.project).copy) and is_local(new.source):
                for text in await trio.to_thread.run_sync(copy_extras, Path(new.source), folder.workspace, patterns):
                    await note(text)
        else:
            folder.workspace.mkdir()

    def _record(self, staged: ThreadFolder, new: NewThread, **chosen: str | None) -> Thread:
        self._check(new)  # Again: a clone takes time.
        with self._records.transaction():
            thread = self._records.threads.add(
                name=new.name,
                project=new.project,
                role=new.role,
                owner_id=new.owner.id if new.owner else None,
                folder=staged.path.name,
                workspace=str(new.workspace) if new.workspace else None,
                source=new.source,
                task=new.task,
                key=new.key,
                budget=new.budget,
                needs_setup=bool(new.source and not new.workspace and self._settings.config.project(new.project).setup),
                allow_hosts=" ".join(new.allow_hosts),
                **chosen,
            )
            os.rename(staged.path, thread.folder.path)
            self._records.sessions.add(thread, "main", str(working_directory(thread)), adopted=new.store)
        return thread
