"""The checks. They run in the supervisor, because it is its PATH and its keys that count."""

import io
import json
import os
import re
import shutil
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

import trio

from adapters import registry
from adapters.harnesses.repository import read_mcp_servers
from launcher.config.load import Settings
from launcher.config.models import default_model, find_model, subscription_token
from launcher.config.settings import USUAL_MODEL, Harness
from launcher.config.unknown_keys import Part
from launcher.contract.refusal import HarnessMissing, InvalidRequest, NotFound, Refusal
from launcher.contract.views import Check
from launcher.engine.forges import Forges
from launcher.engine.keys import Keys
from launcher.engine.runs.plan import mcp_servers
from launcher.engine.runs.plan.harness_spec import has_mcp
from launcher.engine.runs.plan.installation import Installation, default_harness, find_installation
from launcher.engine.runs.plan.left_out import unread_personal_files
from launcher.engine.runs.plan.planner import Planner, limits_of
from launcher.engine.runs.sandbox_command import run_in_new_sandbox
from launcher.features.onboarding.toolchains import unmounted
from launcher.forges.drivers import forge_of
from launcher.git.git import Git
from launcher.git.land.three_way import too_old_to_land
from launcher.records import Records
from launcher.records.storage.integrity import check_sound, thread_folders
from launcher.records.storage.snapshots import snapshots_of
from launcher.system.disk import MAKE_ROOM, shortage
from launcher.system.paths import DataRoot
from sandbox.limits import Enforcer

_APPARMOR_FIX = """\
On Ubuntu 24.04 and later, AppArmor keeps bwrap from using user namespaces. Allow it:
  sudo tee /etc/apparmor.d/bwrap <<'END'
abi <abi/4.0>,
include <tunables/global>
profile bwrap /usr/bin/bwrap flags=(unconfined) {
  userns,
}
END
  sudo apparmor_parser -r /etc/apparmor.d/bwrap"""
_NAMESPACES_FIX = """\
Unprivileged user namespaces are off. Turn them on, and in a container also lift its seccomp profile:
  sudo sysctl user.max_user_namespaces=65536 kernel.unprivileged_userns_clone=1"""
_SANDBOX_FIXES = {
    "RTM_NEWADDR": _APPARMOR_FIX,
    "setting up uid map": _APPARMOR_FIX,
    "new namespace": _NAMESPACES_FIX,
    "mount proc": "The container hides parts of /proc. With Docker, add: --security-opt systempaths=unconfined",
}
_LOW_DISK_BYTES = 1 << 30


def check(name: str, status: Literal["ok", "warn", "fail"], detail: object, fix: str | None = None) -> Check:
    return {"name": name, "status": status, "detail": str(detail), "fix": fix}


