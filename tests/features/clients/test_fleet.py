"""A real Temporal, two workers with an instance each, and a git daemon."""

import asyncio
import json
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import mcp
import pytest
from temporalio.client import WorkflowHistory
from temporalio.converter import DataConverter
from temporalio.worker import Replayer

from fixtures import pinned, releases
from launcher.contract.refusal import Refusal
from launcher.fleet import workflows
from launcher.fleet.client import Fleet, connect
from launcher.fleet.host import check_start, perform
from launcher.fleet.workflows import SHARED_QUEUE, Job, ThreadWorkflow, queue_of
from tests.support.instance import MOSAIC, Instance, free_port, git, until

GATE = "SH echo once >> ran; until [ -e go ]; do sleep 0.05; done; cat ran"


class Cluster:
    def __init__(self, user, repo, cleanup, server_options=()):
        self.server_options = server_options
        self.user, self.cleanup, self.port = user, cleanup, free_port()
        user.environment["TEMPORAL_ADDRESS"] = self.address = f"127.0.0.1:{self.port}"
        git(user.folder, "clone", "-q", "--bare", repo, "app.git")
        self.bare, git_port = user.folder / "app.git", free_port()
        self.url = f"git://127.0.0.1:{git_port}/app.git"
        daemon = Path(git(repo, "--exec-path"), "git-daemon")
        options = ["--listen=127.0.0.1", f"--port={git_port}", f"--base-path={user.folder}"]
        self.keep(subprocess.Popen([daemon, *options, "--export-all", "--enable=receive-pack"]))
        self.start_server()
        self.hosts, self.workers = {}, {}
        for name in "ab":
            (user.folder / name).mkdir()
            self.hosts[name] = Instance(user.folder / name, user.fork)
            self.hosts[name].configure(maxRunning=12)
            cleanup.callback(self.hosts[name].close)
            self.hosts[name].fork_supervisor()
        self.start_workers(*self.hosts)

    def keep(self, process):
        self.cleanup.enter_context(process)
        self.cleanup.callback(process.kill)
        return process

    def start_server(self):
        try:
            temporal = pinned.from_conda_forge("temporal")
        except pinned.NotInstalled as reason:
            pytest.skip(str(reason))
        serve = [temporal, "server", "start-dev", "--ip", "127.0.0.1", "--headless", "--log-level", "never"]
        serve += ["--port", str(self.port), "--db-filename", self.user.folder / "temporal.db", *self.server_options]
        ask = [temporal, "workflow", "count", "--command-timeout", "5s"]
        self.server = None

        def answers():
            # It picks its inner ports itself, and panics if another process gets to one first.
            if self.server is None or self.server.poll() is not None:
                self.server = self.keep(subprocess.Popen(serve, env=self.user.environment, stdout=subprocess.DEVNULL))
            return subprocess.run(ask, env=self.user.environment, capture_output=True).returncode == 0

        until(answers, seconds=90)

    def start_workers(self, *names):
        for name in names:
            worker = self.hosts[name].spawn("fleet", "worker", "--address", self.address, "--name", name, stderr=None)
            self.workers[name] = self.keep(worker)
        for name in names:
            assert "takes work" in self.workers[name].stdout.readline()

    def freeze_worker(self, name):
        """Stops a worker while its polls are open. Temporal still hands it tasks, and it never answers them."""
        worker = self.workers[name]

        def polled_types(queue):
            describe = [pinned.from_conda_forge("temporal"), "task-queue", "describe", "-t", queue, "-o", "json"]
            pollers = json.loads(subprocess.check_output(describe, env=self.user.environment))["pollers"] or ()
            return {each["taskQueueType"] for each in pollers if each["identity"].startswith(f"{worker.pid}@")}

        until(lambda: polled_types(SHARED_QUEUE) >= {"workflow", "activity"} and polled_types(queue_of(name)))
        worker.send_signal(signal.SIGSTOP)

    def __call__(self, command, *words, **options):
        return json.loads(self.user.run("fleet", command, "--json", *words, **options).stdout)

    def refuses(self, *words, **options):
        return self(*words, status=1, **options)["error"]["code"]


