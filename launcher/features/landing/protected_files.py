"""The files that other programs run as soon as they are in a person's folder or on a branch. No I/O.

A check cannot tell that such a file is harmless, and it runs outside any sandbox. So a change to one waits for a
person, whatever `land.protect` lists.
"""

import re
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase, translate

from adapters import registry
from launcher.git.changes import SUBMODULE, SYMLINK, Change

_EDITORS = """
    .vscode *.code-workspace .devcontainer .devcontainer.json .idea .zed .helix *.sublime-project
    .exrc .vimrc .lvimrc .nvimrc .nvim.lua .lazy.lua .dir-locals.el .dir-locals-2.el
"""
_SHELLS = """
    .envrc .envrc.* .direnv .env .autoenv .autoenv.zsh .rvmrc shell.nix flake.nix devenv.nix devbox.json
    mise.toml mise.*.toml .mise.toml .mise.*.toml .mise .config/mise .config/mise.toml
"""
_HOOK_MANAGERS = """
    .husky .huskyrc* .githooks .git-hooks .pre-commit-config.y*ml prek.toml hk.pkl .overcommit.yml
    lefthook*.y*ml lefthook*.toml lefthook*.json .lefthook*
    .simple-git-hooks.* .lintstagedrc* lint-staged.config.*
"""
_CI = """
    .github/workflows .github/actions .gitea/workflows .forgejo/workflows .gitlab-ci.yml .gitlab/ci .circleci
    .buildkite .woodpecker .woodpecker.y*ml .drone.yml .travis.yml .cirrus.yml jenkinsfile appveyor.yml .appveyor.yml
    azure-pipelines.yml bitbucket-pipelines.yml cloudbuild.y*ml .readthedocs.y*ml
"""
_OTHER_AGENTS = """
    .agents .cursor .gemini .qwen .windsurf .kiro .roo .continue .clinerules/hooks .aider.conf.yml .github/hooks
"""
NAMES = [*f"{_EDITORS} {_SHELLS} {_HOOK_MANAGERS} {_CI} {_OTHER_AGENTS}".split(), *registry.repository_settings()]
"""Each is a file or a folder, at any depth, since a person may open or enter any folder of a repository."""

_MATCHERS = [[re.compile(translate(part), re.IGNORECASE) for part in name.split("/")] for name in NAMES]
_ANY_BEGINNING = re.compile("|".join(matchers[0].pattern for matchers in _MATCHERS), re.IGNORECASE)


def self_running(changes: Mapping[str, Change], hooks: str | None, exempt: Collection[str]) -> list[str]:
    """The changed paths that count. `hooks` is the folder in the repository from which the person's git takes hooks.

    `exempt` holds paths or globs from the top of the repository, each for files or for folders.
    """
    exempt = [path.removeprefix("./").strip("/") for path in exempt]
    found = []
    for path, change in changes.items():
        may_be_a_folder = bool({change.old_mode, change.new_mode} & {SYMLINK, SUBMODULE})
        is_hook = hooks and (_is_within(path, hooks) or (may_be_a_folder and _is_within(hooks, path)))
        is_exempt = any(fnmatchcase(path, each) or fnmatchcase(path, f"{each}/*") for each in exempt)
        if (is_hook or is_named(path, may_be_a_folder)) and not is_exempt:
            found.append(path)
    return found


def is_named(path: str, may_be_a_folder: bool = False) -> bool:
    """A link called `.github` brings its own `workflows` with it, so for a link the beginning of a name is enough."""
    parts = path.split("/")
    return any(
        all(matcher.match(part) for matcher, part in zip(matchers, parts[start:], strict=False))
        for start in range(len(parts))
        if _ANY_BEGINNING.match(parts[start])
        for matchers in _MATCHERS
        if may_be_a_folder or start + len(matchers) <= len(parts)
    )


def _is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")
