"""Costs that must not grow with a store's, a database's or an instance's size."""

import json
import shutil
import sqlite3
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psutil

from launcher.compactions.collection import Terms, collect
from launcher.compactions.ledger import Ledger
from tests.soak.benchmarks.measure import Row, in_turn, process, timed
from tests.support.instance import MOSAIC, Instance, git
from tests.support.transcripts import AT, HEADER, append, compaction, line

NODE_LOOP = """
const fs = require("fs"), file = fs.openSync(process.argv[1]), chunk = Buffer.alloc(1 << 20), began = performance.now();
let rest = Buffer.alloc(0), count = 0;
for (let size; (size = fs.readSync(file, chunk)); ) {
  const data = Buffer.concat([rest, chunk.subarray(0, size)]);
  let from = 0;
  for (let to; (to = data.indexOf(10, from)) >= 0; from = to + 1)
    count += JSON.parse(data.toString("utf8", from, to)).type === "compaction";
  rest = data.subarray(from);
}
console.log(JSON.stringify([count, performance.now() - began]));
"""
COLLECT = """
import json, pathlib, re, sys, time
from launcher.compactions.collection import Ledger, Terms, collect
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
(ledger := Ledger(pathlib.Path(sys.argv[1]))).store.joinpath("compactions.jsonl").unlink(missing_ok=True)
before, began = peak(), time.perf_counter()
collect(ledger, Terms("pi", None, 1 << 30, 1024))
print(json.dumps([ledger.count()["count"], 1000 * (time.perf_counter() - began), peak() - before]))
"""