@pytest.fixture
def fleet(mosaic, repo):
    with ExitStack() as cleanup:
        yield Cluster(mosaic, repo, cleanup)


def test_twenty_threads_use_both_hosts_and_their_counts_are_the_hosts_own(fleet):
    async def start(client, number):
        await client.start(f"t{number}", {"repo": fleet.url})
        sent = await client.send(f"t{number}", "COMPACT\n" * (number % 3) + "SH echo hi")
        return await client.wait(sent["message"])

    async def start_in_pairs():
        client, results = Fleet(await connect(fleet.address)), []
        for number in range(0, 20, 2):
            results += await asyncio.gather(start(client, number), start(client, number + 1))
        return results

    results = asyncio.run(start_in_pairs())
    assert all(result["text"].endswith("hi\n") for result in results)
    assert {result["host"] for result in results} == {"a", "b"}
    listed = until(lambda: (threads := fleet("ls"))[19:] and threads)
    own = {(name, t["name"], t["compactions"]["count"]) for name, host in fleet.hosts.items() for t in host("ls")}
    assert {(t["host"], t["name"], t["compactions"]["count"]) for t in listed} == own
    assert fleet("sessions", "t2")[0]["compactions"]["count"] == 2
    assert not fleet.user.root.exists()


def test_a_killed_worker_and_a_killed_server_lose_and_repeat_nothing(fleet):
    thread = fleet("start", "t", "--repo", fleet.url)
    host, workspace = thread["host"], Path(thread["workspace"])
    with fleet.user.spawn("fleet", "send", "t", GATE) as send:
        until((workspace / "ran").exists)
        fleet.workers[host].kill()
        (workspace / "go").touch()
        while_down = fleet("send", "t", "SH echo later >> ran; cat ran", "--no-wait")["message"]
        assert [(each["state"], each["host"]) for each in fleet("ls")] == [("host-down", host)]
        fleet.start_workers(host)
        assert send.communicate()[0] == "once\n"
    assert fleet("wait", while_down)["text"] == "once\nlater\n"

    fleet.workers[host].kill()
    acknowledged = fleet("send", "t", "SH echo last >> ran; cat ran", "--no-wait")["message"]
    fleet.server.kill()
    fleet.server.wait()
    fleet.start_server()
    fleet.start_workers(host)
    assert fleet("wait", acknowledged)["text"] == "once\nlater\nlast\n"
    assert [len(instance("ls")) for instance in fleet.hosts.values()] == [name == host for name in "ab"]


def test_a_frozen_worker_fails_no_command_on_another_hosts_thread(fleet):
    thread = fleet("start", "t", "--repo", fleet.url)
    host, workspace = thread["host"], Path(thread["workspace"])
    other = "b" if host == "a" else "a"

    def freeze_a_new_worker():
        fleet.workers[other].kill()
        fleet.start_workers(other)
        fleet.freeze_worker(other)

    # Workers take tasks in turn, so the frozen one gets the second task. Each of these commands is a single query.
    fleet.freeze_worker(other)
    assert [fleet.refuses("wait", "t:9") for _ in range(3)] == ["not-found"] * 3

    freeze_a_new_worker()  # The second task of a `send` is its update.
    with fleet.user.spawn("fleet", "send", "t", GATE) as send:
        until((workspace / "ran").exists)
        freeze_a_new_worker()
        (workspace / "go").touch()
        assert send.communicate()[0] == "once\n"
    assert len(fleet.hosts[host]("log", "t")) == 2
    assert fleet("start", "u", "--repo", fleet.url)["host"] == host


