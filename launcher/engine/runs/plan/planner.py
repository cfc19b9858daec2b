"""Decides, and checks, everything about a run before any process exists."""

import resource
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from adapters import registry
from adapters.protocol import sandbox_paths
from adapters.protocol.lines import Json
from adapters.protocol.orders import Configure, HarnessSpec
from launcher.config.load import LiveSettings, Settings
from launcher.config.models import Model, find_model, subscription_token
from launcher.config.placeholders import needs_model
from launcher.config.secrets import Secret
from launcher.config.settings import Harness, ModelEntry, Sandbox
from launcher.config.shared_folders import shared_folders
from launcher.config.unknown_keys import Part
from launcher.contract import tools
from launcher.contract.refusal import InvalidConfig, InvalidRequest, SandboxFailed, UnsafeMount
from launcher.engine.roles import Role, find_role
from launcher.engine.runs.link import SandboxSpec
from launcher.engine.runs.plan import mounts
from launcher.engine.runs.plan.environment import plain_environment, run_environment
from launcher.engine.runs.plan.harness_spec import cautions, harness_spec
from launcher.engine.runs.plan.installation import Installation, find_installation
from launcher.engine.runs.plan.skills import Skills
from launcher.records.sessions import Session, Sessions
from launcher.records.threads import Thread
from launcher.system.paths import ThreadFolder
from sandbox import system
from sandbox.bwrap import Bwrap, BwrapMissing, find_bwrap
from sandbox.limits import Enforcer, Limits
from sandbox.plan import BadMount, Bind, Mount, Tmpfs, build_plan
from sandbox.seccomp import SeccompMissing

_SCRATCH_HOME = Tmpfs(Path(sandbox_paths.HOME), 64 << 20)
_OPEN_FILES = resource.getrlimit(resource.RLIMIT_NOFILE)[0]  # Read at import, before the supervisor raises its own.


@dataclass(frozen=True)
class RunPlan:
    sandbox: SandboxSpec
    installation: Installation
    harness: HarnessSpec
    model: Model | None
    role: Role
    turn_seconds: float
    repeat_limit: int
    handoff_after: int
    """How many compactions call for a handoff. 0 is never."""
    allow_hosts: list[str]
    setup: str | None
    cautions: list[str]
    disk_mib: int | None = None

    @property
    def secret(self) -> Secret | None:
        """The provider's key, or the subscription's token. Reading it may take a while, so that is done apart."""
        return self.model.key if self.model else None

    def with_token(self, token: str | None) -> "RunPlan":
        """A subscription's token is the only secret that enters a sandbox."""
        if not (self.model and self.model.subscription):
            return self
        return replace(self, harness=self.harness._replace(subscription_token=token or ""))


