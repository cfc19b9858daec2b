"""Makes a thread's folder and its record, whole or not at all."""

import os
import secrets
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import trio

from adapters import registry
from launcher.compactions.ledger import NAME as LEDGER
from launcher.compactions.locate import newest_memory
from launcher.config.load import LiveSettings, Settings
from launcher.config.models import default_model, find_model
from launcher.config.placeholders import needs_model
from launcher.config.shared_folders import once_shared, remember_shared
from launcher.config.unknown_keys import Part
from launcher.contract.refusal import AlreadyExists, InvalidRequest, UnsafeMount
from launcher.engine.forges import Forges
from launcher.engine.jobs import Jobs, git_job
from launcher.engine.roles import find_role
from launcher.engine.runs.plan.harness_spec import cautions
from launcher.engine.runs.plan.installation import default_harness, find_installation
from launcher.engine.runs.plan.left_out import unread_personal_files, unused_repository_files
from launcher.engine.runs.plan.mounts import can_link, working_directory
from launcher.engine.runs.plan.planner import Planner
from launcher.engine.scheduler.limits import check_has_price, check_may_launch
from launcher.git.clone.create import Beginning, branch_for_team, check_not_in_data_root, is_local, make_clone
from launcher.git.clone.extras import copy_extras
from launcher.git.clone.history import Histories, forget_unused
from launcher.git.clone.populate import Circumstances
from launcher.git.git import Git
from launcher.records import Records
from launcher.records.threads import HUMAN, Thread, check_name
from launcher.system.disk import check_free_space
from launcher.system.paths import DataRoot, ThreadFolder
from sandbox import system
from sandbox.plan import overlap

CLONE_MINUTES = 60

Note = Callable[[str], Awaitable[None]]
"""Tells the person who is waiting something that they should know."""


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
    payer_id: int | None = None
    task: str | None = None
    budget: float | None = None
    key: str | None = None
    allow_hosts: tuple[str, ...] = ()
    beginning: Beginning = field(default_factory=Beginning)
    on_record: Callable[[Thread], None] = lambda thread: None
    """This is called in the transaction that records the thread. A fork gets its memory and its files there."""
    effort: str | None = None
    notes: tuple[str, ...] = ()
    """What the person is told if the thread can be made."""
    will_run: bool = True
    """One that only carries a revert needs no key for a model."""


async def unheard(note: str) -> None:
    """The `Note` for a thread whose start nobody waits for."""


