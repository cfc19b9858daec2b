"""What `mosaic init` proposes for a repository, from its files and from what this machine has."""

import json
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from launcher.config.edit import added_to
from launcher.config.hosts import WEB_PORTS, HostPort, is_allowed, parse_place, parse_rules
from launcher.config.load import Settings
from launcher.config.models import default_model
from launcher.config.repositories import place_of, project_at
from launcher.contract import views
from launcher.contract.refusal import AlreadyExists, NotFound, Refusal
from launcher.engine.runs.plan.installation import default_harness, find_installation
from launcher.engine.runs.plan.planner import Planner
from launcher.features.onboarding.check_line import CheckLine, check_line
from launcher.features.onboarding.ecosystems import Ecosystem, download_hosts, ecosystems
from launcher.features.onboarding.forge import propose_sites
from launcher.features.onboarding.toolchains import mounts_for
from launcher.git.clone.create import check_not_in_data_root, repository_around
from launcher.git.git import Git
from launcher.system.safe_open import open_regular

_LOCAL_SETTINGS = re.compile(r"\.env(\.(test|testing|dev|development))?(\.local)?")
"""The untracked files that tests and dev servers usually need. Those for production are not among them."""
_AUTHORITY_VARIABLES: dict[str | None, tuple[str, ...]] = {
    "@npm": ("NODE_EXTRA_CA_CERTS",),
    "@python": ("SSL_CERT_FILE", "PIP_CERT"),
    "@rust": ("CARGO_HTTP_CAINFO",),
    "@go": ("SSL_CERT_FILE",),
}
_OWN_HOST = re.compile(r"(.+\.)?localhost|127\.0\.0\.1|0\.0\.0\.0")
"""In a sandbox these mean the sandbox itself, so `allowHosts` does not help with them."""
_READ_BYTES = 64 << 20


async def propose(
    settings: Settings, planner: Planner, cwd: Path, name: str | None, hosts: Sequence[str], copy: Sequence[str]
) -> views.Proposal:
    git = Git(cwd, settings.environment)
    if (top := await repository_around(git)) is None:
        raise NotFound(f"{cwd} is not in a git repository. Run `git init` and commit, then try again.")
    check_not_in_data_root(top, settings.root)
    name = _choose_name(settings, top, name)
    tracked = set((await git.at(top)("ls-files", "-z", "--", ":(glob)*")).split("\0"))
    draft = _Draft(settings, top, name, hosts)
    for ecosystem in (found := ecosystems(tracked, draft.read)):
        draft.add(ecosystem)
    present: dict[str, Any] = _projects_in(settings).get(name, {})
    draft.add_copies(copy)
    offered = draft.local_settings(tracked, present.get("copy", ()))
    checking = check_line(found, tracked, draft.read)
    if "check" not in present:  # A file that the person has taken out of `land.protect` must stay out.
        scripts = [".ci/**"] if await git.at(top)("ls-files", "--", ".ci") else []
        draft.add_check(checking, scripts)
    if checking and "tests" not in present:
        draft.add_tests(checking, present.get("check", checking.line))
    sites, about_sites = await propose_sites(git.at(top), name, present)
    entry = added_to(present, draft.entry(present) | sites)
    notes = [*draft.notes, *about_sites, _about_harness(settings, planner)]
    changed = entry != present
    return {
        "project": name,
        "config": str(settings.path),
        "entry": entry,
        "changes": changed,
        "written": False,
        "notes": notes,
        "notCopied": offered,
    }