class Planner:
    def __init__(self, settings: LiveSettings, sessions: Sessions, enforcer: Enforcer, runner_copy: Path) -> None:
        self._runner_copy = runner_copy
        self._enforcer = enforcer
        self._live_settings = settings
        self._sessions = sessions

    @property
    def _settings(self) -> Settings:
        return self._live_settings.current

    def check(self, harness: str, model: str | None, effort: str | None = None) -> Installation:
        """Refuses unless this machine has bwrap, the harness and the model's provider. Runs no key command."""
        self._bwrap()
        installation = find_installation(self._settings, harness)
        spoken = registry.load(installation.adapter).apis
        if effort is not None:
            check_effort(harness, installation.adapter, find_model(self._settings, model) if model else None, effort)
        if model is None:
            if needs_model(harness, self._settings.config.harnesses[harness]):
                problem = f"The harness {harness} now needs a model, and the thread was started without one."
                raise InvalidConfig(f"{problem} Change its entry back, or start a new thread.")
            return installation
        found = self._model(harness, installation.adapter, model)
        if spoken and found.provider.api not in spoken:
            problem = f"The harness {harness} cannot use {model}: it speaks {', '.join(spoken)}"
            raise InvalidRequest(f"{problem}, not {found.provider.api}.")
        if not (found.key.command or found.subscription):
            found.key.from_variable(self._settings.environment)
        return installation

    def plan(self, thread: Thread, session: Session) -> RunPlan:
        self._live_settings.check_clear(thread.project, Part.SANDBOX)
        settings, installation = self._settings, self.check(thread.harness, thread.model, thread.effort)
        harness, project = settings.config.harnesses[thread.harness], settings.config.project(thread.project)
        role, sandbox = find_role(settings.config.roles, thread.role), project.sandbox
        model = self._model(thread.harness, installation.adapter, thread.model) if thread.model else None
        wanted = [
            *mounts.workspace_mounts(thread),
            *mounts.memory_mounts(thread, session, installation.adapter),
            *mounts.as_installed(path for path in installation.files if not path.is_relative_to(thread.workspace)),
            *mounts.read_only_mounts(sandbox.read_only),
            *self.skills(harness).mounts,
        ]
        environment = run_environment(thread.name, sandbox, installation, settings.environment)
        ports = {sandbox_paths.GATEWAY_PORT, *sandbox.forward}
        return RunPlan(
            sandbox=self._spec(sandbox, wanted, mounts.working_directory(thread), environment, ports),
            installation=installation,
            harness=harness_spec(settings, thread, session, installation, role, self._tools(role)),
            model=model,
            role=role,
            turn_seconds=settings.config.turn_seconds,
            repeat_limit=settings.config.repeat_limit,
            handoff_after=(role.handoff or settings.config.handoff).after_compactions,
            allow_hosts=sandbox.allow_hosts,
            setup=project.setup,
            disk_mib=sandbox.limits.disk_mib,
            cautions=cautions(settings, thread.harness, installation),
        )

    def skills(self, harness: Harness) -> Skills:
        private = (self._settings.path, self._settings.root, *self._sessions.adopted_stores())
        return Skills(harness.skills, shared_folders(self._settings.root), private)

    def inspection(self, thread: Thread, *, writable: bool = False) -> SandboxSpec:
        """A sandbox that sees the workspace and nothing else of the thread's. Only a writable one needs the lock."""
        wanted = [*mounts.workspace_mounts(thread, writable=writable), _SCRATCH_HOME]
        sandbox = self._settings.config.project(thread.project).sandbox
        return self._spec(sandbox, wanted, mounts.working_directory(thread), plain_environment())

    def for_check(self, sandbox: Sandbox, folder: ThreadFolder, environment: dict[str, str]) -> SandboxSpec:
        """A sandbox with a workspace and a home of its own, and nothing of any thread's."""
        cwd = Path(sandbox_paths.PRIVATE_WORKSPACE)
        wanted = [
            Bind(folder.workspace, cwd, writable=True, managed=True),
            Bind(folder.home, Path(sandbox_paths.HOME), writable=True, managed=True),
            *mounts.history_mounts(folder),
            *mounts.read_only_mounts(sandbox.read_only),
        ]
        return self._spec(sandbox, wanted, cwd, environment, {sandbox_paths.GATEWAY_PORT, *sandbox.forward})

    def check_shareable(self, workspace: Path) -> None:
        """This comes before the lock is tried, so that `~`, which holds every clone, is called unsafe and not busy."""
        self._spec(self._settings.config.sandbox, [Bind(workspace, workspace, writable=True)], workspace, {})

    def trial(self, installation: Installation) -> SandboxSpec:
        """A sandbox with a harness and no thread."""
        sandbox = self._settings.config.sandbox
        wanted = [*mounts.as_installed(installation.files), *mounts.read_only_mounts(sandbox.read_only), _SCRATCH_HOME]
        environment = run_environment("", sandbox, installation, self._settings.environment)
        return self._spec(sandbox, wanted, Path("/tmp"), environment)

    def _spec(
        self,
        sandbox: Sandbox,
        wanted: Iterable[Mount],
        cwd: Path,
        environment: dict[str, str],
        ports: Iterable[int] = (),
    ) -> SandboxSpec:
        base = system.system_mounts(Path(sandbox_paths.HOME), sandbox.limits.tmp_mib << 20)
        protected = mounts.protected(self._settings.path, self._settings.root, self._sessions.adopted_stores())
        try:
            plan = build_plan([*base, *mounts.runner_mounts(self._runner_copy), *wanted], protected)
        except BadMount as error:
            raise UnsafeMount(f"A mount is unsafe: {error}. Choose another folder.") from None
        limits = limits_of(sandbox)
        configure = Configure(
            str(cwd), environment, list(ports), [*self._enforcer.rlimits(limits).items()], _OPEN_FILES
        )
        return SandboxSpec(self._bwrap(), plan, configure, partial(self._enforcer.guard, limits))

    def _bwrap(self) -> Bwrap:
        try:
            return find_bwrap(self._settings.environment.get("PATH"))
        except (BwrapMissing, SeccompMissing) as error:
            raise SandboxFailed(str(error)) from None

    def _model(self, harness: str, adapter: str, name: str) -> Model:
        model, token = find_model(self._settings, name), subscription_token(self._settings, harness)
        if token and model.provider_name == "anthropic" and registry.load(adapter).takes_subscription:
            return replace(model, subscription=token)
        return model

    def _tools(self, role: Role) -> list[Json]:
        if unknown := role.tools - tools.BY_NAME.keys():
            problem = f"roles.{role.name}.tools names {', '.join(sorted(unknown))}, which is no tool"
            raise InvalidConfig(f"In the config {self._settings.path}, {problem}.")
        return [tool.description for name, tool in tools.BY_NAME.items() if name in role.tools]


def limits_of(sandbox: Sandbox) -> Limits:
    return Limits(sandbox.limits.memory_mib << 20, sandbox.limits.pids, sandbox.limits.cgroups, sandbox.limits.cpus)


def check_effort(harness: str, adapter: str, model: Model | None, effort: str) -> None:
    levels = registry.load(adapter).efforts
    if not levels:
        raise InvalidRequest(f"The harness {harness} has no effort levels. Leave the effort out.")
    if effort not in levels:
        problem = f"The harness {harness} has no effort level {effort[:80]!r}."
        raise InvalidRequest(f"{problem} Use one of {', '.join(levels)}.")
    # Only a harness that can turn reasoning off is told what the config says of it.
    can_turn_off = "off" in levels and effort != "off"
    if can_turn_off and model and model.provider.models.get(model.id, ModelEntry()).reasoning is False:
        key = f"providers.{model.provider_name}.models.{model.id}.reasoning"
        raise InvalidRequest(f"{key} is false in the config. Change that, or use the effort off.")
