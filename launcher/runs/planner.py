"""Decides, and checks, everything about a run before any process exists."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from adapters import inside, registry
from adapters.lines import Json
from adapters.orders import Brief, Configure
from launcher.bus.access import Caller, Who
from launcher.bus.rpc import Dispatcher
from launcher.bus.sessions import Session, Sessions
from launcher.bus.threads import Thread
from launcher.config import Sandbox, Settings
from launcher.gateway.keys import from_variable, route_to, split_model
from launcher.gateway.models import Route
from launcher.refusal import Code, Refusal
from launcher.roles import Role, find_role
from launcher.runs import mounts
from launcher.runs.installation import Installation, find_installation
from launcher.runs.link import Box
from sandbox import system
from sandbox.bwrap import Bwrap, BwrapMissing, find_bwrap
from sandbox.plan import Mount, Tmpfs, UnsafeMount, build_plan


@dataclass(frozen=True)
class Launch:
    box: Box
    installation: Installation
    brief: Brief
    route: Route | None
    role: Role
    turn_seconds: float


class Planner:
    def __init__(self, settings: Settings, sessions: Sessions, dispatcher: Dispatcher) -> None:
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
            if provider.api_key_env and not provider.api_key_command:
                from_variable(f"The provider {name}", provider.api_key_env, self._settings.environment)
        return installation

    async def launch(self, thread: Thread, session: Session) -> Launch:
        installation = self.check(thread.harness, thread.model)
        route = await route_to(self._settings, thread.model) if thread.model else None
        config = self._settings.config
        role = find_role(config.roles, thread.role)
        wanted = [
            *mounts.workspace_mounts(thread),
            *mounts.memory_mounts(thread, session),
            *mounts.as_installed(path for path in installation.files if not path.is_relative_to(thread.workspace)),
            *mounts.read_only_mounts(config.sandbox.read_only),
        ]
        environment = self._environment(thread, config.sandbox, installation)
        configure = Configure(str(mounts.working_directory(thread)), environment, [inside.GATEWAY_PORT])
        brief = self._brief(thread, session, installation, role)
        return Launch(self._box(wanted, configure), installation, brief, route, role, config.turn_seconds)

    def inspection(self, thread: Thread) -> Box:
        """A sandbox that sees the workspace read-only and nothing else of the thread's. It needs no lock."""
        wanted = [*mounts.workspace_mounts(thread, writable=False), Tmpfs(Path(inside.HOME), 1 << 20)]
        return self._box(wanted, Configure(str(mounts.working_directory(thread)), _plain_environment(), []))

    def _box(self, wanted: Iterable[Mount], configure: Configure) -> Box:
        settings = self._settings
        base = system.system_mounts(Path(inside.HOME), settings.config.sandbox.limits.tmp_mib << 20)
        protected = mounts.protected(settings.path, settings.root, self._sessions.adopted_stores())
        try:
            plan = build_plan([*base, *mounts.runner_mounts(), *wanted], protected)
        except UnsafeMount as error:
            raise Refusal(Code.UNSAFE_MOUNT, f"A mount is unsafe: {error}. Choose another folder.") from None
        return Box(self._bwrap(), plan, configure)

    def _bwrap(self) -> Bwrap:
        try:
            return find_bwrap(self._settings.environment.get("PATH"))
        except BwrapMissing as error:
            raise Refusal(Code.SANDBOX_FAILED, str(error)) from None

    def _environment(self, thread: Thread, sandbox: Sandbox, installation: Installation) -> dict[str, str]:
        host = self._settings.environment
        toolchains = [
            entry
            for entry in host.get("PATH", "").split(os.pathsep)
            if any(map(Path(entry).is_relative_to, sandbox.read_only))
        ]
        return {
            **_plain_environment(),
            "PATH": os.pathsep.join(dict.fromkeys([*toolchains, *installation.path, *system.PATH])),
            **{name: host[name] for name in sandbox.pass_env if name in host},
            **sandbox.env,
            "MOSAIC_THREAD": thread.name,
        }

    def _brief(self, thread: Thread, session: Session, installation: Installation, role: Role) -> Brief:
        provider_name, model, api, limits = "", "", "", {}
        if thread.model:
            provider_name, provider, model = split_model(self._settings, thread.model)
            api, limits = (
                provider.api,
                {"contextWindow": provider.context_window, "maxTokens": provider.max_tokens},
            )
        return Brief(
            adapter=installation.adapter,
            command=list(installation.command),
            prompt=role.prompt + (f"\nYour task is {thread.task}. `get_task` has it in full.\n" if thread.task else ""),
            transcript=session.transcript,
            provider=provider_name,
            model=model,
            api=api,
            model_limits={name: value for name, value in limits.items() if value},
            settings=self._settings.config.harnesses[thread.harness].settings,
            tools=self._tools(role),
        )

    def _tools(self, role: Role) -> list[Json]:
        tools = self._dispatcher.tools_of(Caller(Who.ROLE, tools=role.tools))
        if unknown := role.tools - {tool["name"] for tool in tools}:
            problem = f"roles.{role.name}.tools names {', '.join(sorted(unknown))}, which is no tool"
            raise Refusal(Code.INVALID_CONFIG, f"In the config {self._settings.path}, {problem}.")
        return tools


def _plain_environment() -> dict[str, str]:
    return {
        "HOME": inside.HOME,
        "LANG": "C.UTF-8",
        "LOGNAME": system.USER,
        "PATH": os.pathsep.join(system.PATH),
        "SHELL": "/bin/bash",
        "TERM": "dumb",
        "USER": system.USER,
    }