class Creation:
    def __init__(
        self, root: DataRoot, settings: LiveSettings, records: Records, planner: Planner, forges: Forges, jobs: Jobs
    ) -> None:
        self._root = root
        self._live_settings = settings
        self._records = records
        self._planner = planner
        self._forges = forges
        self._jobs = jobs
        self._histories = Histories(root.histories)
        self._being_made: list[str] = []

    @property
    def _settings(self) -> Settings:
        return self._live_settings.current

    async def create(self, new: NewThread, note: Note) -> Thread:
        """A repeat with the same key joins the first try. After a refusal, nothing of the thread is left."""
        if earlier := self._records.threads.started_with(new.name, new.key):
            return earlier
        job = git_job(f"The clone for {new.name[:80]}", ("create", new.name, new.key or object()), CLONE_MINUTES)
        self._being_made.append(new.name)
        try:
            return await self._jobs.run(job, partial(self._create, new, note), new.owner.id if new.owner else None)
        finally:
            self._being_made.remove(new.name)

    def is_free(self, name: str) -> bool:
        """Whether no thread has the name, and none is about to."""
        return name != HUMAN and name not in self._being_made and not self._records.threads.find(name)

    async def check_can_run(self, new: NewThread, *, is_budgeted: bool) -> tuple[str, str | None]:
        """Refuses a harness or a model that such a thread could not use. Returns the two that it would have."""
        harness, adapter, model = self._choose(new)
        self._planner.check(harness, model, self._choose_effort(new, adapter))
        if model and is_budgeted:
            await check_has_price(self._records, find_model(self._settings, model))
        return harness, model

    async def _create(self, new: NewThread, note: Note) -> Thread:
        self._check(new)
        self._live_settings.check_clear(new.project, Part.SANDBOX)
        if new.source and not new.workspace:
            check_free_space(self._root.path, self._settings.config.min_free_mib, "clone")
        harness, adapter, model = self._choose(new)
        effort = self._choose_effort(new, adapter)
        notes = cautions(self._settings, harness, self._planner.check(harness, model, effort)) if new.will_run else []
        payer = new.owner or self._records.threads.by_id(new.payer_id)
        if model and (new.budget is not None or (payer and self._records.spend.payers(payer))):
            await check_has_price(self._records, find_model(self._settings, model))
        staged = ThreadFolder(self._root.scratch / f"{new.name}-{secrets.token_hex(4)}")
        placed = self._root.thread(staged.path.name)
        try:
            notes += [text async for text in self._make_folders(staged, new)]
            notes += self._left_out(new, harness, adapter, new.workspace or staged.workspace)
            branch = await self._team_branch(staged, new)
            for text in (*notes, *new.notes):
                await note(text)
            await trio.lowlevel.checkpoint_if_cancelled()  # The owner may have been stopped an instant ago.
            self._check(new)  # A clone takes time, in which the name may have been taken.
            with self._records.transaction():
                chosen = {"harness": harness, "adapter": adapter, "model": model, "effort": effort}
                thread = self._record(staged, new, team_branch=branch, **chosen)
                new.on_record(thread)
                lost_memory = self._take_up_memory(thread, new.store) if new.store else None
        except BaseException:
            await self._jobs.delete(placed.path.rename(staged.path) if placed.path.exists() else staged.path)
            forget_unused(self._root.histories)
            raise
        placed.being_made.unlink()
        if lost_memory:
            with trio.move_on_after(1, shield=True):  # The thread exists now, so its caller has to hear of it.
                await note(lost_memory)
        return thread

    def _check(self, new: NewThread) -> None:
        if new.owner:
            check_may_launch(self._records, new.owner)
        check_name("thread", new.name)
        check_name("project", new.project)
        if new.name == HUMAN:
            raise InvalidRequest(f"{HUMAN!r} cannot name a thread: its messages would pass for yours.")
        if self._records.threads.find(new.name):
            advice = f"Choose another name, or go on with `mosaic send {new.name}`."
            raise AlreadyExists(f"A thread named {new.name} exists. {advice}")
        if new.source and is_local(new.source):
            check_not_in_data_root(Path(new.source), self._root.path)
        if new.workspace:
            self._planner.check_shareable(new.workspace)
        if new.store:
            check_adoptable(new.store, self._root.path, self._records)

    def _left_out(self, new: NewThread, harness: str, adapter: str, workspace: Path) -> Iterator[str]:
        """Say what the harness would have read outside Mosaic and will not get."""
        config = self._settings.config
        entry, places = config.harnesses[harness], registry.load(adapter).places
        yield from unread_personal_files(harness, entry, self._planner.skills(entry))
        source = Path(new.source) if new.source and is_local(new.source) else None
        yield from unused_repository_files(places, new.project, config.project(new.project), workspace, source)

    def _take_up_memory(self, thread: Thread, store: Path) -> str | None:
        """Point the thread's session at the store's newest transcript, or else return why that cannot be done."""
        session = self._records.sessions.default(thread)
        memory = newest_memory(store, registry.load(thread.adapter).transcripts)
        mounts = self._planner.plan(thread, session).sandbox.plan
        if memory is None:
            return f"{thread.harness} finds no transcript of its own in {store}, and begins without that memory."
        if memory.cwd != session.cwd and not can_link(mounts, memory.cwd):
            return (
                f"{thread.harness} begins without the store's memory: that was made in {memory.cwd[:200]}, "
                "where the sandbox cannot show this workspace."
            )
        self._records.sessions.set_memory(session, memory.transcript, memory.cwd)
        return None

    def _choose(self, new: NewThread) -> tuple[str, str, str | None]:
        """The harness, its adapter and the model: as asked for, else the role's, the config's or the owner's."""
        config, owner = self._settings.config, new.owner
        role = find_role(config.roles, new.role)
        harness = new.harness or role.harness or config.defaults.harness
        harness = harness or (owner.harness if owner else default_harness(self._settings))
        adapter = find_installation(self._settings, harness).adapter
        owners = owner.model if owner and owner.harness == harness else None
        usual = default_model(self._settings, adapter, role.model, config.defaults.model, owners)
        return harness, adapter, new.model or (usual if needs_model(harness, config.harnesses[harness]) else None)

    def _choose_effort(self, new: NewThread, adapter: str) -> str | None:
        """As asked for, else the role's. A role may also be used with a harness that has no levels."""
        if new.effort is not None or not registry.load(adapter).efforts:
            return new.effort
        return find_role(self._settings.config.roles, new.role).effort

    async def _make_folders(self, folder: ThreadFolder, new: NewThread) -> AsyncIterator[str]:
        """Make the home and the workspace. Yields what the person should know about them."""
        folder.home.mkdir(parents=True)
        folder.being_made.touch()
        if new.workspace:
            remember_shared(self._root.path, new.workspace)
            return
        if new.source:
            git = Git(folder.path, self._settings.environment)
            shared = any(overlap(Path(new.source), each) for each in once_shared(self._root.path))
            if shared and not new.owner:
                yield (
                    f"Any uncommitted changes in {new.source} stay behind. Mosaic does not look for them in a folder "
                    "that was shared with --workspace, because git could run a filter that an agent wrote."
                )
            given = Circumstances(new.name, not (shared or new.owner), self._has_git_lfs(new.project))
            catch_up = partial(self._forges.catch_up, new.project, new.task, new.source, new.beginning)
            async for text in make_clone(git, new.source, folder, new.beginning, given, self._histories, catch_up):
                yield text
            if (patterns := self._settings.config.project(new.project).copy) and is_local(new.source):
                for text in await trio.to_thread.run_sync(copy_extras, Path(new.source), folder.workspace, patterns):
                    yield text
        else:
            folder.workspace.mkdir()

    async def _team_branch(self, folder: ThreadFolder, new: NewThread) -> str | None:
        if not new.source or "launch" not in find_role(self._settings.config.roles, new.role).tools:
            return None
        return await branch_for_team(Git(folder.mirror, self._settings.environment), new.source)

    def _has_git_lfs(self, project: str) -> bool:
        """Whether the project's sandboxes have it on their PATH."""
        shown = self._settings.config.project(project).sandbox.read_only
        on_path = self._settings.environment.get("PATH", "").split(os.pathsep)
        tools = (Path(folder, "git-lfs") for folder in on_path)
        folders = [str(tool.parent) for tool in tools if any(tool.is_relative_to(top) for top in shown)]
        return shutil.which("git-lfs", path=os.pathsep.join([*system.PATH, *folders])) is not None

    def _record(self, staged: ThreadFolder, new: NewThread, **chosen: str | None) -> Thread:
        thread = self._records.threads.add(
            name=new.name,
            project=new.project,
            role=new.role,
            owner_id=new.owner.id if new.owner else None,
            payer_id=None if new.owner else new.payer_id,
            folder=staged.path.name,
            workspace=str(new.workspace) if new.workspace else None,
            source=new.source,
            task=new.task,
            key=new.key,
            budget=new.budget,
            needs_setup=bool(
                new.source and not new.workspace and self._settings.config.project(new.project).setup_lines
            ),
            allow_hosts=" ".join(new.allow_hosts),
            **chosen,
        )
        os.rename(staged.path, thread.folder.path)
        self._records.sessions.add(thread, "main", str(working_directory(thread)), adopted=new.store)
        return thread


def check_adoptable(store: Path, data_root: Path, records: Records) -> None:
    """Refuses a store that is taken, or is none. The mount plan later checks it against the new workspace."""
    for thread in records.threads.all():
        for session in records.sessions.of(thread):
            if store == session.store:
                raise AlreadyExists(f"The store {store} belongs to a session of {thread.name}. Adopt a copy.")
    workspaces = (thread.workspace for thread in records.threads.all())
    for taken in (data_root, *records.sessions.adopted_stores(), *workspaces):
        if overlap(store, taken):
            advice = "A store must lie apart from the data root, from other stores and from every workspace."
            raise UnsafeMount(f"The store {store} overlaps {taken}. {advice}")
    parts = {LEDGER, *(form.folder for form in registry.transcript_formats())}
    if (names := os.listdir(store)) and parts.isdisjoint(names):
        places = ", ".join(f"{form.harness}'s in {form.folder}/" for form in registry.transcript_formats())
        advice = f"A store keeps each harness's transcripts in a folder of their own: {places}."
        raise InvalidRequest(f"{store} is not a store. {advice}")
