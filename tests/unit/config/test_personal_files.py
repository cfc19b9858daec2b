"""Imports and symlinks in a person's instructions and skills."""

import os
from pathlib import Path

import pytest

from launcher.config.shared_folders import NotFollowed, SharedFolders
from launcher.config.text_files import Instructions, TextFile
from launcher.engine.runs.plan.skills import Skills
from sandbox.bwrap import find_bwrap
from sandbox.plan import BadMount, Plan, Protected, build_plan
from sandbox.process import spawn


def lay_out(folder, files=(), links=()):
    for name in (*files, *links):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
    for name in files:
        (folder / name).write_text(files[name])
    for name in links:
        (folder / name).symlink_to(links[name])


def test_imports_come_once_and_code_imports_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    top = (
        "@sub/a.md, (@~/b.md#part) @with\\ space.md @beside-link.md @gone.md @pipe.md @alice me@no.md\n"
        "`see @no.md` ``a ` @no.md `` <!-- @no.md -->\n```sh\n@no.md\n\n```\n~~~\n@no.md\n~~~\n"
        "A lone ` tick\n\n@last.md `"
    )
    wanted = {"dot/sub/a.md": "TEXT1 @c.md", "dot/sub/c.md": "TEXT2 @a.md @../top.md", "b.md": "TEXT3"}
    wanted |= {"dot/with space.md": "TEXT4", "beside-link.md": "TEXT5", "dot/last.md": "TEXT6"}
    lay_out(tmp_path, {"dot/top.md": top, "dot/no.md": "TEXT7", **wanted}, {"mine.md": "dot/top.md"})
    os.mkfifo(tmp_path / "dot/pipe.md")
    read = Instructions(tmp_path / "mine.md", SharedFolders())
    assert [read.text.count(f"TEXT{n}") for n in range(1, 8)] == [1, 1, 1, 1, 1, 1, 0]
    assert [problem.split()[0] for problem in read.left_out] == ["'gone.md'", "'pipe.md'"]


def test_a_link_may_lead_into_a_shared_folder_but_not_out_of_it(tmp_path):
    links = {"in": "shared/near", "shared/near": "file", "through": "shared/out/secret", "shared/out": "..", "o": "o"}
    lay_out(tmp_path, {"shared/file": "mine", "secret": "hush"}, links)
    shared = SharedFolders((tmp_path / "shared",))
    assert TextFile(tmp_path / "in", shared).text == "mine"
    for name in ("through", "shared/out/secret", "o"):
        with pytest.raises(NotFollowed):
            TextFile(tmp_path / name, shared)


async def test_skills_are_mounted_with_their_links_resolved_or_are_named(tmp_path):
    files = dict.fromkeys(("dot/skills/plain/SKILL.md", "dot/one.md", "dot/common/x", "data/db"), "")
    good = {"plain/alias": "SKILL.md", "stowed/SKILL.md": "../../one.md", "group/deep/refs": tmp_path / "dot/common"}
    bad = {"stowed/loop": "loop", "stowed/up": "..", "stowed/data": tmp_path / "data", "dangling": "nowhere"}
    lay_out(tmp_path, files, {"skills": "dot/skills"} | {f"dot/skills/{name}": to for name, to in (good | bad).items()})
    skills = Skills(tmp_path / "skills", SharedFolders(), [tmp_path / "data"])
    assert {str(bind.target.relative_to("/mosaic/skills")): bind.source for bind in skills.mounts} == {
        "plain": tmp_path / "dot/skills/plain",
        "stowed/SKILL.md": tmp_path / "dot/one.md",
        "group/deep/refs": tmp_path / "dot/common",
    }
    assert {Path(text.split("'")[1]) for text in skills.left_out} == {tmp_path / "dot/skills" / name for name in bad}

    (tmp_path / "dot/one.md").unlink()
    (tmp_path / "dot/one.md").symlink_to("common/x")
    with pytest.raises(BadMount, match="leads through a symlink"):
        build_plan(skills.mounts, Protected((), ()))
    with pytest.raises(BadMount, match="leads through a symlink"):  # As if it were swapped after the planning.
        async with spawn(find_bwrap(), Plan(tuple(skills.mounts)), ["true"], [], 1):
            pass
