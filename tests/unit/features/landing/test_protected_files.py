"""Which changed files wait for a person in every project."""

import pytest

from launcher.features.landing.protected_files import self_running
from launcher.git.changes import ABSENT, SYMLINK, Change


def waits(path, mode="100644", hooks=None, exempt=()):
    return bool(self_running({path: Change(ABSENT, mode, "", "")}, hooks, exempt))


@pytest.mark.parametrize(
    "path",
    [
        ".envrc",
        "packages/web/.envrc",
        ".vscode/tasks.json",
        ".VSCode/settings.json",
        ".husky/pre-commit",
        ".pre-commit-config.yaml",
        ".github/workflows/ci.yml",
        "Jenkinsfile",
        ".claude/settings.json",
        ".mcp.json",
        ".codex/config.toml",
        ".pi/extensions/a.ts",
        "opencode.json",
        ".config/mise/config.toml",
    ],
)
def test_a_file_that_another_program_runs_waits(path):
    assert waits(path)


@pytest.mark.parametrize("path", ["src/app.py", ".github/CODEOWNERS", ".env.example", "docs/lefthook.md", ".config"])
def test_an_ordinary_file_does_not(path):
    assert not waits(path)


def test_a_link_that_could_bring_such_a_file_waits():
    assert [waits(path, SYMLINK) for path in (".vscode", ".github", "docs/latest")] == [True, True, False]
    assert waits("tools", SYMLINK, hooks="tools/hooks")


def test_the_persons_own_hooks_folder_waits():
    assert [waits(path, hooks="tools/hooks") for path in ("tools/hooks/post-merge", "tools/build")] == [True, False]


def test_an_exemption_covers_only_what_it_names():
    paths = (".vscode/settings.json", ".vscode/tasks.json", ".envrc", "web/.envrc", ".claude/skills/a/SKILL.md")
    exempt = [".vscode/s*.json", "./.envrc", ".claude/skills/"]
    assert [waits(path, exempt=exempt) for path in paths] == [False, True, False, True, False]