def test_a_question_that_a_frozen_worker_took_is_answered_by_its_replacement(fleet):
    host = fleet("start", "t", "--repo", fleet.url, "-m", "SH echo new > new")["host"]
    fleet.freeze_worker(host)

    async def the_question_was_taken():
        temporal = await connect(fleet.address)
        async for question in temporal.list_workflows(
            "WorkflowType = 'MosaicQuestion' AND ExecutionStatus = 'Running'"
        ):
            pending = (await temporal.get_workflow_handle(question.id).describe()).raw_description.pending_activities
            if any(activity.HasField("last_started_time") for activity in pending):
                return True
        return False

    with fleet.user.spawn("fleet", "diff", "t") as diff:
        until(lambda: asyncio.run(the_question_was_taken()))
        fleet.start_workers(host)
        patch, errors = diff.communicate()
    assert "+new" in patch, errors


def test_with_every_worker_dead_a_command_prints_its_refusal_and_none_of_temporals_warnings(fleet):
    for worker in fleet.workers.values():
        worker.kill()
        worker.wait()
    # The queries pile up behind a workflow task that nobody takes, so Temporal refuses some and its SDK retries them.
    done = fleet.user.run("fleet", "start", "--json", "t", "--repo", fleet.url, status=1)
    error = json.loads(done.stdout)["error"]
    assert (error["code"], done.stderr) == ("unavailable", "")
    assert "No worker answered" in error["message"]


def test_commands_give_up_when_the_last_worker_dies_before_or_during_them(fleet, monkeypatch):
    fleet("start", "t", "--repo", fleet.url)

    async def use():
        client = Fleet(await connect(fleet.address))
        placement = await client._placement("t")
        for worker in fleet.workers.values():
            worker.kill()
            worker.wait()
        monkeypatch.setattr("launcher.fleet.client.GIVE_UP_SECONDS", 2)

        # This client's first query is answered, as if the workers had died just after it.
        def after_one_query():
            late, answers = Fleet(client._temporal), [placement]
            late._placement = lambda name: asyncio.sleep(0, answers.pop()) if answers else client._placement(name)
            return late

        commands = [client.start("u", {"repo": fleet.url}), client.wait("t:1"), client.stop("t")]
        commands += [after_one_query().send("t", "hello"), after_one_query().diff("t")]
        return await asyncio.wait_for(asyncio.gather(*commands, return_exceptions=True), 30)

    assert [refusal.code for refusal in asyncio.run(use())] == ["unavailable"] * 5


def test_an_update_that_is_sent_again_is_enqueued_once_even_after_the_workflow_continued_as_new(fleet):
    async def use():
        temporal = await connect(fleet.address)
        await (client := Fleet(temporal)).start("t", {"repo": fleet.url}, events_per_run=25)
        handle = temporal.get_workflow_handle("mosaic-thread-t")
        job = Job("send", "t", options={"text": "SH echo once >> ran"})
        first_run = (await handle.describe()).run_id
        number = await handle.execute_update(ThreadWorkflow.enqueue, job, id="repeated")
        while (await handle.describe()).run_id == first_run:
            await client.send("t", "hello")
        assert await handle.execute_update(ThreadWorkflow.enqueue, job, id="repeated") == number

    asyncio.run(use())
    assert fleet("send", "t", "SH cat ran")["text"] == "once\n"


def test_a_workflow_continues_as_new_when_temporal_suggests_it_even_with_a_full_backlog(mosaic, repo):
    async def use(fleet):
        temporal = await connect(fleet.address)
        client, handle = Fleet(temporal), temporal.get_workflow_handle("mosaic-thread-t")
        host = (await client.start("t", {"repo": fleet.url}))["host"]
        first_run = (await handle.describe()).run_id
        fleet.workers[host].terminate()
        fleet.workers[host].wait()
        # What waits behind the first message is over the threshold, so each new run is at once told to continue.
        sent = [await client.send("t", "SH echo first >> ran")]
        sent += [await client.send("t", f"SH echo {number} >> ran\n" + "x" * 499_000) for number in range(3)]
        with pytest.raises(Refusal, match="already wait"):
            await client.send("t", "x" * 10_000)
        fleet.start_workers(host)
        await client.wait(sent[-1]["message"])
        description = await handle.describe()
        assert description.run_id != first_run
        assert description.raw_info.history_size_bytes < 100_000

    with ExitStack() as cleanup:
        lowered = ["--dynamic-config-value", "limit.historySize.suggestContinueAsNew=100000"]
        fleet = Cluster(mosaic, repo, cleanup, lowered)
        asyncio.run(asyncio.wait_for(use(fleet), 60))
        assert fleet("send", "t", "SH cat ran")["text"].split() == ["first", "0", "1", "2"]


