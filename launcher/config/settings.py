"""The config file's keys, their types and their defaults.

The config is JSON at `$MOSAIC_CONFIG`, or else at `~/.config/mosaic/config.json`, where `$XDG_CONFIG_HOME` is honoured.
No file means the defaults. In a path `~` expands, and a relative path starts at the config's folder. No setting is ever
taken from a workspace.

An edit takes effect with the next command, but a sandbox that is up keeps the settings that it began with. `mosaic
reload` is for what lies outside the file: keys, PATH, and the files that the config names. After an edit that is not
valid, the last good settings stay in use, every command says so, and nothing lands.

An unknown key gets a warning that names the nearest right key. Under a project or a `sandbox` it also stops whatever it
could have governed, and `mosaic needs` says what. A key that begins with `//`, `#` or `_comment` is a comment.
"""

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
    """By default it is the first of the [built-in harnesses](harnesses.md) that is on your PATH."""
    model: str | None = None
    """It is `PROVIDER/ID`, and by default `anthropic/claude-sonnet-5`. A harness of another API has its own default."""


class Harness(Section, frozen=True):
    """An entry changes a built-in harness, or adds one. Its program is mounted read-only, with its `node_modules`, the
    Node that it asks for, and any file that an argument names by its absolute path."""

    adapter: str | None = None
    """Which built-in harness it is run as, by default the one of its name. After a change, its agents lack what was
    said under the other."""
    command: Command | None = None
    """By default it is the adapter's name, which is looked up on PATH at each start. A version manager's shim cannot be
    followed, so name the real program."""
    settings: dict[str, Any] = {}
    """The harness's own settings, in its own format."""
    env: dict[Variable, Word] = {}
    """Variables for an ACP agent."""
    start_seconds: Annotated[float, Meta(gt=0, le=86400)] = 120
    """How long it may take to start and to load its session."""
    instructions: Instructions | None = None
    """A file to add to the system prompt, such as your own `AGENTS.md`. `@path` in it brings that file along."""
    skills: Path | None = None
    """A folder of skills, which is mounted read-only with its symlinks followed."""
    mcp_servers: dict[str, dict[str, Any]] = {}
    """Entries in the harness's own format. They run in the sandbox, so each needs its program in `sandbox.readOnly` and
    its hosts in `sandbox.allowHosts`."""
    token_env: Variable | None = None
    """The variable with a subscription's token, for a harness that takes one. **The agent can read it.**"""
    token_command: Command | Word | None = None
    """A command that prints that token."""


class Price(Section, frozen=True):
    input: Dollars
    """US dollars for a million tokens."""
    output: Dollars
    """The same for the tokens of an answer."""
    cache_read: Dollars | None = None
    """The same for tokens that come from the cache. By default they cost as much as `input`."""
    cache_write: Dollars | None = None
    """The same for tokens that go into the cache."""


class ModelEntry(Section, frozen=True):
    price: Price | None = None
    context_window: Positive | None = None
    """How many tokens a harness should assume that the model holds. This and the next three are for a model that the
    harness does not know, and [not every harness](harnesses.md) takes them."""
    max_tokens: Positive | None = None
    """The tokens of its longest answer."""
    images: bool | None = None
    """Whether it takes images."""
    reasoning: bool | None = None
    """Whether it reasons."""


class Provider(Section, frozen=True):
    """`anthropic` and `openai` are built in, with their keys in `ANTHROPIC_API_KEY` and `OPENAI_API_KEY`. An entry for
    one of those overrides only the keys that it gives."""

    api: Literal["anthropic-messages", "openai-completions", "openai-responses"]
    """The API that it speaks. Mosaic does not translate between them."""
    base_url: BaseUrl
    """It ends in `/v1` for OpenAI's APIs, and not for Anthropic's. A query is kept on every request."""
    api_key_env: Variable | None = None
    """The variable that holds the key, in the supervisor's environment. With no key, none is sent."""
    api_key_command: Command | Word | None = None
    """A command whose first line of output is the key. It runs on the host without a terminal, at each start and after
    a 401."""
    context_window: Positive | None = None
    """As under `models`, for all of them."""
    max_tokens: Positive | None = None
    """As under `models`, for all of them."""
    auth: Literal["bearer", "x-api-key", "api-key"] | None = None
    """The header that carries the key. By default it is `x-api-key` for Anthropic's API, and `bearer` for the
    others."""
    headers: dict[HeaderName, HeaderValue] = {}
    """Headers to add to each request. No sandbox sees them."""
    max_concurrent: Positive | None = None
    """The most requests in flight at once, over all threads."""
    wait_seconds: Annotated[float, Meta(ge=0, le=1e9)] = 12 * 3600
    """How long a turn waits for a provider that is in trouble."""
    models: dict[str, ModelEntry] = {}
    server_tools: list[Word] = []
    """The tools that run at the provider and that agents may use, such as `web_search`. One name covers all versions of
    a tool."""

    @property
    def wanted_tools(self) -> set[str]:
        return set(map(tool_name, self.server_tools))


