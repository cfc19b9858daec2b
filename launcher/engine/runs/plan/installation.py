"""Finds a harness on the host, and the files that it needs to run in a sandbox. Never runs it."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from adapters import registry
from launcher.config.load import Settings
from launcher.contract.refusal import HarnessMissing
from launcher.system import instance
from sandbox.system import PATH


@dataclass(frozen=True)
class Installation:
    adapter: str
    command: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()
    path: tuple[str, ...] = ()
    """Goes first on the sandbox's PATH."""
    program: str | None = None
    version: str | None = None


def default_harness(settings: Settings) -> str:
    packages = registry.packages()
    for name in packages:
        if settings.config.harnesses[name].command or shutil.which(name, path=settings.environment.get("PATH")):
            return name
    choices = ", ".join(f"{package} ({name})" for name, package in packages.items())
    advice = f"Install one with `npm install -g`: {choices}. Or name an entry of your own in defaults.harness."
    raise HarnessMissing(f"No harness is on PATH. {advice}")


def find_installation(settings: Settings, name: str) -> Installation:
    harness = settings.config.harnesses.get(name)
    if harness is None:
        known = ", ".join(settings.config.harnesses)
        raise HarnessMissing(f"There is no harness {name[:80]!r}. Use one of {known}.")
    adapter_name = harness.adapter or name
    adapter = registry.load(adapter_name)
    if not adapter.external:
        return Installation(adapter_name)
    advice = f"set harnesses.{name}.command in {settings.path}."
    if not (harness.command or adapter.package):
        raise HarnessMissing(f"The harness {name} needs a program: {advice}")
    first, *rest = harness.command or [adapter_name]
    search = settings.environment.get("PATH", os.defpath)
    found = shutil.which(instance.configured_path(str(settings.path), first) if "/" in first else first, path=search)
    if found is None:
        install = f"Install it with `npm install -g {adapter.package}`, or" if adapter.package else "Please"
        raise HarnessMissing(f"The harness {name} is missing: {first} was not found. {install} {advice}")

    program = Path(os.path.realpath(found))
    scripts = {word: Path(os.path.realpath(word)) for word in rest if os.path.isabs(word) and os.path.isfile(word)}
    # The interpreter beside the program is the one that installed it, as under nvm.
    interpreter = _interpreter(program, f"{os.path.dirname(found)}:{search}")
    programs = [program, *scripts.values(), *([interpreter] if interpreter else [])]
    for node in (each for each in programs if each.name == "node"):
        _check_node(node, adapter.oldest_node, name)
    main = next((each for each in programs if _version(each, adapter.package)), program)
    bundle, version = _bundle(program, adapter.manifest)
    return Installation(
        adapter_name,
        command=(str(program), *(str(scripts.get(word, word)) for word in rest)),
        files=bundle or tuple(path for each in programs for path in _files_of(each)),
        path=tuple({str(p.parent) for p in programs if p.name == "node"} - set(PATH)),
        program=str(main),
        version=version or _version(main, adapter.package),
    )


def _bundle(program: Path, manifest: str | None) -> tuple[tuple[Path, ...], str | None]:
    """The folder of a native program that comes with helpers, and its version. Both are empty for any other."""
    folder = program.parent.parent
    with suppress(OSError, ValueError):
        match manifest and json.loads((folder / manifest).read_bytes()):
            case {"version": str(version)}:
                return (folder,), version[:40]
    return (), None


def _interpreter(program: Path, search: str) -> Path | None:
    """The Node that its `#!` line asks for."""
    with suppress(OSError), program.open("rb") as file:
        shebang = re.match(rb"#!\s*(?:/usr/bin/env\s+(?:-S\s+)?(node)\b|(/\S+/node)\b)", file.readline(256))
        if shebang is None:
            return None
        if found := shutil.which(os.fsdecode(shebang[1] or shebang[2]), path=search):
            return Path(os.path.realpath(found))
        raise HarnessMissing(f"{program} needs Node. Put it on PATH, then run `mosaic reload`.")
    return None


def _check_node(node: Path, oldest: tuple[int, int], harness: str) -> None:
    """By its headers, where it has them. Under an older one the harness dies with a syntax error."""
    with suppress(OSError):
        header = (node.parent.parent / "include/node/node_version.h").read_text()
        found = tuple(map(int, re.findall(r"#define NODE_M(?:AJ|IN)OR_VERSION (\d+)", header)))
        if len(found) == 2 and found < oldest:
            problem = f"{harness} needs Node {oldest[0]}.{oldest[1]} or newer, and {node} is {found[0]}.{found[1]}."
            raise HarnessMissing(f"{problem} Put a newer one first on PATH, then run `mosaic reload`.")


def _files_of(program: Path) -> Iterator[Path]:
    prefix = program.parent.parent
    if trees := [folder for folder in program.parents if folder.name == "node_modules"]:
        yield trees[-1]
    elif program.name == "node" and (prefix / "include/node").is_dir():
        # Not the whole prefix: its etc/npmrc may hold a token, and it may be ~/.local.
        yield from (prefix / part for part in ("bin", "lib", "include") if (prefix / part).is_dir())
    else:
        yield program


def _version(program: Path, package: str | None) -> str | None:
    if package and re.fullmatch(r"\d+\.\d+\.\d+", program.name):  # Some installers name it by its version.
        return program.name
    for folder in program.parents[:4] if package else ():
        with suppress(OSError, ValueError):
            match json.loads((folder / "package.json").read_bytes()):
                case {"name": name, "version": str(version)} if name == package:
                    return version[:40]
    return None
