"""Decides, and checks, everything about a run before any process exists."""

import resource
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from adapters import inside, registry
from adapters.lines import Json
from adapters.orders import Configure, HarnessSpec
from launcher.config.secrets import from_variable, route_to, secret, split_model
from launcher.config.settings import Sandbox, Settings
from launcher.contract.refusal import Code, Refusal
from launcher.gateway.models import Route
from launcher.records.sessions import Session, Sessions
from launcher.records.threads import Thread
from launcher.roles import Role, find_role
from launcher.rpc.access import Caller, Who
from launcher.rpc.dispatch import Dispatcher
from launcher.runs import mounts
from launcher.runs.environment import plain_environment, run_environment
from launcher.runs.harness_spec import cautions, harness_spec
from launcher.runs.installation import Installation, find_installation
from launcher.runs.link import SandboxSpec
from sandbox import system
from sandbox.bwrap import Bwrap, BwrapMissing, find_bwrap
from sandbox.limits import Enforcer, Limits
from sandbox.plan import Bind, Mount, Tmpfs, UnsafeMount, build_plan
from sandbox.seccomp import SeccompMissing

_SCRATCH_HOME = Tmpfs(Path(inside.HOME), 64 << 20)
_OPEN_FILES = resource.getrlimit(resource.RLIMIT_NOFILE)[0]  # Read at import, before the supervisor raises its own.


@dataclass(frozen=True)
class RunPlan:
    box: SandboxSpec
    installation: Installation
    brief: HarnessSpec
    route: Route | None
    role: Role
    turn_seconds: float
    allow_hosts: list[str]
    setup: str | None
    cautions: list[str]


class Planner:
    def __init__(
        self, settings: Settings, sessions: Sessions, dispatcher: Dispatcher, enforcer: Enforcer, runner_copy: Path
    ) -> None:
        self._runner_copy = runner_copy
        self._enforcer = enforcer
        self._settings = settings
        self._sessions = sessions
        self._dispatcher = dispatcher

    def check(self, harness: str, model: str | None) -> Installation:
        """That this machine has bwrap, the harness and the model's provider. Runs no key command."""
        self._bwrap()
        installation = find_installation(self._settings, harness)
        if model:
            name, provider, _ = split_model(self._settings, model)
            spoken = registry.load(installation.adapter).apis
            if spoken and provider.api not in spoken:
                problem = (
                    f"The harness {harness} cannot use {model}: it speaks {', '.join(spoken)}, not {provider.api}."
                )
                raise Refusal(Code.INVALID_REQUEST, problem)
            if provider.api_key_env and not (
                provider.api_key_command or self._subscribes(harness, installation, model)
            ):
                from_variable(f"The provider {name}", provider.api_key_env, self._settings.environment)
        return installation

    async def launch(self, thread: Thread, session: Session) -> RunPlan:
        settings, installation = self._settings, self.check(thread.harness, thread.model)
        harness, project = settings.config.harnesses[thread.harness], settings.config.project(thread.project)
        role, sandbox = find_role(settings.config.roles, thread.role), project.sandbox
        route, token, hosts = None, None, sandbox.allow_hosts
        if thread.model and self._subscribes(thread.harness, installation, thread.model):
            # A subscription's token may be used only by the harness itself, so it bypasses the gateway.
            whose = f"The harness {thread.harness}"
            token = await secret(whose, harness.token_env, harness.token_command, settings.environment)
            hosts = [*hosts, urlsplit(split_model(settings, thread.model)[1].base_url).netloc]
        elif thread.model:
            route = await route_to(settings, thread.model)
        wanted = [
            *mounts.workspace_mounts(thread),
            *mounts.memory_mounts(thread, session),
            *mounts.as_installed(path for path in installation.files if not path.is_relative_to(thread.workspace)),
            *mounts.read_only_mounts(sandbox.read_only),
            *mounts.skill_mounts(harness.skills),
        ]
        environment = run_environment(thread.name, sandbox, installation, settings.environment)
        ports = {inside.GATEWAY_PORT, *sandbox.forward}
        return RunPlan(
            box=self._box(sandbox, wanted, mounts.working_directory(thread), environment, ports),
            installation=installation,
            brief=harness_spec(settings, thread, session, installation, role, self._tools(role), token),
            route=route,
            role=role,
            turn_seconds=settings.config.turn_seconds,
            allow_hosts=hosts,
            setup=project.setup,
            cautions=cautions(settings, thread.harness, installation),
        )

    def inspection(self, thread: Thread) -> SandboxSpec:
        """A sandbox that sees the workspace read-only and nothing else of the thread's. It needs no lock."""
        wanted = [*mounts.workspace_mounts(thread, writable=False), _SCRATCH_HOME]
        sandbox = self._settings.config.project(thread.project).sandbox
        return self._box(sandbox, wanted, mounts.working_directory(thread), plain_environment())

    def check_shareable(self, workspace: Path) -> None:
        """Before its lock is tried: `~` holds every private workspace, and should be called unsafe, not busy."""
        self._box(self._settings.config.sandbox, [Bind(workspace, workspace, writable=True)], workspace, {})

    def trial(self, installation: Installation) -> SandboxSpec:
        """A sandbox with a harness and no thread."""
        sandbox = self._settings.config.sandbox
        wanted = [*mounts.as_installed(installation.files), *mounts.read_only_mounts(sandbox.read_only), _SCRATCH_HOME]
        environment = run_environment("", sandbox, installation, self._settings.environment)
        return self._box(sandbox, wanted, Path("/tmp"), environment)

    def _box(
        self,
        sandbox: Sandbox,
        wanted: Iterable[Mount],
        cwd: Path,
        environment: dict[str, str],
        ports: Iterable[int] = (),
    ) -> SandboxSpec:
        base = system.system_mounts(Path(inside.HOME), sandbox.limits.tmp_mib << 20)
        protected = mounts.protected(self._settings.path, self._settings.root, self._sessions.adopted_stores())
        try:
            plan = build_plan([*base, *mounts.runner_mounts(self._runner_copy), *wanted], protected)
        except UnsafeMount as error:
            raise Refusal(Code.UNSAFE_MOUNT, f"A mount is unsafe: {error}. Choose another folder.") from None
        limits = limits_of(sandbox)
        configure = Configure(
            str(cwd), environment, list(ports), [*self._enforcer.rlimits(limits).items()], _OPEN_FILES
        )
        return SandboxSpec(self._bwrap(), plan, configure, partial(self._enforcer.guard, limits))

    def _bwrap(self) -> Bwrap:
        try:
            return find_bwrap(self._settings.environment.get("PATH"))
        except (BwrapMissing, SeccompMissing) as error:
            raise Refusal(Code.SANDBOX_FAILED, str(error)) from None

    def _subscribes(self, harness: str, installation: Installation, model: str) -> bool:
        configured = self._settings.config.harnesses[harness]
        wanted = bool(configured.token_env or configured.token_command) and model.startswith("anthropic/")
        return wanted and registry.load(installation.adapter).takes_subscription

    def _tools(self, role: Role) -> list[Json]:
        tools = self._dispatcher.tools_of(Caller(Who.ROLE, tools=role.tools))
        if unknown := role.tools - {tool["name"] for tool in tools}:
            problem = f"roles.{role.name}.tools names {', '.join(sorted(unknown))}, which is no tool"
            raise Refusal(Code.INVALID_CONFIG, f"In the config {self._settings.path}, {problem}.")
        return tools


def limits_of(sandbox: Sandbox) -> Limits:
    return Limits(sandbox.limits.memory_mib << 20, sandbox.limits.pids, sandbox.limits.cgroups)
