"""Tells whether an ecosystem's install needs only a few files, so that it can be a project's `prepare`.

In doubt the answer is no: the install then stays in `setup`, where it is slower and sees the whole repository.
"""

import json
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

Read = Callable[[str], str]
"""Gives the text of a file at the top of the repository."""

_INSTALL_SCRIPT = re.compile(r"(pre|post)?(install|prepare)|prepublish|dependencies|pnpm:devPreinstall")
_DEPENDENCY_KEYS = ("dependencies", "devDependencies", "optionalDependencies", "overrides", "resolutions", "pnpm")
_LOCAL_PACKAGE = re.compile(r': "((git\+)?file:|link:|portal:|workspace:|patch:|\.|/)|"patchedDependencies"')
_NODE_FILES_THAT_NAME_MORE = ("binding.gyp", "pnpm-workspace.yaml", ".pnpmfile.cjs", ".yarnrc.yml", ".yarnrc")
_READS_SOURCES = '"@prisma/client":'
"""Its install script generates code from the repository's schema."""
_OTHER_CARGO_TARGETS = re.compile(r"^\s*\[(workspace|\[)|\b(path|default-run)\s*=", re.MULTILINE)


@dataclass(frozen=True)
class Split:
    run: str
    files: Sequence[str]
    """Files of settings are named even if they do not exist, so that one counts once somebody adds it."""
    rest: str | None = None
    """What is left for `setup`."""


def node(lock: str, line: str, files: Collection[str], read: Read) -> Split | None:
    """Without a lock file, a kept result would hold the versions of its first day for ever."""
    if lock == "package.json" or any(name in files for name in _NODE_FILES_THAT_NAME_MORE):
        return None
    try:
        manifest = json.loads(read("package.json") if "package.json" in files else "")
        has_script = any(map(_INSTALL_SCRIPT.fullmatch, manifest.get("scripts", ())))
        wanted = json.dumps([*map(manifest.get, _DEPENDENCY_KEYS)])
        has_local = "workspaces" in manifest or _LOCAL_PACKAGE.search(wanted)
    except (ValueError, RecursionError, TypeError, AttributeError):
        return None
    if has_script or has_local or _READS_SOURCES in wanted:
        return None
    return Split(line, ["package.json", lock, ".npmrc"])


def uv(line: str, read: Read) -> Split | None:
    places = re.findall(r'\b(?:editable|directory|virtual|path|registry) = "(?!https?://)([^"]*)"', read("uv.lock"))
    if set(places) - {"."}:
        return None
    return Split(f"{line} --no-install-project", ["pyproject.toml", "uv.lock", "uv.toml", ".python-version"], line)


def requirements_stand_alone(lists: Sequence[str], read: Read) -> bool:
    """Whether they name only packages, URLs and each other."""
    for line in (line for name in lists for line in read(name).splitlines()):
        line = re.sub(r"(^|\s)#.*", "", line).strip()
        if other := re.match(r"(?:-r|-c|--requirement|--constraint)[\s=]*(?:\./)?(\S+)", line):
            if other[1] not in lists:
                return False
        elif not re.search("(https?|ssh)://", line) and re.search(r"^(-e|-f|--ed|--find|\.)|/|\.(whl|zip|gz)\b", line):
            return False
    return bool(lists)


def cargo(files: Collection[str], read: Read) -> Split | None:
    """cargo reads no manifest without a source file, so it is lent an empty one. Other targets would need more."""
    if "Cargo.lock" not in files or _OTHER_CARGO_TARGETS.search(read("Cargo.toml")):
        return None
    line = "mkdir src && touch src/lib.rs src/main.rs && cargo fetch && rm -r src"
    return Split(line, ["Cargo.toml", "Cargo.lock", "rust-toolchain*", ".cargo/config*"])


def go(files: Collection[str], read: Read) -> Split | None:
    """Go ships its library uncompiled, and a check has an empty cache. So the most used part is compiled here."""
    if "go.work" in files or re.search(r'=>\s*"?[./]', read("go.mod")):
        return None
    return Split("go mod download && (go build testing/... net/http || true)", ["go.mod", "go.sum"])
