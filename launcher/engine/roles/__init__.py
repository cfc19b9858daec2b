"""What an agent is told that it is, and which tools it gets."""

from dataclasses import dataclass
from pathlib import Path

from launcher.config import settings as config
from launcher.contract.refusal import NotFound

DEFAULT_ROLE = "coder"
REVIEWER = "reviewer"

# These are read at import, because the package may be replaced while the supervisor runs.
_PROMPTS = {page.stem: page.read_text() for page in Path(__file__).parent.glob("*.md")}
_EVERYONES_TOOLS = ("list_tasks", "get_task", "sync", "ask")
_BUILT_IN = {
    "pm": (
        "launch",
        "send",
        "stop",
        "threads",
        "diff",
        "check",
        "evidence",
        "land",
        "sessions",
        "handoff",
        "add_task",
        "close_task",
    ),
    "coder": ("check", "evidence", "flag"),
    "tester": ("sessions",),
    REVIEWER: ("verdict", "evidence", "mutant", "flag"),
}


@dataclass(frozen=True)
class Role:
    name: str
    prompt: str
    tools: frozenset[str]
    handoff: config.Handoff | None
    harness: str | None
    model: str | None
    effort: str | None


def role_names(configured: dict[str, config.Role]) -> list[str]:
    return list(_BUILT_IN | configured)


def find_role(configured: dict[str, config.Role], name: str) -> Role:
    """The config adds roles, and adds to the prompts and tools of those that are built in."""
    if name not in _BUILT_IN and name not in configured:
        raise NotFound(f"There is no role {name[:80]!r}. Use one of {', '.join(role_names(configured))}.")
    added = configured.get(name, config.Role())
    shipped = [_PROMPTS[page] for page in ("common", *{name} & _BUILT_IN.keys())]
    prompt = "\n".join([*shipped, *([added.prompt.text] if added.prompt else [])])
    for_reach = ("send", "threads") if added.reach == "project" else ()
    tools = frozenset((*_EVERYONES_TOOLS, *_BUILT_IN.get(name, ()), *for_reach, *added.tools))
    if "launch" in tools:  # Whoever owns threads gets their questions.
        tools |= {"answer"}
    return Role(name, prompt, tools, added.handoff, added.harness, added.model, added.effort)