def test_a_workflow_of_the_release_replays_although_it_ignored_the_suggestion():
    recorded = Path(releases.__file__).with_name("f7e1f2c").joinpath("thread_workflow.json").read_text()
    history = WorkflowHistory.from_json("mosaic-thread-t", recorded)
    assert any(event.workflow_task_started_event_attributes.suggest_continue_as_new for event in history.events)
    asyncio.run(Replayer(workflows=[ThreadWorkflow]).replay_workflow(history))


def test_work_is_pushed_by_the_host_and_never_over_someone_elses(fleet, repo):
    fleet("start", "t", "--repo", fleet.url, "-m", "SH echo new > new; git add -A; git commit -qm New")
    assert "+new" in fleet("diff", "t")["diff"]
    assert fleet("stop", "t")["state"] == "stopped"
    assert fleet.refuses("rm", "t") == "unpulled-work"
    fleet("push", "t")
    fleet("send", "t", "SH git commit -q --amend -m Reworded")
    fleet("push", "t")
    assert git(fleet.bare, "log", "--format=%s", "main..mosaic/t") == "Reworded"
    git(fleet.bare, "branch", "-f", "mosaic/t", "main")
    assert fleet.refuses("push", "t") == "git-failed"
    git(fleet.bare, "branch", "-D", "mosaic/t")
    assert (
        fleet("start", "u", "--repo", fleet.url, "--from", "t", "-m", "SH cat new")["host"]
        == fleet("push", "t")["host"]
    )
    fleet("rm", "t", "--force")
    assert fleet("start", "t", "--repo", fleet.url)["state"] == "idle"


def test_refusals_a_long_history_and_a_persons_own_agent(fleet):
    assert fleet.refuses("start", "t", "--repo", fleet.bare) == "forbidden"
    assert fleet.refuses("start", "t", "--repo", fleet.url, "--harness", "nonesuch") == "harness-missing"
    assert fleet.refuses("start", "t", "--repo", fleet.url, "-m", "-", input="x" * 500_001) == "too-large"
    assert fleet.refuses("send", "nonesuch", "hello") == "not-found"

    async def use():
        temporal = await connect(fleet.address)
        await (client := Fleet(temporal)).start("t", {"repo": fleet.url}, events_per_run=25)
        first_run = (await temporal.get_workflow_handle("mosaic-thread-t").describe()).run_id
        sent = [await client.send("t", f"SH echo {number} >> ran; cat ran") for number in range(8)]
        assert (await client.wait(sent[-1]["message"]))["text"].split() == list("01234567")
        assert (await temporal.get_workflow_handle("mosaic-thread-t").describe()).run_id != first_run
        with pytest.raises(Refusal, match=r"1\.5 MB"):
            await client.wait((await client.send("t", "SH seq 400000"))["message"])

        server = mcp.StdioServerParameters(command=MOSAIC, args=["mcp", "--fleet"], env=fleet.user.environment)
        async with mcp.Client(server) as session:
            assert "launch" in [tool.name for tool in (await session.list_tools()).tools]
            launched = await session.call_tool("launch", {"name": "u", "repo": fleet.url, "message": "SH echo hi"})
            answer = await session.call_tool("wait", {"message": json.loads(launched.content[0].text)["message"]})
        assert json.loads(answer.content[0].text)["text"] == "hi\n"

    asyncio.run(use())
    assert fleet.refuses("start", "t", "--repo", fleet.url) == "exists"


