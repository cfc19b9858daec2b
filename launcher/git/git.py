"""Runs git on the host: in a source repository or a mirror, and never where an agent has written."""

import os
import re
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

from launcher.contract.refusal import GitFailed
from launcher.system.processes import run_program

AS_MOSAIC = ("-c", "user.name=Mosaic", "-c", "user.email=mosaic@mosaic.invalid")
"""Git's options for a commit that is no one's work."""

_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=",  # git 2.34 would take `false` for a program's name.
    "gc.auto=0",
    "maintenance.auto=false",
    "safe.bareRepository=all",
)
_NO_PERSONAL_FILES = ("core.excludesFile=/dev/null", "core.attributesFile=/dev/null")
_VARIABLES = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_DEFAULT_REF_FORMAT": "files",  # A new clone's refs are written as a file.
    "LANGUAGE": "en",  # Some of git's messages are read.
}
# Any other variable of git's could redirect a command or change its output.
_KEPT_VARIABLE = re.compile(r"(?!GIT_)|GIT_(SSH|SSL_|PROXY_|HTTP_|CURL_|ASKPASS|EXEC_PATH|CEILING_|DISCOVERY_)")
_KEYS_FOR_A_PATH = re.compile(r"safe\.directory$")
_KEYS_FOR_A_URL = re.compile(
    r"(credential|url|http|https|ssh|protocol)\.|lfs\.(?!storage|fetch)|core\.(sshcommand|askpass|gitproxy)$|safe\.directory$"
)


class GitExited(GitFailed):
    def __init__(self, command: str, status: int, said: str, printed: bytes = b"") -> None:
        super().__init__(f"git {command} failed: {said}")
        self.status = status
        self.printed = printed


@dataclass(frozen=True)
class Setting:
    scope: str
    key: str
    value: str


def is_local(source: str) -> bool:
    return source.startswith("/")


def config_text(settings: Iterable[tuple[str, str]]) -> bytes:
    """Keys and their values, as a config file has them."""

    def quoted(text: str) -> str:
        return '"' + re.sub(r'(["\\])', r"\\\1", text).replace("\n", "\\n") + '"'

    text = ""
    for key, value in settings:
        section, *middle, name = key.split(".")
        text += f"[{section}{' ' + quoted('.'.join(middle)) if middle else ''}]\n\t{name} = {quoted(value)}\n"
    return os.fsencode(text)


@dataclass(frozen=True)
class Git:
    folder: Path
    environment: Mapping[str, str]
    global_config: str | None = None
    """The file that stands in for the person's settings. Without one they apply, as they must in their repository."""
    extra: Mapping[str, str] = field(default_factory=dict)
    """Variables of git's that Mosaic sets itself, such as the place of another index."""

    def at(self, folder: Path) -> "Git":
        return replace(self, folder=folder)

    def unconfigured(self) -> "Git":
        """Without the person's settings, for Mosaic's own repositories."""
        return replace(self, global_config=os.devnull)

    def personal(self) -> "Git":
        return replace(self, global_config=None)

    async def __call__(self, *arguments: str | Path, stdin: bytes | IO[bytes] = b"") -> str:
        return (await self.output(*arguments, stdin=stdin)).decode(errors="replace").removesuffix("\n")

    async def maybe(self, *arguments: str | Path, stdin: bytes = b"") -> str | None:
        """None where git answers no, which it does with status 1. Any other failure is raised."""
        try:
            return await self(*arguments, stdin=stdin)
        except GitExited as failure:
            if failure.status != 1:
                raise
            return None

    async def names(self, *arguments: str | Path) -> list[str]:
        """The entries that a command prints with -z, fit for use as paths."""
        return os.fsdecode(await self.output(*arguments)).split("\0")[:-1]

    async def commit(self, name: str) -> str | None:
        return await self.maybe("rev-parse", "--quiet", "--verify", "--end-of-options", f"{name}^{{commit}}")

    async def commits(self, *names: str) -> list[str | None]:
        """`commit` for several of Mosaic's own names, with one process."""
        asked = "".join(f"{name}^{{commit}}\n" for name in names).encode()
        found = await self("cat-file", "--batch-check=%(objectname)", stdin=asked)
        return [None if line.endswith(" missing") else line for line in found.split("\n")]

    async def is_ancestor(self, ancestor: str, descendant: str) -> bool:
        return await self.maybe("merge-base", "--is-ancestor", ancestor, descendant) is not None

    async def settings(self, *before: str) -> list[Setting]:
        """All that the person has set for this folder, the weakest first."""
        words = await self.personal().names(*before, "config", "--list", "--show-scope", "-z")
        found = []
        for scope, entry in zip(words[::2], words[1::2], strict=True):
            key, has_value, value = entry.partition("\n")
            if scope != "command" or f"{key}={value}" not in (ours.lower() for ours in _SETTINGS):
                found.append(Setting(scope, key, value if has_value else "true"))
        return found

    async def reach(self, remote: str, *arguments: str | Path) -> str:
        """Run a command that talks to `remote`, with only those of the person's settings that give access to it."""
        wanted = _KEYS_FOR_A_PATH if is_local(remote) else _KEYS_FOR_A_URL
        settings = await self.settings("-c", f"remote.origin.url={remote}")  # An `includeIf` may depend on the URL.
        with tempfile.NamedTemporaryFile(buffering=0) as file:
            file.write(config_text((s.key, s.value) for s in settings if s.scope != "local" and wanted.match(s.key)))
            return await replace(self, global_config=file.name)(*arguments)

    async def output(
        self, *arguments: str | Path, stdin: bytes | IO[bytes] = b"", stdout: IO[bytes] | None = None
    ) -> bytes:
        chosen = _SETTINGS + (_NO_PERSONAL_FILES if self.global_config else ())
        settings = [word for setting in chosen for word in ("-c", setting)]
        try:
            argv = ["git", "-C", str(self.folder), *settings, *arguments]
            done = await run_program(argv, self._variables(), stdin=stdin, stdout=stdout)
        except FileNotFoundError:
            raise GitFailed("git is not on PATH. Install it with: sudo apt install git") from None
        if done.returncode:
            said = " ".join(done.stderr[-1000:].decode(errors="replace").split())
            command = next(str(word) for word in arguments[::2] if word != "-c")
            raise GitExited(command, done.returncode, said, done.stdout)
        return done.stdout

    def _variables(self) -> dict[str, str]:
        kept = {key: value for key, value in self.environment.items() if _KEPT_VARIABLE.match(key)}
        if self.global_config:
            config = {"GIT_CONFIG_GLOBAL": self.global_config, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
        else:
            config = {key: value for key, value in self.environment.items() if key.startswith("GIT_CONFIG_")}
        return kept | config | _VARIABLES | dict(self.extra)
