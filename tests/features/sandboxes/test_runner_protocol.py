"""The supervisor's link to a real runner: the checks on reports, both handshakes, and crashes."""

import json
import resource
import socket
from contextlib import asynccontextmanager, closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
import trio

from adapters import registry
from adapters.protocol import sandbox_paths
from adapters.protocol.orders import Configure, HarnessSpec, Interrupt, Open, Turn
from adapters.protocol.reports import Finished, HarnessEnded, HarnessReady, Text, TurnEnded, TurnStarted
from adapters.protocol.wire import PROTOCOL_VERSION, notification
from fixtures import pinned
from launcher.contract.refusal import Refusal
from launcher.engine.runs.link import Link, RunnerCrashed, SandboxSpec, start_runner
from launcher.engine.runs.plan.environment import plain_environment
from launcher.engine.runs.plan.mounts import as_installed, runner_mounts
from launcher.engine.runs.runner_copy import make_runner_copy
from launcher.engine.runs.sandbox_command import Tail, run_command
from launcher.gateway.egress.ports import carry, on_host
from launcher.gateway.server import accept_forever
from launcher.rpc.channel import Channel
from launcher.rpc.wire import Request
from sandbox.bwrap import find_bwrap
from sandbox.limits import Enforcer, Limits
from sandbox.plan import Bind, Protected, Tmpfs, build_plan
from sandbox.system import system_mounts


@pytest.fixture
def spec(tmp_path):
    mounts = [*system_mounts(Path(sandbox_paths.HOME), 1 << 20), *runner_mounts(make_runner_copy(tmp_path / "runners"))]
    configure = Configure("/tmp", plain_environment(), [sandbox_paths.GATEWAY_PORT], [], 1024)
    guard = partial(Enforcer("mosaic-test").guard, Limits(1 << 30, 100, cgroups=False))
    return SandboxSpec(find_bwrap(), build_plan(mounts, Protected((), ())), configure, guard)


async def ignore(_):
    pass


def test_an_order_and_the_spec_inside_it_travel_with_named_fields():
    fields = {name: name for name in HarnessSpec._fields}
    sent = json.loads(json.dumps(notification(Open(7, HarnessSpec(**fields), {"rows": 24}))))
    assert (sent["method"], sent["params"]) == ("Open", {"command": 7, "spec": fields, "terminal": {"rows": 24}})


async def test_a_report_with_a_missing_or_mistyped_field_is_dropped():
    heard = []

    async def hear(report):
        heard.append(report)

    ours, theirs = socket.socketpair()
    with theirs:
        for method, params in [
            ("Finished", {"text": "in any order", "truncated": False, "ok": True}),
            ("Finished", {"ok": "yes", "text": "", "truncated": False}),
            ("Finished", {"ok": True, "truncated": False}),
            ("Finished", [True, "by position", False]),
            ("Text", {"text": 5}),
            ("Compacted", {"entry": []}),
            ("NoSuchReport", {}),
            ("Text", {"text": "last"}),
        ]:
            theirs.sendall(json.dumps({"jsonrpc": "2.0", "method": method, "params": params}).encode() + b"\n")
    with closing(Channel(trio.socket.from_stdlib_socket(ours))) as channel:
        await Link(channel, None, None).listen(hear)
    assert [(type(report), report) for report in heard] == [
        (Finished, Finished(True, "in any order")),
        (Text, ("last",)),
    ]


async def test_another_protocol_version_is_refused_with_both_numbers_and_the_next_step(spec):
    # The runner would crash on this folder, so the refusal also shows that it obeyed none of the order.
    newer = spec.configure._replace(protocol=PROTOCOL_VERSION + 1, cwd="/nowhere")
    with pytest.raises(Refusal) as refused:
        async with start_runner(replace(spec, configure=newer)):
            pass
    assert refused.value.code == "sandbox-failed"
    assert f"supervisor speaks version {PROTOCOL_VERSION + 1} " in refused.value.message
    assert f"runner speaks version {PROTOCOL_VERSION}." in refused.value.message
    assert "mosaic shutdown" in refused.value.message


async def crash_at_start(spec, **changes):
    with pytest.raises(RunnerCrashed) as crashed:
        async with start_runner(replace(spec, configure=spec.configure._replace(**changes))):
            pass
    return crashed.value


async def test_a_crash_before_the_runner_is_ready_is_refused_with_its_traceback(spec):
    crashed = await crash_at_start(spec, cwd="/nowhere")
    assert "FileNotFoundError: [Errno 2] No such file or directory: '/nowhere'" in crashed.message
    assert crashed.traceback.startswith("Traceback (most recent call last):")
    assert "os.chdir(order.cwd)" in crashed.traceback


async def test_a_huge_error_message_does_not_push_the_frames_out_of_the_traceback(spec):
    crashed = await crash_at_start(spec, cwd="/" + "x" * 100_000)
    assert "os.chdir(order.cwd)" in crashed.traceback
    assert len(crashed.traceback) < 20_000
    assert "File name too long" in crashed.message
    assert len(crashed.message) < 1000


