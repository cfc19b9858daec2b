"""The adapters by name. Each is imported when first asked for, so a runner loads only its own.

Every command reads the names for its help, so this module imports nothing.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from adapters.adapter import Adapter, TranscriptFormat

MODULES = {
    "pi": "adapters.harnesses.pi",
    "claude": "adapters.harnesses.claude",
    "codex": "adapters.harnesses.codex",
    "opencode": "adapters.harnesses.opencode",
    "acp": "adapters.harnesses.acp",
    "stub": "adapters.harnesses.stub",
    "command": "adapters.harnesses.command",
}


def load(name: str) -> Adapter:
    adapter: Adapter = __import__(MODULES[name], fromlist=["ADAPTER"]).ADAPTER
    return adapter


def packages() -> dict[str, str]:
    """The npm package of each harness that has one. The first of these that is installed is the default harness."""
    return {name: package for name in MODULES if (package := load(name).package)}


def transcript_formats() -> list[TranscriptFormat]:
    formats = (load(name).transcripts for name in MODULES)
    return list({form.folder: form for form in formats if form}.values())


def memory_folders() -> set[str]:
    """The folders of a store that hold a memory which Mosaic cannot read."""
    return {folder for name in MODULES if (folder := load(name).memory_folder)}


def header_prefixes() -> tuple[str, ...]:
    return tuple(prefix for name in MODULES for prefix in load(name).headers)


def repository_settings() -> set[str]:
    """The files and folders in which a repository can make a harness run a program."""
    return {path.partition("/")[0] for name in MODULES for path in load(name).places.need_trust}
