"""What threads hold on disk: the mirror's growth, `du`, `gc` and `diskMiB`. And `cpus`."""

import os
from pathlib import Path

import psutil

from tests.support.instance import commit, git, until

MIB = 1 << 20
COMMIT = "git add -A && git -c user.name=A -c user.email=a@example.org commit -qm Work"


def test_a_mirror_stores_a_file_once_and_frees_its_old_versions(mosaic, repo):
    git(repo, "gc", "--quiet")
    mosaic("start", "t", "--repo", repo)
    workspace = Path(mosaic.thread("t")["workspace"])
    mirror = workspace.with_name("mirror.git")
    (big := workspace / "big").write_bytes(first := os.urandom(3 * MIB))
    with mosaic.client() as client:

        def size():
            return client.disk_usage("t")["threads"][0]["mirror"] // MIB

        def rewrite():
            big.write_bytes(os.urandom(3 * MIB))
            assert "big" in client.diff("t", stat=True)["uncommitted"]

        for number in range(2):
            client.wait(client.send("t", f"SH echo {number} > small"))
            client.diff("t", stat=True)
        client.diff("t", turn=2)  # This waits for the turn's checkpoint.
        client.pull("t")
        client.sync("t")
        assert size() == 3

        rewrite()
        [freeable] = client.disk_usage()["freeable"]
        assert (freeable["command"], freeable["bytes"] // MIB) == ("mosaic gc t", 3)
        assert round(mosaic("gc", "t")["freed"] / MIB) == 3
        assert size() == 3 and not client.disk_usage()["freeable"]

        for _ in range(3):
            rewrite()
        until(lambda: size() == 3)

        client.undo("t")
    assert big.read_bytes() == first
    assert any(pack.stat().st_nlink > 1 for pack in mirror.glob("objects/pack/*.pack"))
    git(mirror, "fsck", "--connectivity-only")


def test_a_partial_mirror_survives_a_clean_up(mosaic, repo, tmp_path):
    commit(repo, "README.md", "A second version, so that the first can be left out\n")
    git(repo, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--quiet", "--filter=blob:none", f"file://{repo}", "partial")
    mosaic("start", "t", "--repo", tmp_path / "partial")
    mosaic.ask("t", f"SH echo kept > new && {COMMIT}")
    with mosaic.client() as client:
        client.diff("t", turn=1)  # This waits for the turn's checkpoint, which would keep the file.
        (Path(mosaic.thread("t")["workspace"]) / "big").write_bytes(os.urandom(2 * MIB))
        client.diff("t", stat=True)
        assert [each["kind"] for each in client.disk_usage()["freeable"]] == ["unreferenced"]
        assert client.gc()["freed"] > MIB
        assert "+kept" in client.diff("t", turn=1)["diff"]
        client.pull("t")
    assert git(tmp_path / "partial", "show", "mosaic/t:new") == "kept"


def test_du_counts_all_of_the_data_root_once_and_writes_nothing(mosaic, repo, tmp_path):
    mosaic("start", "done", "--repo", repo)
    mosaic.ask("done", f"SH touch new && {COMMIT}")
    mosaic("pull", "done")
    assert not mosaic("du")["freeable"]
    git(repo, "merge", "--quiet", "mosaic/done")
    (outside := tmp_path / "outside").write_bytes(os.urandom(5 * MIB))
    mosaic("start", "odd")
    deep = '[(os.mkdir("deep"), os.chdir("deep")) for _ in range(1050)]; open("f", "w").write("x" * 2**21)'
    mosaic.ask(
        "odd",
        f"SH ln -s {outside} link; python3 -c 'import os; {deep}'; "
        "mkdir ~/shut; head -c 3M /dev/urandom > ~/shut/a; ln ~/shut/a ~/shut/b; chmod 0 ~/shut",
    )
    for folder in ("threads/stray", "snapshots"):
        (mosaic.root / folder).mkdir(exist_ok=True)
        (mosaic.root / folder / "file").write_bytes(os.urandom(MIB))
    mosaic("stop", "odd")
    mosaic("stop", "done")

    def changes():
        return {path: path.lstat().st_ctime_ns for path in mosaic.root.glob("threads/done-*/**/*")}

    before = changes()
    with mosaic.client() as client:
        client.configure(read_only=True)
        usage = client.disk_usage()
    assert changes() == before
    threads, rest = {thread["name"]: thread for thread in usage["threads"]}, usage["rest"]
    assert 2 <= threads["odd"]["workspace"] // MIB < 7 and threads["odd"]["home"] // MIB == 3 and usage["complete"]
    assert [(Path(each["path"]).name, each["bytes"] // MIB) for each in rest["unowned"]] == [("stray", 1)]
    assert rest["snapshots"] >= MIB and rest["database"] > 0 and rest["other"] < 2 * MIB
    assert [(each["thread"], each["bytes"]) for each in usage["freeable"]] == [("done", threads["done"]["total"])]
    assert "`mosaic rm --merged --project default` can free" in mosaic.run("du").stdout
    assert mosaic("du", "odd")["total"] == threads["odd"]["total"]
    mosaic.refusal("du", "nobody", code="not-found")
    assert mosaic("rm", "--merged")["removed"] == ["done"]
    mosaic("rm", "odd", "--force")  # pytest could not delete so deep a folder.


def test_a_run_that_outgrows_its_disk_limit_ends_and_may_then_delete(mosaic, repo):
    check = "head -c 9M /dev/urandom > ~/big; sleep 600"
    mosaic.configure(sandbox={"limits": {"diskMiB": 8}}, projects={"app": {"repo": str(repo), "check": check}})
    mosaic("start", "t", "--repo", repo)
    assert "8 MiB (diskMiB)" in mosaic.failure("t", "SH head -c 5M /dev/urandom | tee ~/a > ~/b; sleep 600")
    assert mosaic.events("t", "exit")[0]["reason"] == "disk-limit"
    assert mosaic.ask("t", "SH echo still here") == "still here\n"
    assert "8 MiB (diskMiB)" in mosaic.failure("t", "SH head -c 3M /dev/urandom > ~/c")
    assert mosaic.ask("t", "SH rm ~/a ~/b; echo deleted") == "deleted\n"
    assert "8 MiB (diskMiB)" in mosaic.failure("t", "SH head -c 6M /dev/urandom > ~/a")
    assert mosaic("check", "t", status=1)["log"].endswith("8 MiB (diskMiB).")


def test_the_oldest_checkpoints_go_when_they_outgrow_the_disk_limit(mosaic, repo):
    mosaic.configure(sandbox={"limits": {"diskMiB": 5}})
    mosaic("start", "t", "--repo", repo)
    for turn in range(1, 7):
        mosaic.ask("t", f"SH head -c 2M /dev/urandom > big; echo {turn} > turn")
    assert "diskMiB" in mosaic.refusal("undo", "t", "--to", "1", code="not-found")
    with mosaic.client() as client:
        until(lambda: client.disk_usage("t")["threads"][0]["mirror"] < 5 * MIB)
    mosaic("undo", "t")
    assert mosaic.ask("t", "SH cat turn; git fsck --no-dangling") == "5\n"
    assert int(mosaic.ask("t", "SH du -sk .git | cut -f1")) < 1024


def test_the_transcripts_that_undo_leaves_behind_are_held_to_the_disk_limit(mosaic, repo):
    mosaic.configure(sandbox={"limits": {"diskMiB": 3}})
    mosaic("start", "t", "--repo", repo)
    mosaic.ask("t", "SH printf '%1000000s' remembered")
    with mosaic.client() as client:
        for _ in range(6):
            client.ask("t", "SH true")
            client.undo("t")
        assert client.disk_usage("t")["threads"][0]["stores"] < 4.5 * MIB
    assert any("remembered" in path.read_text() for path in mosaic.store("t").glob("session/*"))
    assert all(session["compactions"]["known"] for session in mosaic("sessions", "t"))


def cpus_check(mosaic):
    with mosaic.client() as client:
        return next(check["detail"] for check in client.doctor() if check["name"] == "cpus")


def test_cpus_makes_a_run_yield_where_no_cgroup_caps_it(mosaic):
    mosaic("start", "free")
    assert int(mosaic.ask("free", "SH nice")) == os.nice(0)
    mosaic.configure(sandbox={"limits": {"cpus": 0.5, "cgroups": False}})
    mosaic("start", "t")
    assert int(mosaic.ask("t", "SH nice")) == max(10, os.nice(0))
    assert "they yield" in cpus_check(mosaic)
    if Path("/proc/self/autogroup").exists():
        mosaic.post("t", "SH setsid --wait sleep 600")
        runner = psutil.Process(mosaic.thread("t")["pid"])
        [sleep] = until(lambda: [each for each in runner.children(recursive=True) if each.name() == "sleep"])
        until(lambda: Path(f"/proc/{sleep.pid}/autogroup").read_text().endswith("nice 10\n"))


def test_cpus_caps_a_run_by_cgroup_v1(mosaic):
    mosaic.configure(sandbox={"limits": {"cpus": 0.5}})
    mosaic("start", "t")
    if "by cgroup v1" not in (detail := cpus_check(mosaic)):
        assert "they yield" in detail  # `make test-vm` covers version 2.
        return
    assert int(mosaic.ask("t", "SH nice")) == os.nice(0)
    lines = [line.split(":") for line in Path(f"/proc/{mosaic.thread('t')['pid']}/cgroup").read_text().split()]
    [cgroup] = [Path(f"/sys/fs/cgroup/{names}{path}") for _, names, path in lines if "cpu" in names.split(",")]
    assert (cgroup / "cpu.cfs_quota_us").read_text() == "50000\n"
    mosaic("stop", "t")
    assert not cgroup.exists()
