"""Finds the project that a folder or a URL belongs to. It reads a few of git's files, and runs nothing."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class RepositoryFolder:
    """A folder, named so that it is the same in every worktree of its repository."""

    repository: Path
    """The git folder that all the worktrees share."""
    within: Path


def place_of(folder: Path) -> RepositoryFolder | None:
    for top in (folder, *folder.parents):
        with suppress(OSError, ValueError):
            if (top / ".git").is_file():
                own = top / os.fsdecode((top / ".git").read_bytes()).removeprefix("gitdir:").strip()
                shared = os.fsdecode((own / "commondir").read_bytes()).strip() if (own / "commondir").is_file() else "."
                return RepositoryFolder((own / shared).resolve(), folder.relative_to(top))
            if (top / ".git/HEAD").is_file():
                return RepositoryFolder((top / ".git").resolve(), folder.relative_to(top))
            if (top / "HEAD").is_file() and (top / "objects").is_dir():
                return RepositoryFolder(top, Path())
    return None


def project_at(repos: Mapping[str, Path], folder: str | Path) -> str | None:
    """The project whose `repo` most closely holds the folder, or else holds it in another worktree."""
    real, reals = Path(os.path.realpath(folder)), {name: Path(os.path.realpath(repo)) for name, repo in repos.items()}
    here = place_of(real) if reals else None
    closeness = {}
    for name, repo in reals.items():
        there = place_of(repo) if here else None
        if here and there and there.repository == here.repository and here.within.is_relative_to(there.within):
            closeness[name] = (True, len(there.within.parts), real.is_relative_to(repo))
        elif real.is_relative_to(repo):
            closeness[name] = (False, len(repo.parts), True)
    return max(closeness, key=closeness.__getitem__, default=None)


def project_with_remote(repos: Mapping[str, Path], url: str) -> str | None:
    """The first project whose `repo` has this URL as its `origin`, by whichever protocol."""
    for name, repo in repos.items():
        if place := place_of(Path(os.path.realpath(repo))):
            with suppress(OSError):
                config = (place.repository / "config").read_text(errors="replace")
                origin = re.search(r'^\[remote "origin"\][^\[]*?^\s*url\s*=\s*"?([^"\s]+)', config, re.MULTILINE)
                if origin and _host_and_path(origin[1]) == _host_and_path(url):
                    return name
    return None


def _host_and_path(url: str) -> str:
    rest = url.partition("://")[2] or url.replace(":", "/", 1)
    host, _, path = rest.partition("/")
    return f"{host.rpartition('@')[2].lower()}/{path.strip('/').removesuffix('.git')}"
