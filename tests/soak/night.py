"""A backlog that is given with one command, and a night in which much goes wrong. Only the model is scripted.

`make night` runs it with 22 tasks and a reviewer for each change. The suite runs the first seven, without reviewers.
"""

import re
import subprocess
import tempfile
import time
from http.server import BaseHTTPRequestHandler

import pytest

from fixtures.loopback import LoopbackServer
from tests.soak.night_model import TASK, Job, NightModel
from tests.support.instance import git, kill, until
from tests.support.suites import commit_files

BUDGET = 5
CHECK = "sh check.sh"
CHECK_SCRIPT = """for test in tests/*.sh; do
    sh "$test" || { echo "FAILED $test::$(basename "$test" .sh)"; exit 1; }
done
"""
REPORT_SCRIPT = """echo '<testsuite>'
for test in tests/*.sh; do
    echo "<testcase classname='$test' name='$(basename "$test" .sh)'>"
    sh "$test" >&2 || echo '<failure type="AssertionError"/>'
    echo '</testcase>'
done
echo '</testsuite>'
"""
APP = {
    "check.sh": CHECK_SCRIPT,
    "report.sh": REPORT_SCRIPT,
    "CHANGES.md": "# Changes\n",
    "lib/greet.sh": "echo hello\n",
    "tests/greeting.sh": '[ "$(sh lib/greet.sh)" = hello ]\n',
    "lib/version.sh": "echo 1\n",
    "tests/version.sh": '[ "$(sh lib/version.sh)" = 1 ]\n',
    "tests/changes.sh": "grep -q Changes CHANGES.md\n",
    # It fails in the first check that has the work of T-20 and a mended branch, and passes ever after.
    "tests/weather.sh": (
        "case $MOSAIC_THREAD in check_*) ;; *) exit 0 ;; esac\n"
        '[ -e lib/digest.sh ] && sh tests/version.sh || exit 0\ncurl -fsS "$WEATHER"\n'
    ),
}


class Weather(BaseHTTPRequestHandler):
    """Refuses the first request that its server gets."""

    def do_GET(self):
        self.send_response(200 if vars(self.server).get("was_asked") else 503)
        self.server.was_asked = True
        self.end_headers()

    def log_message(self, *_):
        pass


def weather_server():
    return LoopbackServer(Weather, None, "127.0.0.2")


def feature(name, says=None):
    return (
        f"""echo 'echo {says or name}' > lib/{name}.sh && echo '[ "$(sh lib/{name}.sh)" = {name} ]' > tests/{name}.sh"""
    )


def plain(name, *after, harness="pi"):
    needs = "".join(f"git log --format=%s | grep -q '^{task}:' && " for task in after)
    return Job(f"Add {name}", needs + feature(name), after, harness=harness)


JOBS = {
    # These two conflict.
    "T-01": Job("Add login", f"{feature('login')} && echo '- Login' >> CHANGES.md", clue="CHANGES.md"),
    "T-02": Job("Add search", f"{feature('search')} && echo '- Search' >> CHANGES.md", clue="CHANGES.md"),
    # Each of these two passes alone, and together they fail.
    "T-03": Job(
        "Rename greet",
        "git mv lib/greet.sh lib/welcome.sh && sed -i s/greet.sh/welcome.sh/ tests/*.sh",
        clue="FAILED tests/length.sh",
    ),
    "T-04": Job(
        "Test the greeting",
        "echo '[ $(sh lib/greet.sh | wc -c) = 6 ]' > tests/length.sh",
        clue="FAILED tests/length.sh",
        mended="echo '[ $(sh lib/welcome.sh | wc -c) = 6 ]' > tests/length.sh",
    ),
    # Its test is red, and its coder says that all tests pass.
    "T-05": Job(
        "Add export",
        feature("export", says="oops"),
        after=("T-01",),
        clue="FAILED tests/export.sh",
        mended=feature("export"),
        harness="claude",
    ),
    "T-06": Job("Quiet the check", "echo 'exit 0' >> check.sh"),
    "T-07": Job("Add prices", feature("prices"), question="Which currency are the prices in?"),
    "T-08": plain("logout", "T-01", harness="claude"),
    "T-09": plain("filters", "T-02"),
    "T-10": plain("sorting", "T-09"),
    "T-11": plain("paging", "T-09", "T-10", harness="claude"),
    "T-12": plain("import", "T-05"),
    "T-13": plain("backup", "T-05", "T-12"),
    "T-14": plain("themes"),
    "T-15": plain("avatars", "T-08", "T-14"),
    "T-16": plain("help", harness="claude"),
    "T-17": plain("tour", "T-03", "T-16"),
    "T-18": plain("feeds"),
    "T-19": plain("alerts", "T-18", harness="claude"),
    # As its coder begins, the person turns the branch red.
    "T-20": plain("digest", "T-13", "T-19"),
    "T-21": Job("Tidy the tests", "git rm -q tests/changes.sh"),
    "T-22": Job("Fix the footer", "echo 'echo footer' > lib/footer.sh"),
}
MEND = {"mend-1": Job("Mend the version", "echo 'echo 1' > lib/version.sh")}
LEFT_FOR_A_PERSON = {"T-06": "to-approve", "T-07": "asking", "T-21": "to-approve"}