class Limits(Section, frozen=True):
    memory_mib: Positive = field(default=4096, name="memoryMiB")
    """A sandbox that takes more memory is ended."""
    pids: Positive = 1024
    """A sandbox with more processes and threads is ended."""
    cgroups: bool = True
    """With false, the watchdog holds those two limits even where cgroups are available."""
    tmp_mib: Positive = field(default=1024, name="tmpMiB")
    """The size of `/tmp`, and of `/dev/shm`."""
    disk_mib: Positive | None = field(default=None, name="diskMiB")
    """A sandbox is ended if its workspace and its home grow past this. It is no quota, so a fast writer overshoots. The
    thread's checkpoints may take as much again."""
    cpus: Annotated[float, Meta(ge=0.01, le=4096)] | None = None
    """How many processors' time a sandbox may use. Where no cgroup can cap it, as under systemd before 252, it gets a
    lower priority instead."""


class Sandbox(Section, frozen=True):
    """A project can have a `sandbox` too. Its lists add to these, and its variables and limits replace those of the
    same name."""

    read_only: list[Path] = []
    """Paths to mount read-only. Entries of the supervisor's PATH that lie in them are kept."""
    env: dict[Variable, Word] = {}
    """Variables to set."""
    pass_env: list[Variable] = []
    """Variables to copy from the supervisor. The agent can read them."""
    allow_hosts: list[str] = []
    """The hosts that agents may reach. An entry is a name, `*.suffix`, `host:port` or a preset. Without a port it
    allows 80 and 443."""
    forward: list[Annotated[int, Meta(ge=1024, lt=65536)]] = []
    """Ports that lead from the sandbox's `127.0.0.1` to the same port on the host's."""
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
    """A thread hands off when a turn ends with this many compactions counted. 0 is never."""


class Role(Section, frozen=True):
    """An entry adds a role, or adds to `pm`, `coder`, `tester` or `reviewer`."""

    prompt: TextFile | None = None
    """A Markdown file to add to the system prompt."""
    tools: list[str] = []
    """Tools beyond those that the role has."""
    reach: Literal["owned", "project"] = "owned"
    """With `project` it may list and send to every thread of its project, so that two PMs can talk."""
    handoff: Handoff | None = None
    harness: str | None = None
    """The default for a new thread of this role."""
    model: str | None = None
    """The same for its model."""
    effort: str | None = None
    """The same for its effort, which a harness without levels ignores."""


class Site(Section, frozen=True):
    """A repository or a project on some server, and the way into it."""

    kind: str
    repo: Annotated[str, matching(r"^([\w.-]+/[\w.-]+|[0-9]+)$", "OWNER/NAME or a project's number")] | Positive
    """It is `OWNER/NAME`, or for Vikunja the project's number."""
    url: Url | None = None
    """The site's address. GitHub needs it only for Enterprise Server, where it ends in `/api/v3`."""
    token_env: Variable | None = None
    """The variable that holds the token."""
    token_command: Command | Word | None = None
    """A command that prints the token."""
    poll_seconds: Seconds = 60
    """How often it is asked for news."""
    trust: list[Word] | None = None
    """The user names of people whose issues, labels and comments count, besides those who may write."""

    def __post_init__(self) -> None:
        if not self.url and self.kind != "github":
            raise ValueError("it needs a url")

    @property
    def address(self) -> str:
        url = (self.url or "https://github.com").rstrip("/")
        return "https://api.github.com" if url == "https://github.com" else url


class Tracker(Site, frozen=True):
    kind: Literal["gitea", "github", "vikunja"]
    """Where tasks come from. Vikunja's token needs `read_all` and `read_one` on tasks."""
    label: Word | None = None
    """Only issues with this label are tasks. By default all are."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.label and self.kind == "vikunja":
            raise ValueError("only gitea and github take a label")


class Forge(Site, frozen=True):
    kind: Literal["gitea", "github"]
    """Where pull requests go. By default that is the tracker, whose `trust` also counts for a forge on the same
    server."""


class Land(Section, frozen=True):
    branch: Annotated[str, matching(r"^[^-\x00- ][^\x00- ]*\Z", "a branch with no space or leading '-'")] | None = None
    """Where the commits go. By default it is the branch that the thread or its team began on."""
    method: Literal["rebase", "merge", "squash"] = "rebase"
    """`rebase` keeps authors and messages in a straight line. `merge` always makes a merge commit. `squash` makes one
    commit, with the first one's subject and the text and trailers of all."""
    attempts: Positive = 3
    """How many tries a change gets."""
    batch: Positive = 20
    """The most changes that share a check."""
    review: Literal["none", "agent", "human"] = "none"
    """Who else has to agree."""
    protect: list[Annotated[str, matching(r"^[^\x00\n]+\Z", "a glob on one line")]] = []
    """A change to one of these waits for you. A folder covers all under it, and `*` also matches `/`."""
    exempt: list[RepositoryGlob] = []
    """Paths that may land without you although other programs run them. It does not lift `protect`."""
    evidence: Literal["on", "require-tests", "off"] = "on"
    """`on` holds back a change that is `weakened`, and `require-tests` also one that is `untested` or `unknown`."""
    via: Literal["branch", "pull-request"] = "branch"
    """With `pull-request`, a change that has passed becomes a pull request, and lands when that is merged."""
    merge: Literal["person", "auto"] = "person"
    """With `auto`, Mosaic has the forge merge it."""