def write_transcript(path, mebibytes):
    """Pi's shape: a request, an answer with a tool call, and a result of 5 kB of source code."""
    code = 'def greet(name):\n    """Say “hello”."""\n    return f"Hello, {name}!\\n"\n\n' * 70
    usage = {"input": 100, "output": 5, "cacheRead": 7, "cacheWrite": 3, "cost": {"input": 0.0003, "total": 0.00038}}
    call = {"type": "toolCall", "id": "call", "name": "read", "arguments": {"path": "src/greet.py"}}
    messages = [
        {"role": "user", "content": [{"type": "text", "text": "Please read the file. " * 10}]},
        {"role": "assistant", "content": [{"type": "text", "text": "I will. " * 40}, call], "usage": usage},
        {"role": "toolResult", "toolCallId": "call", "content": [{"type": "text", "text": code}]},
    ]
    entries = ({"type": "message", "id": "m", "timestamp": AT, "message": each} for each in messages)
    turn = "".join(json.dumps(entry, ensure_ascii=False) + "\n" for entry in entries).encode()
    append(path, HEADER)
    for number in range(mebibytes):
        append(path, turn * ((1 << 20) // len(turn)), compaction(str(number)))


def sibling(mosaic, name):
    (mosaic.folder / name).mkdir()
    return Instance(mosaic.folder / name)


def collecting(mosaic):
    write_transcript(path := mosaic.folder / "store/session/a.jsonl", 256)
    actions = (
        process(mosaic, sys.executable, "-c", COLLECT, path.parents[1]),
        process(mosaic, "node", "-e", NODE_LOOP, path),
    )
    ours, theirs = zip(*([json.loads(action()) for action in actions] for _ in range(7)), strict=True)
    assert {result[0] for result in ours + theirs} == {256}
    our_time, their_time = (statistics.median(result[1] for result in side) for side in (ours, theirs))
    yield Row("collecting 256 MiB", our_time, "a Node loop of `JSON.parse`", their_time)
    yield Row("its extra memory", max(result[2] for result in ours), unit="MiB")
    scan = process(mosaic, MOSAIC, "scan", path)
    assert scan().strip() == b"256"
    our_time, their_time = in_turn(scan, actions[1], rounds=7)
    yield Row("`mosaic scan` of 256 MiB, whole process", our_time, "that loop, whole process", their_time)


def long_ledger(mosaic):
    for name in ("long", "short"):
        mosaic("start", name, "-m", "COMPACT")
        mosaic("stop", name)
    old = line(v=1, kind="collected", at=AT, known=True, reason=None, harness="stub", version=None)
    append(mosaic.store("long") / "compactions.jsonl", old * ((64 << 20) // len(old)))
    with mosaic.client() as client:
        listed = in_turn(lambda: client.sessions("long"), lambda: client.sessions("short"), rounds=201)
    long, short, terms = (
        Ledger(mosaic.store("long")),
        Ledger(mosaic.store("short")),
        Terms("stub", None, 64 << 20, 1024),
    )
    again = in_turn(lambda: collect(long, terms), lambda: collect(short, terms))
    yield Row("collecting again, at a 64 MiB ledger", again[0], "at 1 kB", again[1])
    yield Row("`session.list`, at a 64 MiB ledger", listed[0], "at 1 kB", listed[1])


def _side_by_side(mosaic, fill, sizes, action):
    instances = [sibling(mosaic, str(size)) for size in sizes]
    try:
        for instance, size in zip(instances, sizes, strict=True):
            instance("start", "t", "-m", "hi")
            folder = Path(instance.thread("t")["workspace"]).parent
            instance("shutdown")
            with closing(sqlite3.connect(instance.root / "mosaic.db")) as database, database:
                fill(database, folder, size)
            instance("ls")
        with instances[0].client() as large, instances[1].client() as small:
            return in_turn(lambda: action(large), lambda: action(small), rounds=41)
    finally:
        for instance in instances:
            instance.close()


def _copy_row(database, table, **changes):
    cursor = database.execute(f"SELECT * FROM {table} LIMIT 1")
    row = dict(zip((column[0] for column in cursor.description), cursor.fetchone(), strict=True)) | changes
    return database.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", [*row.values()]).lastrowid


def large_database(mosaic):
    def messages(database, _, size):
        for _ in range(size):
            _copy_row(database, "messages", id=None, key=None, text="An old message. " * 30)

    def threads(database, folder, size):
        (store,) = folder.glob("stores/*")
        for name in map(str, range(1, size)):
            thread = _copy_row(database, "threads", id=None, name=name, folder=name)
            _copy_row(database, "sessions", number=None, id=name, thread_id=thread)
            shutil.copytree(store, folder.with_name(name) / "stores" / name)

    many, few = _side_by_side(mosaic, messages, (100_000, 100), lambda client: client.ask("t", "hi"))
    yield Row("a turn, with 100,000 messages stored", many, "with 100", few)
    many, few = _side_by_side(mosaic, threads, (2000, 200), lambda client: client.threads())
    yield Row("`ls` for each of 2,000 threads", many / 2000, "of 200", few / 200)


def checkpoints(mosaic):
    """The turns follow each other at once, so each waits for the checkpoint after the last and for its own."""
    repo = mosaic.home / "repo"
    for number in range(2000):
        (folder := repo / str(number // 50)).mkdir(parents=True, exist_ok=True)
        (folder / str(number)).write_text(f"line {number}\n" * 400)
    (repo / ".gitignore").write_text("packages\n")
    for words in (["init", "--quiet"], ["add", "--all"], ["commit", "--quiet", "--message", "Begin"]):
        git(repo, *words)
    mosaic("start", "plain")
    mosaic("start", "t", "--repo", repo)
    with mosaic.client() as client:

        def turn(thread, command):
            return in_turn(lambda: client.ask(thread, f"SH {command}"), rounds=11)[0]

        work = "a turn in a clone of 2,000 files"
        yield Row(f"{work} that changes none", turn("t", "true"), "without checkpoints", turn("plain", "true"))
        yield Row(f"{work} that changes one", turn("t", "echo more >> 0/0"))
        client.ask("t", "SH mkdir packages; cd packages; seq 20000 | xargs touch")
        yield Row(f"{work} and 20,000 ignored ones that changes none", turn("t", "true"))


def busy_neighbour(mosaic):
    mosaic.configure(compactionReadBytes=1 << 30)
    for name in ("t", "large"):
        mosaic("start", name, "-m", "hi")
    mosaic("stop", "large")
    write_transcript(mosaic.store("large") / "session/large.jsonl", 1024)
    quiet, during = [], []
    with mosaic.client() as client:
        for _ in range(5):
            quiet += [timed(lambda: client.ask("t", "hi")) for _ in range(100)]
            (mosaic.store("large") / "compactions.jsonl").unlink()
            with mosaic.spawn("resume", "large") as resume:
                while client.thread("large")["compactions"]["count"] is None:
                    during.append(timed(lambda: client.ask("t", "hi")))
                resume.communicate()
            assert client.stop("large")["compactions"]["count"] == 1024
    during, quiet = (statistics.quantiles(times, n=20)[-1] for times in (during, quiet))
    yield Row("a turn during another's 1 GiB collection, 95th percentile", during, "quiet", quiet)


def idle_threads(mosaic):
    mosaic.configure(maxRunning=200)
    mosaic("ls")
    with mosaic.client() as client:
        for name in map(str, range(200)):
            client.start(name)
            client.ask(name, "hi")
        runners = [psutil.Process(thread["pid"]) for thread in client.threads()]
    ours = [psutil.Process(mosaic.supervisor()), *runners, *(runner.parent() for runner in runners)]

    def cpu_seconds():
        return sum(int(Path(f"/proc/{each.pid}/schedstat").read_text().split()[0]) for each in ours[1:]) / 1e9 + sum(
            ours[0].cpu_times()[:2]
        )

    before = cpu_seconds()
    time.sleep(20)
    used = cpu_seconds() - before
    memory = sum(each.memory_full_info().pss for each in ours) / (200 << 20)
    yield Row("memory of each of 200 idle threads, beyond its harness", memory, unit="MiB")
    yield Row("CPU of them all", 100 * used / 20, unit="% of a core")


def many_tasks(mosaic):
    """Another client asks for the status again and again, and its longest wait in each round counts."""
    mosaic("ls")
    with mosaic.client() as client, mosaic.client() as other, ThreadPoolExecutor(1) as beside:

        def worst_wait(*words):
            command = beside.submit(mosaic.run, *words)
            worst = 0
            while not command.done():
                worst = max(worst, timed(other.status))
                time.sleep(0.002)
            command.result()
            return worst

        adding = []
        for part in "ABC":
            items = (f"- {part}-{n}: Do part {n} of the work (after {part}-{n - 1})\n" for n in range(1, 1000))
            (backlog := mosaic.cwd / "backlog.md").write_text(f"- {part}-0: Begin\n{''.join(items)}")
            adding.append(worst_wait("task", "add", "--from", backlog))
        assert len(client.report()["tasks"]) == 3000
        reporting = [worst_wait("report") for _ in range(5)]
    yield Row("another client's worst wait while 1,000 tasks are added", statistics.median(adding))
    yield Row("the same during a report on 3,000", statistics.median(reporting))