def test_a_host_repeats_no_job_and_takes_none_beyond_its_limits(mosaic, repo):
    url = "https://git.invalid/app"
    (mosaic.home / ".gitconfig").write_text(f'[url "{repo}"]\ninsteadOf = {url}\n')
    mosaic("start", "private")
    with mosaic.client() as client:
        for _ in range(2):
            perform(client, Job("start", "t", "fleet-1", 0, {"repo": url}))
            perform(client, Job("send", "t", "fleet-1", 1, {"text": "hello"}))
            assert perform(client, Job("wait", "t", "fleet-1", 1))["ok"]
        assert (len(mosaic("log", "t")), [thread["name"] for thread in perform(client, Job("list"))]) == (2, ["t"])
        starts = [{"repo": url, name: "/"} for name in ("workspace", "store", "cwd", "allowHosts")]
        starts += [{"repo": url, "from": "private"}]
        starts += [{"repo": path} for path in (str(repo), f"file://{repo}", "ext::sh", "a@b::c", None)]
        jobs = [Job("start", "u", "fleet-2", 0, options) for options in starts]
        for job in [*jobs, Job("get", "private", "fleet-1"), Job("exec", "t", "fleet-1")]:
            with pytest.raises(Refusal) as refused:
                perform(client, job)
            assert refused.value.code in ("forbidden", "not-found")


def test_without_the_extra_nothing_is_imported_and_the_commands_say_how_to_get_it(mosaic):
    script = "import sys; sys.modules['temporalio'] = None\n"
    script += "from launcher.cli import main; main(['ls']); main(['fleet', 'ls'])"
    done = subprocess.run([sys.executable, "-c", script], env=mosaic.environment, capture_output=True, text=True)
    assert done.stderr.count("\n") == 1
    assert "'.[fleet]'" in done.stderr


def test_a_thread_that_finds_no_room_can_be_given_up_and_nobody_is_left_waiting(fleet):
    for host in fleet.hosts.values():
        host.configure(maxRunning=1)
        host("reload")
        host("start", "busy")
        host.occupy("busy")
    with fleet.user.spawn("fleet", "start", "t", "--repo", fleet.url) as start:
        assert until(lambda: fleet("ls"))[0]["state"] == "queued"
        message = fleet("send", "t", "hello", "--no-wait")["message"]
        assert fleet("rm", "t")["removed"] == ["t"]
        assert "was removed" in start.communicate()[1]
    assert fleet.refuses("wait", message) == "not-found"


def test_the_largest_state_of_a_workflow_fits_into_one_payload():
    key, options = "fleet-" + "f" * 32, {"text": "x" * 1000}
    count = workflows.MAX_PAYLOAD_BYTES // (len(json.dumps(options)) + 200)
    refusal = ["invalid-request", workflows._shortened("\N{GRINNING FACE}" * 5000)]
    state = workflows.Placement(
        key,
        [Job("send", "t" * 64, key, 10**6, options)] * count,
        refusals={str(number): refusal for number in range(workflows.REFUSALS_KEPT + 1)},
        updates=[("u" * 32, 10**6)] * workflows.UPDATES_KEPT,
    )
    assert DataConverter.default.payload_converter.to_payload(state).ByteSize() < 2_000_000


@pytest.mark.parametrize(
    "url",
    ["https://me:hush@example.org/r", "https://hush@example.org/r", "ssh://me:hush@a.org/r", "http://a.org/r?t=hush"],
)
def test_a_url_with_credentials_is_refused_without_being_repeated(url):
    with pytest.raises(Refusal, match="credential helper") as refused:
        check_start({"repo": url})
    assert "hush" not in str(refused.value)


@pytest.mark.parametrize("url", ["ssh://git@example.org:2222/r", "git@example.org:r", "https://example.org/@me/r"])
def test_a_user_for_ssh_is_no_credential(url):
    assert check_start({"repo": url}) is None
