"""Runs git on the host: in a source repository or a mirror, and never where an agent has written."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from launcher.contract.refusal import Code, Refusal
from launcher.processes import run_program

# Set when the supervisor was started from a hook or an alias. They would redirect every command.
_REPOSITORY_VARIABLES = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_NAMESPACE",
)
_SETTINGS = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false")


@dataclass(frozen=True)
class Git:
    folder: Path
    environment: Mapping[str, str]

    def at(self, folder: Path) -> "Git":
        return replace(self, folder=folder)

    def unconfigured(self) -> "Git":
        """Without the user's own settings, whose filters and line ends a sandbox would not share."""
        plain = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        return replace(self, environment={**self.environment, **plain})

    async def __call__(self, *arguments: str | Path, stdin: bytes | IO[bytes] = b"") -> str:
        return (await self.output(*arguments, stdin=stdin)).decode(errors="replace").removesuffix("\n")

    async def maybe(self, *arguments: str | Path) -> str | None:
        """None where git fails, for questions that it answers with its exit status."""
        try:
            return await self(*arguments)
        except Refusal:
            return None

    async def commit(self, name: str) -> str | None:
        return await self.maybe("rev-parse", "--quiet", "--verify", "--end-of-options", f"{name}^{{commit}}")

    async def output(
        self, *arguments: str | Path, stdin: bytes | IO[bytes] = b"", stdout: IO[bytes] | None = None
    ) -> bytes:
        environment = {key: value for key, value in self.environment.items() if key not in _REPOSITORY_VARIABLES}
        environment |= {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "GIT_NO_REPLACE_OBJECTS": "1"}
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        try:
            argv = ["git", "-C", str(self.folder), *settings, *arguments]
            done = await run_program(argv, environment, stdin=stdin, stdout=stdout)
        except FileNotFoundError:
            raise Refusal(Code.GIT_FAILED, "git is not on PATH. Install it with: sudo apt install git") from None
        if done.returncode:
            said = " ".join(done.stderr[-1000:].decode(errors="replace").split())
            raise Refusal(Code.GIT_FAILED, f"git {arguments[0]} failed: {said}")
        return done.stdout
