"""Reads the config file into settings, and holds those that apply now."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args, get_origin

import msgspec

from adapters import registry
from adapters.adapter import ANTHROPIC_MESSAGES, OPENAI_RESPONSES, merged
from launcher.config import placeholders
from launcher.config.settings import Config, Limits, Project, Sandbox, Section
from launcher.config.shared_folders import SharedFolders, shared_folders
from launcher.config.text_files import TextFile
from launcher.config.unknown_keys import Part, UnknownKey
from launcher.contract.patterns import in_words
from launcher.contract.refusal import InvalidConfig, Refusal
from launcher.system import instance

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
    unknown_keys: Sequence[UnknownKey] = ()


class LiveSettings:
    """Holds the settings that apply now. A reload replaces them as a whole, except for the data root."""

    def __init__(self, first: Settings) -> None:
        self.current = first
        self.problem: Refusal | None = None
        """Why the config, as it now stands, is not in use."""
        self.read_at = time.time()
        """When the config was last seen to have changed."""
        self._seen: bytes | None = None

    def doubt_about(self, project: str, part: Part) -> str | None:
        """Why this part of the project's work has to wait: the config may ask for something that is not being done."""
        if self.problem and part is Part.LAND:  # An edit that was refused may have been meant to hold changes back.
            return f"{self.problem.message} {part.value} until that is mended."
        governing = (key for key in self.current.unknown_keys if key.may_govern(project, part))
        return next((f"{key} {part.value} until {self.current.path} is mended." for key in governing), None)

    def check_clear(self, project: str, part: Part) -> None:
        if doubt := self.doubt_about(project, part):
            raise InvalidConfig(doubt)

    def reload(self, environment: Mapping[str, str] = {}) -> None:
        """Read the config again, with `environment` laid over the old one."""
        fresh = load_settings(str(self.current.path), {**self.current.environment, **environment})
        self.current, self.problem = replace(fresh, root=self.current.root), None

    def reload_if_edited(self) -> bool:
        """Returns whether new settings apply.

        Only an edit of the config itself counts. The files that it names may lie where an agent can write.
        """
        content = None
        with suppress(OSError), self.current.path.open("rb") as file:
            content = file.read(instance.MAX_CONFIG_BYTES + 1)
        if content is None or (content == self._seen and not self.problem):  # An editor may be replacing it just now.
            return False
        self.read_at = self.read_at if content == self._seen else time.time()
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
    config = reader.read(merged(_BUILT_IN, document), Config, ())
    config = msgspec.structs.replace(config, projects=dict(_whole_projects(config, document)))
    for name, harness in config.harnesses.items():
        if (harness.adapter or name) not in registry.MODULES:
            raise reader.refusal(f"harnesses.{name}.adapter", f"it must be one of {', '.join(registry.MODULES)}")
        for key, problem in placeholders.mistakes(name, harness):
            raise reader.refusal(f"harnesses.{name}.{key}", problem)
    root = Path(instance.data_root(path, document))
    return Settings(Path(path), root, document, config, reader.warnings, environment, reader.unknown_keys)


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
        self.unknown_keys: list[UnknownKey] = []

    def refusal(self, key: str, problem: object) -> Refusal:
        return InvalidConfig(f"In the config {self._path}, {key} is wrong: {problem}.")

    def read(self, value: object, kind: Any, place: tuple[str, ...]) -> Any:
        options = [option for option in get_args(kind) or [kind] if _is_section(option)]
        if options and isinstance(value, dict):
            if get_origin(kind) is dict:
                return {name: self.read(item, options[0], (*place, name)) for name, item in value.items()}
            return self._section(value, options[0], place)
        key = ".".join(place)
        if kind == Path | None and "://" in str(value):
            self.warnings.append(f"The config key {key} takes a path on this machine, and not a URL.")
        try:
            return msgspec.convert(value, kind, dec_hook=self._path_from)
        except (OSError, ValueError) as error:
            raise self.refusal(key, in_words(error)) from None

    def _section(self, values: dict[str, object], kind: type[Section], place: tuple[str, ...]) -> Section:
        fields = {known.encode_name: known for known in msgspec.structs.fields(kind)}
        prefix = "".join(f"{step}." for step in place)
        for name in sorted(values.keys() - fields.keys()):
            self.unknown_keys.append(unknown := UnknownKey.found(place, name, fields))
            self.warnings.append(str(unknown))
        found = {}
        for name, known in fields.items():
            if name not in values:
                if known.required:
                    raise self.refusal(prefix + name, "it is missing")
                continue
            try:
                found[known.name] = self.read(values[name], known.type, (*place, name))
            except Refusal as refusal:
                if name in _SHAPES:
                    raise Refusal.of(refusal.code, f"{refusal.message} {_SHAPES[name]}") from None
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
