"""Kills the supervisor, bwrap, runners and harnesses while ten threads work and undo, then checks the promises.

Before that it restarts the supervisor, which may fail no turn.
Now and then it also fills the disk, and the next kill happens while the disk is full.
`make chaos` runs the long form, and then chaos_landing.py.
The seed fixes who is killed and after what pause; the scheduler does the rest.
"""

import argparse
import itertools
import os
import random
import re
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from launcher.client import Refusal
from tests.soak.chaos_landing import LandingChaos
from tests.soak.chaos_work import WorkChaos
from tests.support.instance import Instance, commit, git, until
from tests.support.small_disk import small_disk

THREADS = [f"t{number}" for number in range(10)]
CLONES = THREADS[:3]
"""These have turns undone. Git ignores their records of what ran, apart from `kept`."""
VICTIMS = {"supervisor": 2, "bwrap": 2, "runner": 2, "harness": 2, "spawning bwrap": 1, "spawning supervisor": 1}

# A run's first turn takes a lock of its own in the workspace, which lasts as long as its sandbox does.
TURN = """SH [ -e /tmp/held ] || {{ touch /tmp/held; exec 9>lock; flock -n 9 || echo >>overlaps; setsid sleep 9999 & }}
SH echo {token} >> ran; echo token-{token} >> kept
COMPACT
SLEEP 0.05"""
WRITE_ERROR = re.compile("I/O error|No space left")
QUESTION = '\nTOOL ask {{"question": "{token}"}}\nSLEEP 0.05'


@dataclass
class Report:
    kills: Counter = field(default_factory=Counter)
    fills: int = 0
    answered: int = 0
    failed: int = 0
    steered: int = 0
    """How many were answered within the turn of another message."""
    went_on_with_answer: int = 0
    undone: int = 0
    restarts: int = 0
    known_counts: int = 0
    violations: list = field(default_factory=list)


