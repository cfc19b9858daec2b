"""What an agent is told that it is, and which tools it gets."""

from dataclasses import dataclass
from pathlib import Path

from launcher.config import Config
from launcher.refusal import Code, Refusal

DEFAULT_ROLE = "coder"

_PROMPTS = Path(__file__).parent


@dataclass(frozen=True)
class Role:
    prompt: str
    tools: frozenset[str]


def find_role(config: Config, name: str) -> Role:
    if name != DEFAULT_ROLE:
        raise Refusal(Code.NOT_FOUND, f"There is no role {name!r}.")
    return Role((_PROMPTS / "common.md").read_text(), frozenset())
