"""What a sandbox sees, from inside."""

from pathlib import Path

import pytest

import launcher


def test_the_ledger_and_the_users_home_are_absent(mosaic):
    (mosaic.home / "secret").write_text("private")
    mosaic("start", "t", "-m", "COMPACT")
    store = mosaic.store("t")
    assert (store / "compactions.jsonl").exists()
    search = "find / -path /usr -prune -o -path /proc -prune -o"
    assert (
        mosaic.ask("t", f"SH {search} \\( -name compactions.jsonl -o -name secret -o -name mosaic.db \\) -print") == ""
    )
    assert mosaic.ask("t", "SH ls /mosaic/store/session/..") == "claude-projects\ncodex-sessions\nsession\n"
    assert mosaic.ask("t", f"SH ls -d {mosaic.home} {store} 2>/dev/null") == ""


def test_only_the_workspace_home_store_and_tmp_are_writable(mosaic):
    mosaic("start", "t")
    table = [line.split() for line in mosaic.ask("t", "SH cat /proc/self/mounts").splitlines()]
    writable = {place for _, place, _, options, *_ in table if options.startswith("rw")}
    assert {place for place in writable if not place.startswith("/dev/")} == {
        "/workspace",
        "/mosaic/home",
        "/mosaic/store/session",
        "/mosaic/store/claude-projects",
        "/mosaic/store/codex-sessions",
        "/tmp",
    }


def test_the_environment_is_built_from_nothing_and_the_home_lasts(mosaic):
    mosaic.environment |= {"SECRET": "host", "WANTED": "passed"}
    mosaic.configure(sandbox={"passEnv": ["WANTED"], "env": {"SET": "given"}})
    shown = mosaic("start", "t", "-m", "SH touch ~/kept /tmp/lost; echo $SECRET $WANTED $SET")["text"]
    assert shown == "passed given\n"
    mosaic("stop", "t")
    assert mosaic.ask("t", "SH ls ~ /tmp").split() == ["/mosaic/home:", "kept", "/tmp:"]


@pytest.mark.parametrize(
    "choose",
    [
        lambda mosaic: mosaic.home,
        lambda mosaic: mosaic.config_file.parent,
        lambda mosaic: mosaic.root,
        lambda mosaic: mosaic.root / "locks",
        lambda mosaic: mosaic.store("first"),
        lambda mosaic: mosaic.store("first") / "session",
        lambda mosaic: Path(mosaic.thread("first")["workspace"]),
        lambda mosaic: Path(launcher.__file__).parent.parent,
        lambda mosaic: Path("/"),
    ],
)
def test_a_workspace_that_touches_mosaics_own_files_is_refused(mosaic, choose):
    mosaic("start", "first")
    (link := mosaic.folder / "link").symlink_to(choose(mosaic))
    mosaic.refusal("start", "t", "--workspace", link, code="unsafe-mount")


def test_a_workspace_swapped_for_a_symlink_is_refused_at_the_next_launch(mosaic, workspace):
    (inner := workspace / "inner").mkdir()
    mosaic("start", "victim", "--workspace", inner)
    mosaic("stop", "victim")
    mosaic("start", "outer", "--workspace", workspace, "-m", f"SH rmdir inner; ln -s {mosaic.cwd} inner")
    assert "symlink" in mosaic.refusal("resume", "victim", code="unsafe-mount")


def test_a_read_only_path_that_holds_the_data_root_is_refused(mosaic):
    mosaic.configure(sandbox={"readOnly": ["~"]})
    mosaic.refusal("start", "t", code="unsafe-mount")
