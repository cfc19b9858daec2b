"""The suite's one table of what differs by harness. What a harness can do is not here: its adapter declares that."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import pytest

from adapters import registry
from adapters.capabilities import capabilities
from fixtures.model_replies import Call, Fail, Reply, Say, shell
from tests.conformance import repositories


@dataclass(frozen=True)
class Harness:
    pin: str
    """Its name in `fixtures.pinned`."""
    version: str
    read: Callable[[str], Call]
    """The call that reads a file."""
    repository: repositories.Repository
    failing_call: Call = field(default_factory=lambda: Call("list_threads", {}))
    """A call that gets an error in place of a result."""
    model: str = "anthropic/claude-sonnet-5"
    other_model: str = "anthropic/claude-opus-4-6"
    large_model: str = "anthropic/claude-opus-5-6"
    """One that takes a message of a mebibyte."""
    shell: str = "bash"
    """What `log --tools` calls the shell tool, in lower case."""
    settings: dict = field(default_factory=dict)
    """Lets it compact a short conversation, and take keys as fast as a test types them."""
    attempts_after_401: int = 2
    """How often at most it sends a request whose key the provider refuses."""
    names_status: bool = True
    """Whether its error has the provider's HTTP status, besides the provider's words."""
    context: int = 105
    """The size that it gives its context after a request of 100 tokens and an answer of 5."""
    full_context: Reply | None = None
    """The reply that makes it compact by itself."""
    is_compaction: Callable[[dict], bool] | None = None
    """Whether a line of its output tells of a completed compaction."""
    ui_question: str = ""
    """What its terminal UI asks first, if anything. Enter answers it."""
    ui_ready: str = ""
    """What its terminal UI shows once it takes keys."""
    ui_done: str = ""
    """What it shows below an answer once the turn is over."""
    ui_clear: str = "/new"
    ui_quit: str = "/quit"
    keeps_broken_text: bool = False
    """Whether its protocol has no way to take back the text of an answer that broke off and was asked for again."""
    older: bool = False
    """An older release runs only the tests that ask for it, since starting harnesses is most of the suite's time."""

    @property
    def name(self):
        return self.pin.partition("-")[0]

    @property
    def adapter(self):
        return registry.load(self.name)

    @property
    def provider(self):
        return self.model.partition("/")[0]

    def can(self, capability):
        return capability in capabilities(self.adapter, self.version)

    def await_ui(self, terminal):
        if self.ui_question:
            terminal.sees(self.ui_question)
            # It drops the keys that come just after the question.
            terminal.until(lambda: self.ui_question not in terminal.text or terminal.type("\r"))
        terminal.sees(self.ui_ready)

    def install(self, mosaic, model, *, default=True):
        """Configures it with the scripted model, by default as the harness that `start` picks."""
        mosaic.use(self.pin, model, default=default)
        mosaic.configure(harnesses={self.name: {"settings": self.settings}})
        if default:
            mosaic.configure(defaults={"model": self.model})
        return self


PI = Harness(
    "pi-1.10.0",
    "1.10.0",
    read=lambda path: Call("read", {"path": path}),
    repository=repositories.PI,
    settings={"compaction": {"keepRecentTokens": 10}},
    full_context=Say("ok", input_tokens=10_000_000),
    is_compaction=lambda event: event["type"] == "compaction_end" and bool(event.get("result")),
    ui_ready="claude-sonnet-5",
)
CLAUDE = Harness(
    "claude",
    "2.1.358",
    read=lambda path: Call("read", {"file_path": path}),
    repository=repositories.CLAUDE,
    full_context=Fail(400, "prompt is too long: 210000 tokens > 200000 maximum"),
    is_compaction=lambda event: event.get("subtype") == "compact_boundary",
    ui_ready="bypass permissions",
    ui_clear="/clear",
    ui_quit="/exit",
)
CODEX = Harness(
    "codex",
    "0.177.3",
    read=lambda path: shell(f"cat {path}"),
    # Codex does not tell of a call to a tool that does not exist.
    failing_call=Call("get_task", {"ref": "none"}),
    repository=repositories.CODEX,
    model="openai/gpt-6.2-sol",
    other_model="openai/gpt-6.1-sol",
    large_model="openai/gpt-6.2-sol",
    shell="shell",
    settings={"disable_paste_burst": True},
    full_context=Say("ok", input_tokens=10_000_000),
    is_compaction=lambda event: (
        event.get("method") == "item/completed" and event["params"]["item"]["type"] == "contextCompaction"
    ),
    ui_question="Open restricted",
    ui_ready="/workspace",
    ui_done="Worked for",
    attempts_after_401=4,
)
OPENCODE = Harness(
    "opencode",
    "1.19.5",
    read=lambda path: Call("read", {"filePath": path}),
    repository=repositories.OPENCODE,
    names_status=False,
    context=100,
    keeps_broken_text=True,
)
HARNESSES = [
    replace(PI, pin="pi-0.85.1", version="0.85.1", older=True),
    PI,
    CLAUDE,
    CODEX,
    OPENCODE,
]
CURRENT = [harness for harness in HARNESSES if not harness.older]


def each_harness(*needed, older_too=False):
    """Runs a test on each harness that declares these capabilities. test_undeclared.py tests those that do not."""
    chosen = [harness for harness in (HARNESSES if older_too else CURRENT) if all(map(harness.can, needed))]
    return pytest.mark.parametrize("harness", chosen, indirect=True, ids=lambda harness: harness.pin)


def key_in(request):
    return request.headers.get("x-api-key") or request.headers["authorization"].removeprefix("Bearer ")


def effort_in(request):
    return (request.body.get("output_config") or request.body.get("reasoning") or {}).get("effort")


def images_in(request):
    return sum(json.dumps(request.body).count(f'"type": "{kind}') for kind in ("image", "input_image"))
