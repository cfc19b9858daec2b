"""Says what a harness would have read outside Mosaic and does not get in a sandbox."""

import os
from collections.abc import Iterator
from pathlib import Path

from adapters.adapter import SettingPlaces
from launcher.config.settings import Harness, Project
from launcher.contract.phrases import some_of
from launcher.engine.runs.plan.skills import Skills


def unread_personal_files(name: str, harness: Harness, skills: Skills) -> Iterator[str]:
    """Name the parts of the configured `instructions` and `skills` that cannot come along."""
    imports = harness.instructions.left_out if harness.instructions else []
    for key, problems in (("instructions", imports), ("skills", skills.left_out)):
        if problems:
            advice = "Correct each path, or put a copy of the file in its place."
            yield f"Left out of harnesses.{name}.{key}: {some_of(problems, 10, '; ')}. {advice}"


def unused_repository_files(
    places: SettingPlaces, name: str, project: Project, workspace: Path, source: Path | None
) -> Iterator[str]:
    """Name the repository's settings that do not apply. It reads no file, because an agent may have written them."""
    if not project.trust_repo_settings and (found := _present(workspace, places.need_trust)):
        yield (
            f"Left out the repository's {', '.join(found)}, which can run programs or change the model. "
            f"To apply them, set projects.{name}.trustRepoSettings to true."
        )
    uncommitted = _present(source, places.uncommitted) if source else []
    if missing := [path for path in uncommitted if not os.path.lexists(workspace / path)]:
        yield f"The clone lacks {', '.join(missing)}. To bring that along, add it to projects.{name}.copy."


def _present(folder: Path, paths: tuple[str, ...]) -> list[str]:
    return [path for path in paths if os.path.lexists(folder / path)]