class Prepare(Section, frozen=True):
    run: Annotated[str, matching(r"^[^\x00]+$", "a line for sh")]
    """A line for `sh`, for the part of the set-up that is the same in every clone. Its sandbox has only `files` and an
    empty home."""
    files: list[RepositoryGlob]
    """The paths, folders and globs that it depends on. A symlink comes as a link, so name its target too."""


class Suite(Section, frozen=True):
    run: Annotated[str, matching(r"^[^\x00]*\{report\}[^\x00]*$", "a line for sh with {report} in it")]
    """A line for `sh` that writes JUnit XML, or the JSON of `go test -json` or `jest --json`, to `{report}`. `{files}`
    are the test files to run, or for Go their folders, and is empty for all. Both come quoted."""
    files: list[RepositoryGlob] | None = None
    """Globs of the tests, with their helpers and data. They replace the usual ones. A name without a slash fits at any
    depth."""
    settings: list[RepositoryGlob] | None = None
    """Globs of the runner's settings, likewise. In `pyproject.toml`, `setup.cfg`, `tox.ini` and `package.json` only the
    runner's own sections count."""


class Project(Section, frozen=True):
    repo: Path | None = None
    """A thread that starts in this repository belongs to the project, also in a worktree of it or from its `origin`
    URL."""
    tracker: Tracker | None = None
    forge: Forge | None = None
    prepare: Prepare | None = None
    setup: Word | None = None
    """A line for `sh` that runs in each new clone, with the thread's name in `MOSAIC_THREAD`. It and `prepare` together
    have `turnSeconds`. If it is cut off it runs again."""
    check: Word | None = None
    """A line for `sh` that passes or fails a commit. `CI` is `true` there, unless `sandbox.env` sets it."""
    tests: Suite | None = None
    check_seconds: Seconds = 1800
    """How long a check may take, with `prepare` and `setup`."""
    land: Land = field(default_factory=Land)
    copy: list[RepositoryGlob] = []
    """Untracked files, folders or globs to bring into each clone. They are kept out of commits. A symlink is not
    followed, and a tracked file is not replaced."""
    trust_repo_settings: bool = False
    """Whether the repository's hooks, extensions and MCP servers apply. They run in the sandbox, and cannot change the
    thread's model or move its transcripts."""
    sandbox: Sandbox = field(default_factory=Sandbox)

    @property
    def setup_lines(self) -> list[str]:
        return [line for line in (self.prepare and self.prepare.run, self.setup) if line]


class Config(Section, frozen=True):
    config_version: int = 1
    """The version of this format. There is only one."""
    data_root: str | None = None
    """The folder for the database, the socket, the log and the threads. By default it is `~/.local/share/mosaic`, where
    `$XDG_DATA_HOME` is honoured. Run `mosaic shutdown` before you change it."""
    compaction_read_bytes: Annotated[int, Meta(ge=1 << 20, le=1 << 30)] = 64 << 20
    """How much of a session's transcripts is read at a time to count its compactions. A count cannot get past a longer
    line."""
    compaction_streams: Annotated[int, Meta(ge=32, le=65536)] = 1024
    """How many transcripts are opened at a time for that."""
    max_running: Positive = 32
    """How many threads may have a sandbox at once. The longest idle one sleeps to make room, and others wait."""
    max_checks: Positive = 4
    """How many checks run at once. As many runs for evidence go on beside them, and one mutant."""
    min_free_mib: Annotated[int, Meta(ge=0)] | None = field(default=None, name="minFreeMiB")
    """With less free space under the data root no turn, clone or check starts, and a sandbox that would take the disk
    below it is ended. By default it is 512, or a tenth of the disk if that is less."""
    idle_seconds: Seconds = 900
    """How long a thread is idle until it sleeps, which ends its background processes."""
    turn_seconds: Seconds = 3600
    """How long a turn may take. Waiting for a provider does not count."""
    remind_seconds: Seconds = 60
    """How long a PM and its team are quiet, while tasks are ready, until the PM is reminded."""
    reminders: Annotated[int, Meta(ge=0)] = 3
    """How many reminders it gets before you are told. With 0 it gets none, and you are not told."""
    resume_interrupted: bool = False
    """Whether each supervisor does `mosaic resume --interrupted` as it starts."""
    repeat_limit: Annotated[int, Meta(ge=0)] = 10
    """How often in a row a turn may make the same tool call with the same result. 0 sets no limit."""
    handoff: Handoff = Handoff()
    defaults: Defaults = Defaults()
    harnesses: dict[str, Harness] = {}
    providers: dict[str, Provider] = {}
    sandbox: Sandbox = field(default_factory=Sandbox)
    roles: dict[str, Role] = {}
    projects: dict[str, Project] = {}
    notify: Command | None = None
    """A program that is run on the host when something waits for you. It gets one more argument, a line that begins
    with the name of the thread or the project."""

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
