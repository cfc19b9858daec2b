"""The config file's keys, their types and their defaults."""

import difflib
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec
from msgspec import Meta, Struct, field

from adapters import inside, registry
from adapters.adapter import ANTHROPIC_MESSAGES, OPENAI_RESPONSES, merged
from launcher import instance
from launcher.config import placeholders, repositories
from launcher.config.hosts import parse_rules
from launcher.config.shared_folders import SharedFolders, shared_folders
from launcher.config.text_files import Instructions, TextFile
from launcher.contract.params import Command, Dollars, Word
from launcher.contract.refusal import Code, Refusal

USUAL_MODEL = "anthropic/claude-sonnet-5"

Url = Annotated[str, Meta(pattern=r"^https?://[^\s/?#]+[^\s?#]*$")]
BaseUrl = Annotated[str, Meta(pattern=r"^https?://[^\s/?#]+[^\s#]*$")]
HeaderName = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_.-]+\Z")]
HeaderValue = Annotated[str, Meta(pattern=r"^([!-~]([ -~]*[!-~])?)?\Z")]
Variable = Annotated[str, Meta(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
RepositoryGlob = Annotated[str, Meta(pattern=r"^(?!/)(?!(.*/)?\.\.(/|$))(?!\./?$)[^\x00\n]+$")]
Seconds = Annotated[float, Meta(gt=0)]
Positive = Annotated[int, Meta(gt=0, lt=1 << 32)]


class Section(Struct, rename="camel", frozen=True, kw_only=True):
    pass


class Defaults(Section, frozen=True):
    harness: str | None = None
    model: str | None = None


class Harness(Section, frozen=True):
    adapter: str | None = None
    command: Command | None = None
    settings: dict[str, Any] = {}
    env: dict[Variable, Word] = {}
    start_seconds: Annotated[float, Meta(gt=0, le=86400)] = 120
    instructions: Instructions | None = None
    skills: Path | None = None
    mcp_servers: dict[str, dict[str, Any]] = {}
    token_env: Variable | None = None
    token_command: Command | Word | None = None


class Price(Section, frozen=True):
    """US dollars for a million tokens. Cached tokens cost as much as other input unless their price is given."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None


class ModelEntry(Section, frozen=True):
    price: Price | None = None
    context_window: Positive | None = None
    max_tokens: Positive | None = None
    images: bool | None = None
    reasoning: bool | None = None


class Provider(Section, frozen=True):
    api: Literal["anthropic-messages", "openai-completions", "openai-responses"]
    base_url: BaseUrl
    api_key_env: Variable | None = None
    api_key_command: Command | Word | None = None
    context_window: Positive | None = None
    max_tokens: Positive | None = None
    auth: Literal["bearer", "x-api-key", "api-key"] | None = None
    headers: dict[HeaderName, HeaderValue] = {}
    max_concurrent: Positive | None = None
    wait_seconds: Annotated[float, Meta(ge=0, le=1e9)] = 12 * 3600
    models: dict[str, ModelEntry] = {}


class Limits(Section, frozen=True):
    memory_mib: Positive = field(default=4096, name="memoryMiB")
    pids: Positive = 1024
    cgroups: bool = True
    tmp_mib: Positive = field(default=1024, name="tmpMiB")
    disk_mib: Positive | None = field(default=None, name="diskMiB")
    cpus: Annotated[float, Meta(ge=0.01, le=4096)] | None = None


class Sandbox(Section, frozen=True):
    read_only: list[Path] = []
    env: dict[Variable, Word] = {}
    pass_env: list[Variable] = []
    allow_hosts: list[str] = []
    forward: list[Annotated[int, Meta(ge=1024, lt=65536)]] = []
    limits: Limits = Limits()

    def __post_init__(self) -> None:
        if inside.GATEWAY_PORT in self.forward:
            raise ValueError(f"forward cannot have {inside.GATEWAY_PORT}, which is the gateway's")
        try:
            parse_rules(self.allow_hosts)
        except ValueError as error:
            raise ValueError(f"in allowHosts, {error}") from None


class Handoff(Section, frozen=True):
    after_compactions: Annotated[int, Meta(ge=0)] = 0


class Role(Section, frozen=True):
    prompt: TextFile | None = None
    tools: list[str] = []
    reach: Literal["owned", "project"] = "owned"
    handoff: Handoff | None = None
    harness: str | None = None
    model: str | None = None
    effort: str | None = None


class Tracker(Section, frozen=True):
    kind: Literal["gitea", "github", "vikunja"]
    repo: Annotated[str, Meta(pattern=r"^([\w.-]+/[\w.-]+|[0-9]+)$")] | Positive
    url: Url | None = None
    token_env: Variable | None = None
    token_command: Command | Word | None = None
    poll_seconds: Seconds = 60

    def __post_init__(self) -> None:
        if not self.url and self.kind != "github":
            raise ValueError("it needs a url")

    @property
    def address(self) -> str:
        url = (self.url or "https://github.com").rstrip("/")
        return "https://api.github.com" if url == "https://github.com" else url


class Land(Section, frozen=True):
    branch: Annotated[str, Meta(pattern=r"^[^-\x00- ][^\x00- ]*\Z")] | None = None
    method: Literal["rebase", "merge", "squash"] = "rebase"
    attempts: Positive = 3
    batch: Positive = 20
    review: Literal["none", "agent", "human"] = "none"
    protect: list[Annotated[str, Meta(pattern=r"^[^\x00\n]+\Z")]] = []


class Prepare(Section, frozen=True):
    run: Annotated[str, Meta(pattern=r"^[^\x00]+$")]
    files: list[RepositoryGlob]


class Project(Section, frozen=True):
    repo: Path | None = None
    tracker: Tracker | None = None
    prepare: Prepare | None = None
    setup: Word | None = None
    check: Word | None = None
    check_seconds: Seconds = 1800
    land: Land = field(default_factory=Land)
    copy: list[RepositoryGlob] = []
    trust_repo_settings: bool = False
    sandbox: Sandbox = field(default_factory=Sandbox)

    @property
    def setup_lines(self) -> list[str]:
        return [line for line in (self.prepare and self.prepare.run, self.setup) if line]


class Config(Section, frozen=True):
    config_version: int = 1
    data_root: str | None = None
    compaction_read_bytes: Annotated[int, Meta(ge=1 << 20, le=1 << 30)] = 64 << 20
    compaction_streams: Annotated[int, Meta(ge=32, le=65536)] = 1024
    max_running: Positive = 32
    max_checks: Positive = 4
    min_free_mib: Annotated[int, Meta(ge=0)] | None = field(default=None, name="minFreeMiB")
    idle_seconds: Seconds = 900
    turn_seconds: Seconds = 3600
    remind_seconds: Seconds = 60
    reminders: Annotated[int, Meta(ge=0)] = 3
    resume_interrupted: bool = False
    repeat_limit: Annotated[int, Meta(ge=0)] = 10
    handoff: Handoff = Handoff()
    defaults: Defaults = Defaults()
    harnesses: dict[str, Harness] = {}
    providers: dict[str, Provider] = {}
    sandbox: Sandbox = field(default_factory=Sandbox)
    roles: dict[str, Role] = {}
    projects: dict[str, Project] = {}
    notify: Command | None = None

    def project(self, name: str) -> Project:
        """Its `sandbox` is whole: the instance's, with the project's own laid over it."""
        return self.projects.get(name) or Project(sandbox=self.sandbox)

    def project_at(self, folder: str | Path) -> str | None:
        return repositories.project_at(self._repos(), folder)

    def project_with_remote(self, url: str) -> str | None:
        return repositories.project_with_remote(self._repos(), url)

    def _repos(self) -> dict[str, Path]:
        return {name: project.repo for name, project in self.projects.items() if project.repo}


_BUILT_IN = {
    "harnesses": {name: {} for name in registry.MODULES},
    "providers": {
        "anthropic": {
            "api": ANTHROPIC_MESSAGES,
            "baseUrl": "https://api.anthropic.com",
            "apiKeyEnv": "ANTHROPIC_API_KEY",
        },
        "openai": {
            "api": OPENAI_RESPONSES,
            "baseUrl": "https://api.openai.com/v1",
            "apiKeyEnv": "OPENAI_API_KEY",
        },
    },
}
_SHAPES = {
    "prepare": 'Write it as {"run": "npm ci", "files": ["package.json", "package-lock.json"]}, '
    "with paths or globs that lie inside the repository."
}
_FALL_BACK = ("compactionReadBytes", "compactionStreams")


@dataclass(frozen=True)
class Settings:
    """All that a person has told the supervisor, at one moment."""

    path: Path
    root: Path
    document: dict[str, object]
    config: Config
    warnings: list[str]
    environment: Mapping[str, str]


class LiveSettings:
    """Holds the settings that apply now. A reload replaces them as a whole, except for the data root."""

    def __init__(self, first: Settings) -> None:
        self.current = first
        self.problem: Refusal | None = None
        """Why the config, as it now stands, is not in use."""
        self._seen: bytes | None = None

    def reload(self, environment: Mapping[str, str] = {}) -> None:
        """Read the config again, with `environment` laid over the old one."""
        fresh = load_settings(str(self.current.path), {**self.current.environment, **environment})
        self.current, self.problem = replace(fresh, root=self.current.root), None

    def reload_if_edited(self) -> bool:
        """Returns whether new settings apply.

        Only an edit of the config itself counts. The files that it names may lie where an agent can write.
        """
        content = None
        with suppress(OSError):
            content = self.current.path.read_bytes()
        if content is None or (content == self._seen and not self.problem):  # An editor may be replacing it just now.
            return False
        self._seen, self.problem = content, None
        try:
            if instance.read_config(str(self.current.path)) == self.current.document:
                return False
            self.reload()
        except Refusal as refusal:
            self.problem = refusal
        return self.problem is None


def load_settings(path: str, environment: Mapping[str, str]) -> Settings:
    document = instance.read_config(path)
    reader = _Reader(path, shared_folders(Path(instance.data_root(path, document))))
    config = reader.read(merged(_BUILT_IN, document), Config, "")
    config = msgspec.structs.replace(config, projects=dict(_whole_projects(config, document)))
    for name, harness in config.harnesses.items():
        if (harness.adapter or name) not in registry.MODULES:
            raise reader.refusal(f"harnesses.{name}.adapter", f"it must be one of {', '.join(registry.MODULES)}")
        for key, problem in placeholders.mistakes(name, harness):
            raise reader.refusal(f"harnesses.{name}.{key}", problem)
    return Settings(
        Path(path), Path(instance.data_root(path, document)), document, config, reader.warnings, environment
    )


def _whole_projects(config: Config, document: dict[str, Any]) -> Iterator[tuple[str, Project]]:
    """A project's lists add to the instance's. Its variables and limits replace those of the same name."""
    for name, project in config.projects.items():
        base, own = config.sandbox, project.sandbox
        limits = (part.get("sandbox", {}).get("limits", {}) for part in (document, document["projects"][name]))
        lists = {
            key: getattr(base, key) + getattr(own, key) for key in ("read_only", "pass_env", "allow_hosts", "forward")
        }
        sandbox = Sandbox(**lists, env=base.env | own.env, limits=msgspec.convert(merged(*limits), Limits))
        yield name, msgspec.structs.replace(project, sandbox=sandbox)


class _Reader:
    """Converts key by key, so that an error or a warning can name the key in full."""

    def __init__(self, path: str, shared: SharedFolders) -> None:
        self._path = path
        self._shared = shared
        self.warnings: list[str] = []

    def refusal(self, key: str, problem: object) -> Refusal:
        return Refusal(Code.INVALID_CONFIG, f"In the config {self._path}, {key} is wrong: {problem}.")

    def read(self, value: object, kind: Any, key: str) -> Any:
        options = [option for option in get_args(kind) or [kind] if _is_section(option)]
        if options and isinstance(value, dict):
            if get_origin(kind) is dict:
                return {name: self.read(item, options[0], f"{key}.{name}") for name, item in value.items()}
            return self._section(value, options[0], f"{key}." if key else "")
        try:
            return msgspec.convert(value, kind, dec_hook=self._path_from)
        except (OSError, ValueError) as error:
            raise self.refusal(key, error) from None

    def _section(self, values: dict[str, object], kind: type[Section], prefix: str) -> Section:
        fields = {known.encode_name: known for known in msgspec.structs.fields(kind)}
        for name in sorted(values.keys() - fields.keys()):
            nearest = difflib.get_close_matches(name, fields, n=1, cutoff=0)[0]
            self.warnings.append(f"The config key {prefix}{name} is unknown. Did you mean {prefix}{nearest}?")
        found = {}
        for name, known in fields.items():
            if name not in values:
                if known.required:
                    raise self.refusal(prefix + name, "it is missing")
                continue
            try:
                found[known.name] = self.read(values[name], known.type, prefix + name)
            except Refusal as refusal:
                if name in _SHAPES:
                    raise Refusal(refusal.code, f"{refusal.message} {_SHAPES[name]}") from None
                if prefix + name not in _FALL_BACK:
                    raise
                self.warnings.append(f"{refusal.message} Using the default, {known.default}.")
        try:
            return kind(**found)
        except ValueError as error:
            raise self.refusal(prefix.rstrip("."), error) from None

    def _path_from(self, kind: type, value: object) -> object:
        if not isinstance(value, str) or not value or b"\0" in os.fsencode(value):
            raise TypeError("Expected a path")
        path = Path(instance.configured_path(self._path, value))
        return kind(path, self._shared) if issubclass(kind, TextFile) else path


def _is_section(kind: object) -> bool:
    return isinstance(kind, type) and issubclass(kind, Section)