class Chaos:
    def __init__(self, mosaic, seed, disk):
        self.disk = disk
        self.mosaic = mosaic
        self.random = random.Random(seed)
        self.report = Report()
        self.acknowledged = {name: {} for name in THREADS}
        self.questioned = set()
        self.cramped = set()
        """The tokens whose turns may have met a full disk, on which an agent's own writes can fail."""
        self.tokens = itertools.count()
        self.over = threading.Event()

    def run(self, kills):
        (repo := self.mosaic.folder / "repo").mkdir()
        git(repo, "init", "-q")
        commit(repo, ".gitignore", "ran\nlock\noverlaps\n")
        for name in THREADS:
            self.mosaic("start", name, *(["--repo", repo] if name in CLONES else []))
        at_rest = self.holdings()
        senders = [threading.Thread(target=self.keep_busy, args=(name,)) for name in THREADS]
        for sender in senders:
            sender.start()
        try:
            self.restart_without_failures(1 + kills // 100)
            while (done := self.report.kills.total()) < kills:
                # The last supervisor outlives a fifth of the kills, so that a leak would show in it.
                choices = {
                    who: weight for who, weight in VICTIMS.items() if "supervisor" not in who or done < 0.8 * kills
                }
                with self.full_disk() if done >= 25 * self.report.fills + 10 else nullcontext():
                    self.strike(*self.random.choices(list(choices), list(choices.values())), self.random.random())
        finally:
            self.over.set()
            for sender in senders:
                sender.join()
        self.mosaic("ls")
        with self.mosaic.client() as client:
            for name in THREADS:
                until(lambda: not self.answer(client, name)["queue"], seconds=120)  # noqa: B023
            for name in CLONES:  # A run finishes an undo whose sandbox was killed.
                self.mosaic.run("exec", name, "--", "true")
        self.expect_no_leak(at_rest)
        for name in THREADS:
            self.check(name)
        self.mosaic("shutdown")
        self.expect(not (left := self.leftovers()), f"orphans: {left}")
        return self.report

    @contextmanager
    def full_disk(self):
        self.disk.fill()
        self.report.fills += 1
        try:
            yield
            self.expect(len(self.mosaic("ls")) == len(THREADS), "threads were not listed on a full disk")
        finally:
            # A thread has at most three messages under way, and a full disk takes no more.
            self.cramped |= {f"token-{token}" for sent in self.acknowledged.values() for token in [*sent.values()][-3:]}
            self.disk.make_room()

    def keep_busy(self, name):
        while not self.over.wait(0.05):
            with suppress(Refusal), self.mosaic.client() as client:
                if self.answer(client, name)["queue"] < 2:
                    token = next(self.tokens)
                    text = (TURN + QUESTION * (token % 3 == 0)).format(token=token)
                    message = client.steer(name, text)["message"] if token % 3 == 1 else client.send(name, text)
                    self.acknowledged[name][message] = str(token)
                    if name in CLONES and len(self.acknowledged[name]) % 2 == 0:
                        client.undo(name)

    def answer(self, client, name):
        """Answers the thread's question, often before the turn that asked has ended. Returns the thread."""
        thread = client.thread(name)
        for question in thread["questions"]:
            self.questioned.add(question["message"])
            client.answer(name, f"yes to {question['text']}.", question=question["id"])
        return thread

    def strike(self, who, chance):
        with suppress(psutil.NoSuchProcess, IndexError, Refusal):
            supervisor = psutil.Process(self.mosaic.supervisor())
            if who.startswith("spawning"):
                victim = self.next_bwrap(supervisor)
                time.sleep(0.02 * chance**3)
            else:
                time.sleep(0.4 * chance)
                victim = self.random.choice(supervisor.children())
                for _ in range({"runner": 1, "harness": 2}.get(who, 0)):
                    victim = victim.children()[0]
            (supervisor if "supervisor" in who else victim).kill()
            self.report.kills[who] += 1
        self.mosaic.spawn("ls").communicate()

    def restart_without_failures(self, times):
        """This comes before the kills, so that any turn which is cut off or has failed is a restart's doing."""
        with self.mosaic.client() as client:
            for _ in range(times):
                self.report.restarts += self.mosaic("restart")["restarted"]
            for name in THREADS:  # An undo interrupts a turn on purpose.
                outcomes = {turn["outcome"] for turn in client.turns(name)} - {None, "answered", "asked", "interrupted"}
                self.expect(not outcomes, f"{name}: a restart ended turns as {outcomes}")

    def next_bwrap(self, supervisor):
        children = Path(f"/proc/{supervisor.pid}/task/{supervisor.pid}/children")
        known, deadline = set(children.read_text().split()), time.monotonic() + 1
        while not (new := set(children.read_text().split()) - known) and time.monotonic() < deadline:
            pass
        return psutil.Process(int(sorted(new)[0]))

    def expect_no_leak(self, at_rest):
        """A leak stays. What a snapshot, an import or a closing connection holds for a moment does not."""
        try:
            until(lambda: all(now <= then for now, then in zip(self.holdings(), at_rest, strict=True)))
        except AssertionError:
            self.report.violations.append(f"descriptors or tasks leaked: {self.holdings()}, and {at_rest} at rest")

    def holdings(self):
        """What the supervisor holds once every thread is stopped and the connections have closed."""
        with self.mosaic.client() as client:
            for name in THREADS:
                client.stop(name)
            for name in CLONES:
                with suppress(Refusal):
                    client.diff(name, turn=0)  # This waits for the checkpoints that are being taken.
            time.sleep(0.3)
            status = client.status()
        return status["descriptors"], status["tasks"]

    def check(self, name):
        thread, log = self.mosaic.thread(name), self.mosaic("log", name)
        workspace = Path(thread["workspace"])
        ran = Counter((workspace / "ran").read_text().split())
        self.expect(not (workspace / "overlaps").exists(), f"{name}: two runs at once")
        self.expect(max(ran.values()) == 1, f"{name}: a turn ran twice")
        had_turns = {turn["message"] for turn in self.mosaic("turns", name)}
        asked = {turn["message"] for turn in self.mosaic("turns", name) if turn["outcome"] == "asked"}
        for message, token in self.acknowledged[name].items():
            results = [row["text"] for row in log if row["replyTo"] == message]
            self.expect(len(results) == 1, f"{name}: message {message} has {len(results)} results")
            failed = not results or results[0].startswith("The turn failed")
            unwritten = not failed and f"token-{token}" in self.cramped and WRITE_ERROR.search(results[0])
            self.expect(
                failed or unwritten or token in ran or self.was_heard_and_cut_off(name, message, log),
                f"{name}: message {message} was answered and never ran: {results}",
            )
            if message in self.questioned:
                self.expect(message in asked, f"{name}: the question about message {message} was lost")
                told = not failed and f"The answer from human: yes to {token}." in results[0]
                self.expect(failed or told, f"{name}: message {message} went on without its answer")
                self.report.went_on_with_answer += told
            self.report.failed += failed
            self.report.answered += not failed
            self.report.steered += not failed and message not in had_turns
        lines = [line for path in self.mosaic.store(name).glob("session/*") for line in path.read_bytes().splitlines()]
        recount, count = sum(line.startswith(b'{"type":"compaction"') for line in lines), thread["compactions"]
        self.expect(
            count["count"] == recount if count["known"] else (count["count"] or 0) <= recount, f"{name}: wrong count"
        )
        self.report.known_counts += count["known"]
        if name in CLONES:
            self.check_undone(name, log, b"".join(lines).decode())

    def was_heard_and_cut_off(self, name, steer, log):
        """Whether it was a steer in a turn that had asked a question, and whose run ended before the turn went on.

        Such a steer shares the later answer. An agent would still act on it, but the stub obeys nothing twice.
        """
        results, turns = {row["replyTo"]: row["text"] for row in log}, self.mosaic("turns", name)
        shared = [turn for turn in turns if turn["message"] and results.get(turn["message"]) == results[steer]]
        if not shared or shared[0]["outcome"] != "asked" or any(turn["message"] == steer for turn in turns):
            return False
        return any(
            shared[0]["began"] <= event["at"] <= shared[-1]["began"] for event in self.mosaic.events(name, "exit")
        )

    def check_undone(self, name, log, transcript):
        """The files and the memory agree on which turns there were."""
        file = Path(self.mosaic.thread(name)["workspace"]) / "kept"
        kept = set(file.read_text().split() if file.exists() else ())
        remembered = set(re.findall(r"token-\d+", transcript))
        answered = {row["replyTo"] for row in log if row["replyTo"] and not row["text"].startswith("The turn failed")}
        finished = {f"token-{token}" for message, token in self.acknowledged[name].items() if message in answered}
        self.expect(kept - self.cramped <= remembered, f"{name}: the files hold a turn that the memory lacks")
        self.expect(
            (remembered & finished) - self.cramped <= kept, f"{name}: the memory holds a turn that the files lack"
        )
        self.report.undone += len(self.mosaic.events(name, "undo"))

    def leftovers(self):
        """Processes in a sandbox of this instance, or holding one of its locks."""
        found = []
        for process in psutil.process_iter():
            with suppress(OSError, psutil.Error):
                held = [os.readlink(link) for link in Path(f"/proc/{process.pid}/fd").iterdir()]
                if f"/{self.mosaic.root.name}/" in str([*held, Path(f"/proc/{process.pid}/mountinfo").read_text()]):
                    found.append(process)
        return found

    def expect(self, holds, otherwise):
        if not holds:
            self.report.violations.append(otherwise)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    options, began = parser.parse_args(), time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        instance = Instance(Path(folder))
        with small_disk(instance, mebibytes=512) as disk:
            outcome = Chaos(instance, options.seed, disk).run(options.kills)
    print(outcome)
    with tempfile.TemporaryDirectory() as folder, closing(Instance(Path(folder))) as instance:
        landings = LandingChaos(instance, options.seed).run(options.kills // 10)
    print(landings)
    with tempfile.TemporaryDirectory() as folder, closing(Instance(Path(folder))) as instance:
        work = WorkChaos(instance, options.seed).run(options.kills // 40)
    print(f"{work}\n{time.monotonic() - began:.0f} s")
    sys.exit(bool(outcome.violations or landings.violations or work.violations))