class Doctor:
    def __init__(self, settings: Settings, planner: Planner, enforcer: Enforcer, keys: Keys, forges: Forges) -> None:
        self._forges = forges
        self._secrets = keys
        self._settings = settings
        self._planner = planner
        self._enforcer = enforcer

    async def examine(self) -> AsyncIterator[Check]:
        settings = self._settings
        yield check("config", "ok", settings.path)
        projects = [*settings.config.projects, ""]
        for warning in settings.warnings:
            keys = [key for key in settings.unknown_keys if str(key) == warning]
            stops = [
                part.value for part in Part if any(key.may_govern(name, part) for key in keys for name in projects)
            ]
            yield check("config", "fail" if stops else "warn", " ".join([warning, *(f"{each}." for each in stops)]))
        yield (sandbox := await self._sandbox())
        yield self._limits()
        for result in self._cpus():
            yield result
        yield await self._git()
        free = shutil.disk_usage(settings.root).free
        if why := shortage(settings.root, settings.config.min_free_mib):
            yield check("disk", "fail", f"no turn, clone or check starts, because {why}", MAKE_ROOM)
        else:
            yield check("disk", "ok" if free > _LOW_DISK_BYTES else "warn", f"{free >> 20} MiB free in {settings.root}")
        async for result in self._harnesses(can_run=sandbox["status"] == "ok"):
            yield result
        async for result in self._keys():
            yield result
        for name, project in settings.config.projects.items():
            advice = f"To have commits checked, set projects.{name}.check, or run `mosaic init` in the repository."
            detail = f"its check is `{project.check}`" if project.check else "it has no check"
            if prepare := project.prepare:
                detail += f", and it prepares `{prepare.run}` from {', '.join(prepare.files) or 'no files'}"
            yield check(f"project {name}", "ok", detail, None if project.check else advice)
            if forge_of(project) or project.land.via == "pull-request":
                yield await self._forge(name, is_needed=project.land.via == "pull-request")
        home = Path(settings.environment.get("HOME", "/"))
        for name, found, fix in left_out(home, settings.config.harnesses):
            yield check(name, "warn" if fix else "ok", f"left out: {found}", fix)
        for name, lines in unmounted(home, settings.config.sandbox.read_only):
            fix = f'To let agents use it, add to "sandbox" in the config: {json.dumps(lines)[1:-1]}'
            yield check(f"toolchain {name}", "warn", "found in your home, which sandboxes do not see", fix)

    async def _forge(self, project: str, *, is_needed: bool) -> Check:
        """A tracker's token need only read, until there are pull requests."""
        name = f"forge {project}"
        bad: Literal["fail", "warn"] = "fail" if is_needed else "warn"
        try:
            async with self._forges.connect(project) as forge:
                lacking = await forge.lacking_permissions()
        except Refusal as refusal:
            return check(name, bad, refusal)
        if not lacking:
            return check(name, "ok", f"its token may open pull requests in {self._forges.site(project).repo}")
        named = "; ".join(f"`{permission}`, {purpose}" for permission, purpose in lacking.items())
        return check(
            name, bad, f"its token lacks {named}", "Give it that, or set another token and run `mosaic reload`."
        )

    async def _in_sandbox(self, argv: Sequence[str], installation: Installation) -> str:
        await run_in_new_sandbox(
            self._planner.trial(installation), argv, output := io.BytesIO(), seconds=30, limit=1 << 16
        )
        return " ".join(output.getvalue().decode(errors="replace").split())[:200]

    async def _sandbox(self) -> Check:
        try:
            filtered = await self._in_sandbox(["grep", "^Seccomp:", "/proc/self/status"], Installation("stub"))
        except Refusal as refusal:
            fix = next((fix for sign, fix in _SANDBOX_FIXES.items() if sign in refusal.message), None)
            return check("sandbox", "fail", refusal.message.partition(" `mosaic doctor`")[0], fix)
        if filtered != "Seccomp: 2":
            return check("sandbox", "fail", "it started without its system call filter", "Use a kernel with seccomp.")
        return check("sandbox", "ok", "one started, with its system call filter")

    def _limits(self) -> Check:
        limits = limits_of(self._settings.config.sandbox)
        mechanism = self._enforcer.mechanism(limits)
        detail = f"{limits.memory_bytes >> 20} MiB and {limits.pids} processes for each sandbox, by {mechanism}"
        fix = "For limits that the kernel holds, run the supervisor as a systemd unit: `mosaic service install`."
        return check("limits", "ok", detail, None if mechanism.startswith("cgroup") or not limits.cgroups else fix)

    def _cpus(self) -> Iterator[Check]:
        config = self._settings.config
        usual = limits_of(config.sandbox)
        of_projects = {f"cpus of {name}": limits_of(config.project(name).sandbox) for name in config.projects}
        for name, limits in {"cpus": usual, **of_projects}.items():
            if name != "cpus" and (limits.cpus, limits.cgroups) == (usual.cpus, usual.cgroups):
                continue
            can_cap, mechanism = self._enforcer.can_cap_cpus(limits), self._enforcer.mechanism(limits)
            if not limits.cpus:
                effect = f"cap each sandbox, by {mechanism}" if can_cap else "make runs yield to your own work, by nice"
                yield check(name, "ok", f"no limit. sandbox.limits.cpus would {effect}")
            elif can_cap:
                yield check(name, "ok", f"{limits.cpus:g} for each sandbox, by {mechanism}")
            else:
                fix = "A cap needs the cpu controller, which `mosaic service install` gets from systemd 252 or newer."
                detail = "no cgroup caps runs, so they yield to your own work, by nice"
                yield check(name, "ok", detail, fix if limits.cgroups else None)

    async def _git(self) -> Check:
        try:
            version = await Git(Path("/"), self._settings.environment)("--version")
        except Refusal as refusal:
            return check("git", "fail", refusal)
        if problem := too_old_to_land(version):
            return check("git", "warn", problem, "Install a newer git. All but `mosaic land` works with this one.")
        return check("git", "ok", version)

    async def _harnesses(self, can_run: bool) -> AsyncIterator[Check]:
        config = self._settings.config
        try:
            usual = config.defaults.harness or default_harness(self._settings)
        except Refusal as refusal:
            yield check("harness", "fail", refusal)
            usual = "stub"
        for name in dict.fromkeys([usual, *config.harnesses]):
            harness = config.harnesses.get(name)
            needed = name == usual or bool(harness and harness.command)
            try:
                if (installation := find_installation(self._settings, name)).program:
                    yield await self._harness(name, installation, can_run)
                    async for result in self._personal_settings(name, installation, can_run):
                        yield result
            except Refusal as refusal:
                if needed:
                    yield check(f"harness {name}", "fail", refusal)

    async def _harness(self, name: str, installation: Installation, can_run: bool) -> Check:
        adapter, title = registry.load(installation.adapter), f"harness {name}"
        if not (adapter.package and can_run):
            return check(title, "ok", installation.program)
        try:
            said = await self._in_sandbox([*installation.command, "--version"], installation)
        except Refusal as refusal:
            fix = "A wrapper script needs what it runs in sandbox.readOnly."
            if any(adapter.oldest_node):
                fix = f"{adapter.title} needs Node {'.'.join(map(str, adapter.oldest_node))} or newer. {fix}"
            return check(title, "fail", f"{installation.program} does not run in a sandbox. {refusal}", fix)
        version = next((word for word in said.split() if re.match(r"\d+\.\d+", word)), said)
        if version in adapter.tested:
            return check(title, "ok", f"{version} at {installation.program}")
        fix = f"It will run. Should it misbehave: npm install -g {adapter.package}@{adapter.tested[-1]}"
        return check(title, "warn", f"{version} at {installation.program} is untested", fix)

    async def _personal_settings(self, name: str, installation: Installation, can_run: bool) -> AsyncIterator[Check]:
        """Check that what the config passes on to a harness can arrive."""
        harness, sandbox = self._settings.config.harnesses[name], self._settings.config.sandbox
        for problem in unread_personal_files(name, harness, self._planner.skills(harness)):
            yield check(f"{name} files", "warn", problem)
        if harness.mcp_servers and not has_mcp(installation):
            yield check(
                f"{name} MCP", "warn", f"it has no MCP, so these are left out: {', '.join(harness.mcp_servers)}"
            )
        elif harness.mcp_servers and can_run:
            fix = f"{mcp_servers.ADVICE} This trial has no network or workspace; `mosaic start` tries it with both."
            trial = self._planner.trial(installation)
            for failure in await mcp_servers.failing_in_trial(trial, harness.mcp_servers, sandbox):
                yield check(f"{name} MCP", "warn", failure, fix)

    def _usual_model(self) -> str:
        """The model of a thread that is started without options."""
        config = self._settings.config
        with suppress(HarnessMissing, NotFound, InvalidRequest):
            name = config.defaults.harness or default_harness(self._settings)
            if harness := config.harnesses.get(name):
                return default_model(self._settings, harness.adapter or name, config.defaults.model)
        return config.defaults.model or USUAL_MODEL

    async def _keys(self) -> AsyncIterator[Check]:
        config = self._settings.config
        models = [self._usual_model(), *(role.model for role in config.roles.values() if role.model)]
        subscribed = {name: token for name in config.harnesses if (token := subscription_token(self._settings, name))}
        for name, token in subscribed.items():
            try:
                await self._secrets.read(token)
                yield check(f"token {name}", "ok", "found (not tried). The agent can read it")
            except Refusal as refusal:
                yield check(f"token {name}", "fail", refusal)
        keyless = config.defaults.harness == "stub" or bool(subscribed)
        for model in dict.fromkeys(models):
            try:
                found = find_model(self._settings, model)
                key = "with a key" if await self._secrets.read(found.key) else "with no key"
                yield check(f"model {model}", "ok", f"{found.provider.base_url}, {key} (not tried)")
            except Refusal as refusal:
                own = [f"{name}/{each}" for name, provider in config.providers.items() for each in provider.models]
                other = next((each for each in own if not each.startswith(model.partition("/")[0] + "/")), None)
                fix = other and f'To use another provider by default, set "defaults": {json.dumps({"model": other})}.'
                yield check(f"model {model}", "warn" if keyless else "fail", refusal, fix)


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


def left_out(home: Path, harnesses: Mapping[str, Harness]) -> Iterator[tuple[str, str, str | None]]:
    """Yields a label for each missing setting, where it was found, and how to pass it on (None if it cannot be)."""
    for name, harness in harnesses.items():
        places = registry.load(harness.adapter or name).places
        for key, given, usual in (
            ("instructions", harness.instructions, places.instructions),
            ("skills", harness.skills, places.skills),
        ):
            if not given and (found := _present(home, usual)):
                yield f"{name} {key}", ", ".join(found), f'Add to harnesses.{name}: "{key}": "{found[0]}"'
        own = read_mcp_servers(str(home / places.mcp_servers))
        if servers := sorted(own.keys() - harness.mcp_servers.keys()):
            fix = f"Copy their entries to harnesses.{name}.mcpServers. The agent can read any secret in them."
            yield f"{name} mcpServers", f"{', '.join(servers)} in ~/{places.mcp_servers}", fix
        if others := _present(home, places.never_passed_on):
            yield f"{name} settings", ", ".join(others), None


def _present(home: Path, paths: tuple[str, ...]) -> list[str]:
    return [f"~/{path}" for path in paths if os.path.exists(home / path)]