class _Draft:
    def __init__(self, settings: Settings, top: Path, name: str, hosts: Sequence[str]) -> None:
        self.notes: list[str] = []
        self._top = top
        self._environment = settings.environment
        self._home = Path(settings.environment.get("HOME", "/"))
        self._sandbox = settings.config.project(name).sandbox
        self._ecosystems: list[Ecosystem] = []
        self._check: dict[str, Any] = {}
        self._copy: list[str] = []
        self._hosts = list(hosts)
        self._read_only: list[Path] = []
        self._env: dict[str, str] = {}

    def read(self, name: str) -> str:
        with suppress(OSError), open_regular(self._top, name) as descriptor:
            return os.read(descriptor, _READ_BYTES).decode("utf-8-sig", errors="replace")
        return ""

    def add(self, ecosystem: Ecosystem) -> None:
        named = ecosystem.split.files if ecosystem.split else ()
        if any(path.is_symlink() for pattern in named for path in self._top.glob(pattern)):
            ecosystem = replace(ecosystem, split=None)  # `prepare` would get the link without its target.
        self._ecosystems.append(ecosystem)
        self.notes.append(f"Found {ecosystem.file}.")
        if ecosystem.preset and ecosystem.preset not in self._sandbox.allow_hosts:
            self._hosts.append(ecosystem.preset)
        self._hosts += self._other_hosts(ecosystem.file)
        self._add_authorities(ecosystem)
        for program in ecosystem.programs:
            if found := shutil.which(program, path=self._environment.get("PATH")):
                paths, env = mounts_for(Path(found), self._home)
                self._read_only += [path for path in paths if self._needs_mount(path)]
                self._env |= {name: value for name, value in env.items() if name not in self._sandbox.env}
            else:
                self.notes.append(f"{program} is not on PATH. Install it, then run `mosaic reload` and `mosaic init`.")

    def add_check(self, found: CheckLine | None, ci_scripts: Sequence[str]) -> None:
        if found is None:
            self.notes.append("No test command was found. Add `check` to the entry, so that commits can be checked.")
            return
        self._check = {"check": found.line, "land": _filled({"protect": [*ci_scripts, *found.protect]})}
        self.notes.append("Make sure that `check` runs all your tests, because agents can land what passes it.")

    def add_tests(self, found: CheckLine, check: str | None) -> None:
        """A person's own check may need another environment than Mosaic's line does."""
        if found.tests and check == found.line:
            self._check["tests"] = {"run": found.tests}
        elif found.tests:
            advice = f'add a line like this one: "tests": {json.dumps({"run": found.tests})}'
            self.notes.append(f"For evidence with a result for each test, {advice}")

    def add_copies(self, names: Sequence[str]) -> None:
        for name in names:
            if not any(self._top.glob(name)):
                advice = "Name it by its path from the top of the repository."
                raise NotFound(f"{self._top} has no file {name[:200]!r} to copy. {advice}")
        self._copy = list(names)

    def local_settings(self, tracked: set[str], copied: Sequence[str]) -> list[str]:
        """They often hold secrets, so they are only offered."""
        names = (path.name for path in sorted(self._top.iterdir()) if path.is_file() and not path.is_symlink())
        untracked = [name for name in names if _LOCAL_SETTINGS.fullmatch(name) and name not in tracked]
        offered = [name for name in untracked if not any(fnmatchcase(name, glob) for glob in (*copied, *self._copy))]
        self.notes += (
            f"Agents do not get {name}. If the tests need it, and agents may read it: mosaic init --copy {name}"
            for name in offered
        )
        return offered

    def entry(self, present: dict[str, Any]) -> dict[str, Any]:
        if not self._ecosystems:
            self.notes.append("No committed lock file or manifest was found, so clones get no set-up.")
        sandbox = {
            "allowHosts": self._hosts,
            "readOnly": [self._short(path) for path in self._read_only],
            "env": self._env,
        }
        entry = {
            "repo": self._short(_main_worktree(self._top)),
            **self._set_up(present),
            **self._check,
            "copy": self._copy,
            "sandbox": _filled(sandbox),
        }
        return _filled(entry)

    def _set_up(self, present: dict[str, Any]) -> dict[str, Any]:
        """`prepare` and `setup` divide one job, so neither is added to an entry that does that job in its own way."""
        splits = [each.split for each in self._ecosystems if each.split]
        files = list(dict.fromkeys(name for split in splits for name in split.files))
        prepare = {"run": " && ".join(split.run for split in splits), "files": files} if splits else None
        rest = " && ".join(filter(None, (each.split.rest if each.split else each.setup for each in self._ecosystems)))
        if "prepare" in present:
            is_ours = prepare and present["prepare"] and present["prepare"]["run"] == prepare["run"]
            return {"prepare": prepare, "setup": rest} if is_ours else {}
        if "setup" not in present:
            return {"prepare": prepare, "setup": rest}
        if prepare:
            advice = f'move that from `setup` to "prepare": {json.dumps(prepare)}'
            self.notes.append(f"To install dependencies once for all threads and checks, {advice}")
        return {}

    def _add_authorities(self, ecosystem: Ecosystem) -> None:
        """Behind a company's proxy, a package manager needs the certificates that the person has given it."""
        for name in _AUTHORITY_VARIABLES.get(ecosystem.preset, ()):
            file = Path(self._environment.get(name, ""))
            if file.is_absolute() and file.is_file() and name not in self._sandbox.env:
                self._env[name] = str(file)
                if not file.is_relative_to("/etc/ssl/certs") and self._needs_mount(file):
                    self._read_only.append(file)

    def _other_hosts(self, file: str) -> Iterator[str]:
        rules = parse_rules([*self._sandbox.allow_hosts, *self._hosts])
        for host in (
            download_hosts(self.read(file)) if file not in ("Makefile", "pyproject.toml", "package.json") else ()
        ):
            with suppress(ValueError):
                place = parse_place(host)
                if _OWN_HOST.fullmatch(place.host):
                    self._note_own_host(file, place)
                elif not is_allowed(rules, HostPort(place.host, place.port or WEB_PORTS[-1])):
                    self.notes.append(f"{file} downloads from {host}, so agents will be able to reach that too.")
                    yield host

    def _note_own_host(self, file: str, place: HostPort) -> None:
        """A repository's file must not open a service of this machine's to agents, so the person does that."""
        if place.port not in self._sandbox.forward:
            advice = (
                f'Add "forward": [{place.port}] to the entry\'s `sandbox`, if agents may use that server.'
                if place.port and place.port >= 1024
                else "Serve it on a port from 1024 up, and add that to the entry's `sandbox.forward`."
            )
            self.notes.append(f"{file} downloads from {place}, which a sandbox cannot reach. {advice}")

    def _needs_mount(self, path: Path) -> bool:
        """A program in the repository's own environment needs none, because the set-up makes it anew."""
        return not any(map(path.is_relative_to, [self._top, *self._sandbox.read_only, *self._read_only]))

    def _short(self, path: Path) -> str:
        return f"~/{path.relative_to(self._home)}" if self._home in path.parents and self._home.name else str(path)