async def test_a_ready_runner_that_crashes_exits_and_leaves_its_traceback(spec):
    async with start_runner(spec) as link:
        # poll() fails when it is given more descriptors than the process may open. The order wakes the runner.
        resource.prlimit(link.sandbox.pid, resource.RLIMIT_NOFILE, (0, 0))
        await link.order(Interrupt())
        await link.listen(ignore)
    assert link.sandbox.status == 1
    assert link.sandbox.complaint.startswith("Traceback (most recent call last):")
    assert "adapters/runner/loop.py" in link.sandbox.complaint
    assert link.sandbox.complaint.endswith("OSError: [Errno 22] Invalid argument")


async def test_a_command_cannot_write_where_the_traceback_goes(spec):
    said = Tail()
    async with start_runner(spec) as link, trio.open_nursery() as nursery:
        nursery.start_soon(link.listen, ignore)
        await run_command(link, ["sh", "-c", "echo own >&2; echo forged > /proc/1/fd/2"], Tail(), said)
        nursery.cancel_scope.cancel()
    assert str(said).startswith("own\n")
    assert "Permission denied" in str(said)
    assert (link.sandbox.status, link.sandbox.complaint) == (0, "")


@asynccontextmanager
async def running_harness(spec, name, model, store):
    """Start a pinned harness, with its gateway port leading to the scripted model. Yields the link and its reports."""
    try:
        command = pinned.command(name)
    except pinned.NotInstalled as reason:
        pytest.skip(str(reason))
    adapter = name.partition("-")[0]
    assert registry.load(adapter).has_handshake
    (transcripts := store / registry.load(adapter).transcripts.folder).mkdir(parents=True)
    modules = next(folder for folder in Path(command[-1]).parents if folder.name == "node_modules")
    command = [str(Path(word).resolve()) for word in command]
    mounts = [
        *spec.plan.mounts,
        *as_installed([modules, Path(command[0]).parents[1]]),
        Tmpfs(Path(sandbox_paths.HOME), 64 << 20),
        Bind(transcripts, Path(sandbox_paths.STORE, transcripts.name), writable=True),
    ]
    send, reports = trio.open_memory_channel(1000)
    state = {"launch": {"state": "allowed", "event": None}, "tasks": {"total": 0, "cap": 1, "open": []}}

    async def hear(message):
        if isinstance(message, Request):
            await link.channel.send({"id": message.id, "result": state})
        else:
            await send.send(message)

    spec = replace(spec, plan=build_plan(mounts, Protected((), ())))
    async with start_runner(spec) as link, trio.open_nursery() as nursery:
        nursery.start_soon(link.listen, hear)
        to_model = partial(carry, on_host, model.server_address[1])
        nursery.start_soon(accept_forever, link.listeners[sandbox_paths.GATEWAY_PORT], to_model)
        await link.order(
            HarnessSpec(
                adapter=adapter,
                command=command,
                prompt="Be brief.",
                transcript="3f0c1c0e-5d0b-4c56-9d0a-6a1f4a7c2b11",
                provider="anthropic",
                model="claude-opus-5-6",
                api="anthropic-messages",
                model_limits={},
                settings={},
                tools=[],
                has_skills=False,
                mcp_servers={},
                server_tools=[],
            )
        )
        yield link, reports
        nursery.cancel_scope.cancel()


async def test_the_harnesss_handshake_calls_no_model_and_writes_no_transcript(spec, model, tmp_path):
    async with running_harness(spec, "pi-1.10.0", model, tmp_path / "store") as (link, reports):
        assert isinstance(await reports.receive(), HarnessReady)
        link.channel.hang_up()
        assert isinstance(await reports.receive(), HarnessEnded)  # In particular, no turn began.
    assert model.requests == []
    assert [path for path in (tmp_path / "store").rglob("*") if path.is_file()] == []


@pytest.mark.parametrize(("name", "early"), [("pi-1.10.0", False), ("pi-1.10.0", True), ("claude", True)])
async def test_a_prompt_works_before_and_after_the_harness_is_ready(spec, name, early, model, tmp_path):
    async with running_harness(spec, name, model, tmp_path / "store") as (link, reports):
        heard = [] if early else [await reports.receive()]
        await link.order(Turn(1, "human", "now", "REQUEST", "hello"))
        while not heard or not isinstance(heard[-1], Finished | HarnessEnded):
            heard.append(await reports.receive())
    assert heard[-1] == Finished(True, "ok")
    kinds = [type(report) for report in heard]
    assert (kinds[0], kinds.count(HarnessReady)) == (HarnessReady, 1)
    assert not {TurnStarted, TurnEnded} & set(kinds)
    assert len(model.requests) == 1
    assert any(b"hello" in path.read_bytes() for path in (tmp_path / "store").rglob("*.jsonl"))
