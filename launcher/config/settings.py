"""The config file's keys, their types and their defaults."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from adapters.protocol import sandbox_paths
from launcher.config import repositories
from launcher.config.hosts import parse_rules
from launcher.config.text_files import Instructions, TextFile
from launcher.contract.params import Command, Dollars, Word
from launcher.contract.patterns import matching

USUAL_MODEL = "anthropic/claude-sonnet-5"

Url = Annotated[str, matching(r"^https?://[^\s/?#]+[^\s?#]*$", "an http:// or https:// URL without spaces, ? or #")]
BaseUrl = Annotated[str, matching(r"^https?://[^\s/?#]+[^\s#]*$", "an http:// or https:// URL without spaces or #")]
HeaderName = Annotated[str, matching(r"^[A-Za-z0-9_.-]+\Z", "a header's name of letters, digits, '_', '.' and '-'")]
HeaderValue = Annotated[str, matching(r"^([!-~]([ -~]*[!-~])?)?\Z", "printable ASCII with no space at either end")]
Variable = Annotated[str, matching(r"^[A-Za-z_][A-Za-z0-9_]*$", "the name of an environment variable")]
RepositoryGlob = Annotated[
    str, matching(r"^(?!/)(?!(.*/)?\.\.(/|$))(?!\./?$)[^\x00\n]+$", "a relative path or glob inside the repository")
]
Seconds = Annotated[float, Meta(gt=0)]
Positive = Annotated[int, Meta(gt=0, lt=1 << 32)]

WEB_SEARCH = "web_search"
_VARIANT = re.compile(r"^openrouter:|(_preview|_options)?(_\d{4}_?\d\d_?\d\d)?$")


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
    server_tools: list[Word] = []

    @property
    def wanted_tools(self) -> set[str]:
        return set(map(tool_name, self.server_tools))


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
        if sandbox_paths.GATEWAY_PORT in self.forward:
            raise ValueError(f"forward cannot have {sandbox_paths.GATEWAY_PORT}, which is the gateway's")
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


class Site(Section, frozen=True):
    """A repository or a project on some server, and the way into it."""

    kind: str
    repo: Annotated[str, matching(r"^([\w.-]+/[\w.-]+|[0-9]+)$", "OWNER/NAME or a project's number")] | Positive
    url: Url | None = None
    token_env: Variable | None = None
    token_command: Command | Word | None = None
    poll_seconds: Seconds = 60
    trust: list[Word] | None = None

    def __post_init__(self) -> None:
        if not self.url and self.kind != "github":
            raise ValueError("it needs a url")

    @property
    def address(self) -> str:
        url = (self.url or "https://github.com").rstrip("/")
        return "https://api.github.com" if url == "https://github.com" else url


class Tracker(Site, frozen=True):
    kind: Literal["gitea", "github", "vikunja"]
    label: Word | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.label and self.kind == "vikunja":
            raise ValueError("only gitea and github take a label")


class Forge(Site, frozen=True):
    kind: Literal["gitea", "github"]


class Land(Section, frozen=True):
    branch: Annotated[str, matching(r"^[^-\x00- ][^\x00- ]*\Z", "a branch with no space or leading '-'")] | None = None
    method: Literal["rebase", "merge", "squash"] = "rebase"
    attempts: Positive = 3
    batch: Positive = 20
    review: Literal["none", "agent", "human"] = "none"
    protect: list[Annotated[str, matching(r"^[^\x00\n]+\Z", "a glob on one line")]] = []
    exempt: list[RepositoryGlob] = []
    evidence: Literal["on", "require-tests", "off"] = "on"
    via: Literal["branch", "pull-request"] = "branch"
    merge: Literal["person", "auto"] = "person"


class Prepare(Section, frozen=True):
    run: Annotated[str, matching(r"^[^\x00]+$", "a line for sh")]
    files: list[RepositoryGlob]


class Suite(Section, frozen=True):
    run: Annotated[str, matching(r"^[^\x00]*\{report\}[^\x00]*$", "a line for sh with {report} in it")]
    files: list[RepositoryGlob] | None = None
    settings: list[RepositoryGlob] | None = None


class Project(Section, frozen=True):
    repo: Path | None = None
    tracker: Tracker | None = None
    forge: Forge | None = None
    prepare: Prepare | None = None
    setup: Word | None = None
    check: Word | None = None
    tests: Suite | None = None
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


def tool_name(spelling: str) -> str:
    """A provider's tool as `serverTools` lists it, for all its versions. An agent may have chosen the spelling."""
    plain = _VARIANT.sub("", spelling[:100].lower())
    return re.sub("[^a-z0-9_]", "_", plain)[:63] or "unnamed"