def _filled(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}


def _projects_in(settings: Settings) -> dict[str, Any]:
    projects = settings.document.get("projects")
    return projects if isinstance(projects, dict) else {}


def _main_worktree(top: Path) -> Path:
    """A linked worktree may be removed, and its project should outlast it."""
    place = place_of(top)
    return place.repository.parent if place and place.repository.name == ".git" else top


def _choose_name(settings: Settings, top: Path, wanted: str | None) -> str:
    if wanted is None:
        return settings.config.project_at(top) or _free_name(settings, _main_worktree(top))
    if (repo := settings.config.project(wanted).repo) and not project_at({wanted: repo}, top):
        raise AlreadyExists(f"The project {wanted} is that of {repo}. Choose another name.")
    return wanted


def _free_name(settings: Settings, top: Path) -> str:
    stem = re.sub(r"[^A-Za-z0-9_]+", "-", top.name.removesuffix(".git")).strip("-")[:60] or "project"
    names = (stem if number == 1 else f"{stem}-{number}" for number in range(1, 1000))
    return next(name for name in names if not settings.config.project(name).repo)


def _about_harness(settings: Settings, planner: Planner) -> str:
    try:
        harness = settings.config.defaults.harness or default_harness(settings)
        installation = find_installation(settings, harness)
        if installation.version:
            planner.check(harness, default_model(settings, installation.adapter, settings.config.defaults.model))
    except Refusal as refusal:
        return refusal.message
    return f"Agents will run on {' '.join(filter(None, [harness, installation.version]))}."