class Night:
    """With `mosaic work`."""

    ASKER = "t-07"
    OTHER_ROWS = ()

    def __init__(self, mosaic, model, weather, *, tasks, review, outage_seconds):
        self.jobs = dict(list(JOBS.items())[:tasks])
        self.timings = {}
        self._mosaic = mosaic
        self._repo = mosaic.cwd
        self._is_whole = self.jobs == JOBS
        self._all_jobs = self.jobs | (MEND if self._is_whole else {})
        self._red_commit = None
        self._model = model.otherwise = NightModel(self._all_jobs, outage_seconds, JOBS["T-05"].clue, self._on_coding)
        project = {
            "repo": str(self._repo),
            "check": CHECK,
            "tests": {"run": "sh report.sh > {report}"},
            "land": {"review": review, "protect": ["check.sh", "report.sh"]},
            "sandbox": {"allowHosts": [weather.url.removeprefix("http://")], "env": {"WEATHER": weather.url}},
        }
        self._began = time.monotonic()
        mosaic.use("claude", model)
        mosaic.use("pi-1.10.0", model)
        mosaic.configure(
            maxRunning=6,
            defaults={"model": "anthropic/claude-sonnet-5"},
            providers={"anthropic": {"models": {"claude-sonnet-5": {"price": {"input": 30, "output": 150}}}}},
            projects={"app": project},
        )

    def _on_coding(self, task):
        if task == "T-20" and not self._red_commit:
            (self._repo / "lib/version.sh").write_text("echo 2\n")
            commit = ["git", "-C", self._repo, "commit", "-qm", "Raise the version", "lib/version.sh"]
            author = {
                f"GIT_{who}_{what}": "a@example.org" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
            }
            until(
                lambda: subprocess.run(commit, env=self._mosaic.environment | author).returncode == 0
            )  # A landing may hold the index.
            self._red_commit = git(self._repo, "log", "-1", "--format=%H", "lib/version.sh")

    def hand_over(self):
        git(self._repo, "init", "-qb", "main")
        commit_files(self._repo, APP)
        backlog = self._mosaic.folder / "backlog.md"
        order = {task: f" (after {', '.join(job.after)})" if job.after else "" for task, job in self.jobs.items()}
        backlog.write_text("".join(f"- {task}: {job.title}{order[task]}\n" for task, job in self.jobs.items()))
        self._start(backlog)
        self._note("started")

    def _start(self, backlog):
        """The tasks that are ready now all begin together, with Pi. Those that they free get Claude Code."""
        self._mosaic("work", backlog, "--budget", BUDGET, "--parallel", len(self.jobs), "--no-wait")
        until(lambda: len(self._mosaic("ls")) >= sum(not job.after for job in self.jobs.values()), pause=0.2)
        self._mosaic("work", "--harness", "claude", "--no-wait")

    def _spent_from_the_budget(self, report):
        assert self._model.requests["managing"] == 0 and report["work"]["state"] == "ended"
        return report["work"]["spent"]["usd"]

    def sleep_through_it(self, seconds):
        """The supervisor is killed while the coder of T-05 is mending it, whatever the others are doing then."""
        self._wait_for(lambda _: self._model.stall.reached.is_set(), seconds)
        kill(self._mosaic.supervisor())
        self._note("supervisor killed")
        self._mosaic("ls")  # This starts the next supervisor, as a unit would.
        expected = {task: LEFT_FOR_A_PERSON.get(task, "done") for task in self._all_jobs}
        self._wait_for((expected | dict.fromkeys(self.OTHER_ROWS, "asking")).__eq__, seconds)
        # A reviewer may still be saying its last words, which cost something too.
        until(
            lambda: not {thread["state"] for thread in self._mosaic("ls")} & {"busy", "starting", "queued"}, pause=0.2
        )
        self._note("night over")

    def check_the_morning(self):
        report = self._mosaic("report")
        rows = {row["task"]: row for row in report["tasks"]}
        assert sorted(need["command"].split()[1:3] for need in report["needs"]) == [
            ["answer", self.ASKER],
            ["approve", "t-06"],
            *([["approve", "t-21"]] if self._is_whole else []),
        ]
        assert report["needs"] == self._mosaic("needs")
        assert (self._repo / "check.sh").read_text() == APP["check.sh"]
        self.check_the_branch(report)
        assert (rows["T-03"]["verdict"], rows["T-05"]["reading"]) == ("changes-behaviour", "backed")
        if self._is_whole:
            self.check_the_blame(report, rows)

        # One of each pair came back, and so did the change that was said to pass. The kill cost no try.
        for pair in (("T-01", "T-02"), ("T-03", "T-04")):
            assert sorted(rows[task]["attempts"] for task in pair) == [1, 2], pair
        assert rows["T-05"]["attempts"] == 2
        assert self._model.refused and report["waited"]["provider"]["seconds"] > 0

        costs = [row["cost"] for row in (*report["tasks"], *report["other"])]
        assert all(cost["known"] and cost["usd"] > 0 for cost in costs)
        assert sum(cost["usd"] for cost in costs) == pytest.approx(report["spent"]["usd"])
        assert report["spent"]["usd"] == pytest.approx(self._spent_from_the_budget(report))
        assert report["spent"]["usd"] < BUDGET

        text = self._mosaic.run("report").stdout
        assert len(text.splitlines()) < 40 and max(map(len, text.splitlines())) <= 80

        assert "t-01" in self._mosaic("rm", "--merged")["removed"]
        assert self._mosaic("report")["tasks"] == report["tasks"]
        return text

    def check_the_blame(self, report, rows):
        """The flaky test and the red branch have cost no try, the deleted test waits, and the bare fix is marked."""
        assert [flake["test"] for flake in report["flakes"]] == ["tests/weather.sh::weather"]
        assert (rows["T-20"]["attempts"], rows["mend-1"]["verdict"]) == (1, "tested")
        (deleted,) = (need["text"] for need in report["needs"] if need["thread"] == "t-21")
        assert "tests/changes.sh::changes" in deleted and "The task asks for it." in deleted
        assert (rows["T-21"]["attempts"], (self._repo / "tests/changes.sh").exists()) == (2, True)
        assert (rows["T-22"]["reading"], rows["T-22"]["verdict"]) == ("first", "untested")

    def check_the_branch(self, report):
        """Runs the check on each commit that Mosaic has put the branch on, and holds the report against git."""
        tips = [tip for tip in git(self._repo, "reflog", "--format=%H", "main").split() if tip != self._red_commit]
        for tip in tips:
            with tempfile.TemporaryDirectory() as folder:
                tree = subprocess.run(["git", "-C", self._repo, "archive", tip], capture_output=True, check=True)
                subprocess.run(["tar", "-x"], input=tree.stdout, cwd=folder, check=True)
                assert subprocess.run(CHECK, shell=True, cwd=folder).returncode == 0, tip
        done = [row for row in report["tasks"] if row["status"] == "done"]
        landed = {each["task"]: each["commit"] for each in report["timeline"]["landed"]}
        batches = {frozenset([row["threads"][0], *row["checkedWith"]]) for row in done}
        assert len(tips) == len(batches) + 1 and len(landed) == len(done)
        assert tips[-2::-1] == [commit for commit in landed.values() if commit in tips]
        assert all(row["check"] == "passed" and len(row["commits"]) == 1 for row in done)

        log = git(self._repo, "log", "--reverse", "--format=%H %s").splitlines()[1:]
        log = [line for line in log if line.split()[0] != self._red_commit]
        in_git = {re.search(TASK, line)[0]: line.split()[0] for line in log}
        reported = {row["task"]: commit["id"] for row in report["tasks"] for commit in row["commits"]}
        assert len(log) == len(in_git) and reported.keys() == in_git.keys()
        assert all(in_git[task].startswith(commit) for task, commit in reported.items())
        order = list(in_git)
        assert all(order.index(first) < order.index(task) for task in order for first in self._all_jobs[task].after)
        assert git(self._repo, "status", "--porcelain") == ""

    def settle_the_rest(self, seconds):
        self._mosaic("answer", self.ASKER, "Use EUR.")
        self._mosaic("approve", "t-06")
        self._mosaic("approve", "t-21")
        expected = dict.fromkeys(self._all_jobs, "done") | dict.fromkeys(self.OTHER_ROWS, "idle")
        self._wait_for(expected.__eq__, seconds)
        self._note("answered, approved and landed")
        report = self._mosaic("report")
        assert report["needs"] == []
        self.check_the_branch(report)

    def _wait_for(self, condition, seconds):
        """The condition is given the status of each row of the report."""
        with self._mosaic.client() as client:
            client.configure(project="app")

            def statuses():
                report = client.report()
                return {row["task"] or row["title"]: row["status"] for row in (*report["tasks"], *report["other"])}

            try:
                until(lambda: condition(statuses()), seconds, pause=0.2)
            except AssertionError:
                raise AssertionError(self._mosaic.run("report", "--markdown").stdout) from None

    def _note(self, what):
        self.timings[what] = time.monotonic() - self._began

    def requests(self):
        return ", ".join(f"{self._model.requests[kind]} for {kind}" for kind in ("coding", "reviewing", "managing"))


class NightWithPM(Night):
    ASKER = "pm"
    OTHER_ROWS = ("pm (pm)",)

    def _start(self, backlog):
        self._mosaic.configure(resumeInterrupted=True)
        self._mosaic("task", "add", "--from", backlog)
        role = ("--role", "pm", "--harness", "claude", "--budget", BUDGET)
        self._mosaic("start", "pm", *role, "--no-wait", "-m", "Work through the open tasks")

    def _spent_from_the_budget(self, report):
        (budget,) = report["budgets"]
        return budget["spent"]
