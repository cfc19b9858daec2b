import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st

from sandbox.bwrap import Bwrap, options
from sandbox.plan import BadMount, Bind, File, Link, Plan, Protected, Tmpfs, build_plan

FOLDERS = ["", "a", "a/b", "a/b/c", "a/bb", "d", "d/e"]
LINKS = ["a/link", "d/link", "link"]
NOTHING = Protected((), ())


def bind(path, **how):
    return Bind(Path(path), Path(path), **how)


@settings(max_examples=300)
@given(
    store=st.sampled_from(FOLDERS[1:] + LINKS),
    links=st.lists(st.sampled_from(FOLDERS), min_size=3, max_size=3),
    wanted=st.lists(st.tuples(st.sampled_from(FOLDERS + LINKS), st.booleans(), st.booleans()), min_size=1, max_size=3),
)
def test_no_accepted_plan_contains_the_ledger(store, links, wanted):
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary).resolve()
        for folder in FOLDERS:
            (root / folder).mkdir(exist_ok=True)
        for link, folder in zip(LINKS, links, strict=True):
            (root / link).symlink_to(root / folder)
        (root / store / "compactions.jsonl").touch()
        mounts = [Bind(root / path, Path(f"/m{n}"), *how) for n, (path, *how) in enumerate(wanted)]
        holds_ledger = any("compactions.jsonl" in files for mount in mounts for *_, files in os.walk(mount.source))
        try:
            plan = build_plan(mounts, Protected((root / store,), ()))
        except BadMount:
            event("refused")
            inside = any(mount.source.resolve().is_relative_to((root / store).resolve()) for mount in mounts)
            assert holds_ledger or inside or any(mount.writable for mount in mounts)
        else:
            assert not holds_ledger
            assert [bind.source for bind in plan.binds] == [mount.source.resolve() for mount in mounts]


def test_only_a_managed_bind_may_lie_inside_a_private_folder():
    protected = Protected((Path("/data"),), ())
    assert build_plan([bind("/data/session", managed=True), bind("/database")], protected).binds
    with pytest.raises(BadMount, match="/data/session lies inside Mosaic's private /data"):
        build_plan([bind("/data/session")], protected)
    with pytest.raises(BadMount, match="/data is private to Mosaic"):
        build_plan([bind("/data", managed=True)], protected)
    with pytest.raises(BadMount, match="/ holds Mosaic's private /data"):
        build_plan([bind("/")], protected)


@pytest.mark.parametrize("path", ["/code", "/code/mosaic", "/code/mosaic/cli"])
def test_the_hosts_code_may_be_read_and_not_written(path):
    protected = Protected((), (Path("/code/mosaic"),))
    assert build_plan([bind(path), bind("/code2", writable=True)], protected).binds
    with pytest.raises(BadMount, match="Mosaic's code"):
        build_plan([bind(path, writable=True)], protected)


@pytest.mark.parametrize("kind", ["private", "code"])
def test_no_writable_bind_holds_a_symlink_on_the_way_to_a_protected_path(tmp_path, kind):
    for folder in ("dotfiles", "real"):
        (tmp_path / folder).mkdir()
    (tmp_path / "config").symlink_to("dotfiles/hop")
    (tmp_path / "dotfiles/hop").symlink_to(tmp_path / "real")
    (tmp_path / "loop").symlink_to("loop")
    protected = Protected(**{"private": (), "code": (), kind: (tmp_path / "loop", tmp_path / "config/file")})
    assert build_plan([bind(tmp_path / "dotfiles")], protected).binds
    with pytest.raises(BadMount, match=r"holds the symlink .*dotfiles/hop"):
        build_plan([bind(tmp_path / "dotfiles", writable=True)], protected)


def test_a_writable_source_may_not_lead_through_a_symlink(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "real")
    with pytest.raises(BadMount, match="leads through a symlink"):
        build_plan([bind(tmp_path / "link", writable=True)], NOTHING)


@pytest.mark.parametrize("inner", [bind("/app/x", optional=True), bind("/app/x/.git"), File("", Path("/app/.git"))])
def test_only_git_is_mounted_under_a_writable_bind(inner):
    assert len(build_plan([bind("/app/.git"), bind("/app", writable=True)], NOTHING).mounts) == 2
    assert build_plan([inner, bind("/app")], NOTHING).mounts
    with pytest.raises(BadMount, match="inside the writable /app"):
        build_plan([inner, bind("/app", writable=True)], NOTHING)


def test_a_git_that_is_a_symlink_is_refused(tmp_path):
    (tmp_path / ".git").symlink_to("elsewhere")
    with pytest.raises(BadMount, match="is a symlink"):
        build_plan([bind(tmp_path, writable=True), bind(tmp_path / ".git")], NOTHING)


@pytest.mark.parametrize("path", ["/proc", "/proc/1", "/sys/fs", "/dev"])
def test_the_hosts_kernel_state_is_never_shown(path):
    with pytest.raises(BadMount, match="kernel state"):
        build_plan([bind(path)], NOTHING)


def test_mounts_are_ordered_and_what_is_already_shown_is_dropped():
    tmp, work, usr = Tmpfs(Path("/tmp"), 1), bind("/tmp/app", writable=True), bind("/usr")
    other, needed = Bind(Path("/elsewhere"), Path("/opt")), bind("/opt/tool", optional=True)
    shown = [bind(path, optional=True) for path in ("/usr/bin", "/usr")]
    assert build_plan([*shown, work, needed, tmp, usr, usr, other], NOTHING).mounts == (tmp, usr, other, work, needed)
    with pytest.raises(BadMount, match="already used"):
        build_plan([tmp, bind("/tmp")], NOTHING)


def test_an_older_bwrap_is_given_only_options_that_it_has():
    plan = Plan((Tmpfs(Path("/tmp"), 5), Link(Path("usr/bin"), Path("/bin"))))
    newer = {"--size", "--disable-userns"}
    assert newer <= set(options(Bwrap("bwrap", frozenset(newer), b""), plan, len))
    assert not newer & set(options(Bwrap("bwrap", frozenset(), b""), plan, len))
