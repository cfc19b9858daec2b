"""Finds the toolchains in the user's home, and the narrowest mounts that make each usable in a sandbox."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Toolchain:
    name: str
    paths: tuple[str, ...]
    """The paths to mount, relative to home. Never list a parent that holds secrets, as ~/.cargo holds credentials."""
    env: dict[str, str] = field(default_factory=dict)
    """Variables that must name one of those paths, because the sandbox has another home."""


KNOWN = (
    Toolchain("nvm", (".nvm/versions/node/*/bin", ".nvm/versions/node/*/lib", ".nvm/versions/node/*/include")),
    Toolchain(
        "pyenv", tuple(f".pyenv/{part}" for part in ("versions", "version", "shims", "bin", "libexec", "pyenv.d"))
    ),
    Toolchain(
        "uv",
        (".local/bin/uv", ".local/bin/uvx", ".local/share/uv/python"),
        {"UV_PYTHON_INSTALL_DIR": ".local/share/uv/python"},
    ),
    Toolchain("mise", (".local/share/mise/installs",)),
    Toolchain("rustup", (".rustup", ".cargo/bin"), {"RUSTUP_HOME": ".rustup"}),
)


def unmounted(home: Path, read_only: Sequence[Path]) -> Iterator[tuple[str, dict[str, object]]]:
    """Yields the name of each toolchain that sandboxes cannot use yet, and what to add to the config's `sandbox`."""
    for toolchain in KNOWN:
        found = sorted(path for pattern in toolchain.paths for path in home.glob(pattern))
        if missing := [path for path in found if not any(map(path.is_relative_to, read_only))]:
            env = {name: str(home / path) for name, path in toolchain.env.items() if home / path in found}
            lines: dict[str, object] = {"readOnly": [f"~/{path.relative_to(home)}" for path in missing]}
            yield toolchain.name, lines | ({"env": env} if env else {})


def mounts_for(program: Path, home: Path) -> tuple[list[Path], dict[str, str]]:
    """The read-only paths and the variables with which a program that was found on PATH runs in a sandbox."""
    real = Path(os.path.realpath(program))
    for toolchain in KNOWN:
        found = sorted(path for pattern in toolchain.paths for path in home.glob(pattern))
        if any(map(program.is_relative_to, found)):
            return found, {name: str(home / path) for name, path in toolchain.env.items() if home / path in found}
    prefix, paths = real.parent.parent, [real]
    if trees := [folder for folder in real.parents if folder.name == "node_modules"]:
        paths = [trees[-1]]
    elif real.name == "go":
        paths = [prefix]
    elif real.name.startswith(("node", "python")):  # Not the whole prefix, whose etc/ may hold a token.
        paths = [prefix / part for part in ("bin", "lib", "include") if (prefix / part).is_dir()]
    if not any(map(program.is_relative_to, paths)) and not (program.parent.parent / "pyvenv.cfg").exists():
        paths.append(program)
    return [path for path in paths if path.parts[1] not in ("usr", "bin")], {}  # Every sandbox has those two.
