"""The fleet's client, which the `fleet` commands and the fleet's MCP server share."""

import asyncio
import json
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from typing import Any

from temporalio.client import Client, WorkflowFailureError, WorkflowHandle, WorkflowUpdateFailedError
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.envconfig import ClientConfig
from temporalio.exceptions import ApplicationError, WorkflowAlreadyStartedError
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RPCError, RPCStatusCode

from launcher.contract.refusal import AlreadyExists, Code, InvalidRequest, NotFound, Refusal, TooLarge, Unavailable
from launcher.fleet.host import check_start
from launcher.fleet.retries import first_answer, is_temporary
from launcher.fleet.workflows import SHARED_QUEUE, Job, Placement, QuestionWorkflow, ThreadWorkflow

MAX_MESSAGE_BYTES = 500_000
"""The largest message, measured as JSON. A few of them must fit into one payload while they wait for a host."""
ANSWER_SECONDS = 5
"""A host that takes no question in this time counts as down."""
GIVE_UP_SECONDS = 20
"""A command fails with `unavailable` when no worker answers a query or an update in this time."""

_PREFIX = "mosaic-thread-"
_TASK_TIMEOUT = timedelta(seconds=5)
"""Temporal hands a workflow task to another worker after this time. It must cover the replay of a whole history."""
_HINT = "Is Temporal up, and a `mosaic fleet worker`?"

Json = dict[str, Any]


async def connect(address: str | None, *, sdk_log: bool = False) -> Client:
    """Connects to Temporal. TLS, the namespace and the API key come from its `TEMPORAL_*` variables and config file.

    The SDK logs its retries to stdout, where they would corrupt a command's output. So its log is off by default.
    """
    runtime = None if sdk_log else Runtime(telemetry=TelemetryConfig(logging=None))
    settings = ClientConfig.load_client_connect_config()
    settings["target_host"] = address or settings.get("target_host") or "localhost:7233"
    try:
        return await Client.connect(**settings, runtime=runtime)
    except RuntimeError as error:
        raise Unavailable(f"Cannot reach Temporal at {settings['target_host']}: {error}") from None


def check_message(text: str) -> None:
    if len(json.dumps(text)) > MAX_MESSAGE_BYTES:
        raise TooLarge("A fleet message holds 500 kB as JSON. Commit longer text to the repository.")


class Fleet:
    def __init__(self, temporal: Client, note: Callable[[str], None] = lambda _: None) -> None:
        self._temporal = temporal
        self._note = note

    async def start(self, thread: str, options: Json, events_per_run: int = 2000) -> Json:
        options = {name: value for name, value in options.items() if value is not None}
        check_start(options)
        key = f"fleet-{uuid.uuid4().hex}"
        first = Placement(key, [Job("start", thread, key, 0, options)], events_per_run=events_per_run)
        with suppress(NotFound, InvalidRequest):  # `--from THREAD` needs that thread's commits, so start on its host.
            first.host = (await self._placement(options["from"])).host if "from" in options else None
        with _as_refusals(thread):
            await self._temporal.start_workflow(
                ThreadWorkflow.run, first, id=_PREFIX + thread, task_queue=SHARED_QUEUE, task_timeout=_TASK_TIMEOUT
            )
        await self._wait_until_done(thread, 0)
        return await self.thread(thread)

    async def send(self, thread: str, text: str) -> Json:
        check_message(text)
        number, host = await self._enqueue(Job("send", thread, options={"text": text}))
        return {"message": f"{thread}:{number}", "host": host}

    async def wait(self, message: str) -> Json:
        thread, _, number = message.rpartition(":")
        if not (thread and number.isdecimal() and 0 < int(number) <= (await self._placement(thread)).issued):
            raise NotFound(f"There is no fleet message {message[:80]!r}. One looks like fix:3.")
        placement = await self._wait_until_done(thread, int(number))
        result = await self._ask(placement, Job("wait", thread, number=int(number)), seconds=None)
        return {**result, "message": message, "host": placement.host}

    async def stop(self, thread: str) -> Json:
        number, _ = await self._enqueue(Job("stop", thread))
        await self._wait_until_done(thread, number)
        return await self.thread(thread)

    async def remove(self, thread: str, force: bool) -> Json:
        number, _ = await self._enqueue(Job("remove", thread, options={"force": force}))
        placement = await self._wait_until_done(thread, number)
        return {"removed": [thread], "host": placement.host}

    async def thread(self, thread: str) -> Json:
        return await self._ask_about_thread(Job("get", thread))

    async def diff(self, thread: str, stat: bool = False) -> Json:
        return await self._ask_about_thread(Job("diff", thread, options={"stat": stat}))

    async def push(self, thread: str, false_alarm: str | None = None) -> Json:
        options = {"falseAlarm": false_alarm} if false_alarm else {}
        return await self._ask_about_thread(Job("push", thread, options=options))

    async def sessions(self, thread: str) -> list[Json]:
        placement = await self._placement(thread)
        return [{**each, "host": placement.host} for each in await self._ask(placement, Job("sessions", thread))]

    async def threads(self) -> list[Json]:
        """Lists all threads. One that has no host yet, or whose host is down, has only name, state, why and host."""
        with _as_refusals(""):
            running = self._temporal.list_workflows("WorkflowType = 'MosaicThread' AND ExecutionStatus = 'Running'")
            memos = {each.id.removeprefix(_PREFIX): await each.memo() async for each in running}
        hosts = sorted({memo["host"] for memo in memos.values() if memo})
        questions = (self._ask(Placement("", [], host), Job("list")) for host in hosts)
        answers = dict(zip(hosts, await asyncio.gather(*questions, return_exceptions=True), strict=True))
        views = {view["key"]: view for answer in answers.values() if isinstance(answer, list) for view in answer}
        found = []
        for name, memo in sorted(memos.items()):
            host = memo.get("host")
            state, why = (
                "queued",
                "it is starting, or was removed on its host" if host else "it waits for a host with room",
            )
            if isinstance(failure := answers.get(host), BaseException):
                state, why = "host-down", str(failure)
            found.append({**views.get(memo.get("key"), {"name": name, "state": state, "why": why}), "host": host})
        return found

    def _handle(self, thread: str) -> WorkflowHandle[ThreadWorkflow, None]:
        return self._temporal.get_workflow_handle_for(ThreadWorkflow.run, _PREFIX + thread)

    async def _enqueue(self, job: Job) -> tuple[int, str | None]:
        """Adds a job to the thread's queue. Returns the job's number, and the thread's host if it has one yet."""
        # Ask first, so that a fleet without workers refuses the job before Temporal has it.
        placement = await self._placement(job.thread)
        # Every try carries the same id, which is how the job is enqueued only once.
        update = partial(self._handle(job.thread).execute_update, ThreadWorkflow.enqueue, job, id=uuid.uuid4().hex)
        with _as_refusals(job.thread):
            try:
                return await first_answer(update, GIVE_UP_SECONDS), placement.host
            except TimeoutError:
                raise Unavailable(
                    f"No worker confirmed the {job.verb}, which may still happen later. {_HINT}"
                ) from None

    async def _placement(self, thread: str) -> Placement:
        """Asks the thread's workflow for its host, and for how far its jobs have got."""
        with _as_refusals(thread):
            return await first_answer(lambda: self._handle(thread).query(ThreadWorkflow.placement), GIVE_UP_SECONDS)

    async def _wait_until_done(self, thread: str, number: int) -> Placement:
        """Waits until the host has done job `number`, however long that takes. Raises if the job was refused."""
        polls = 0
        while (placement := await self._placement(thread)).done < number:
            if (polls := polls + 1) == 20:
                self._note(
                    f"Waiting for the host {placement.host}." if placement.host else "Waiting for a host with room."
                )
            await asyncio.sleep(min(2, 0.03 * polls))
        if refusal := placement.refusals.get(str(number)):
            raise Refusal.of(*refusal)
        return placement

    async def _ask_about_thread(self, job: Job) -> Json:
        """Asks a thread's host a question, and adds the host's name to the answer."""
        placement = await self._placement(job.thread)
        return {**await self._ask(placement, job), "host": placement.host}

    async def _ask(self, placement: Placement, job: Job, seconds: float | None = ANSWER_SECONDS) -> Any:
        """Runs a job on the host at once, in a workflow of its own and outside the thread's queue."""
        if placement.host is None:
            raise Unavailable(f"{job.thread} still waits for a host with room.")
        job.key = placement.key
        question = asyncio.create_task(
            self._temporal.execute_workflow(
                QuestionWorkflow.run,
                args=(placement.host, job, seconds),
                # All waits for one message share a workflow, so abandoned waits do not pile up.
                id=f"mosaic-question-{f'{job.key}-{job.number}' if job.verb == 'wait' else uuid.uuid4().hex}",
                id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
                task_queue=SHARED_QUEUE,
                execution_timeout=timedelta(seconds=4 * seconds) if job.verb == "list" and seconds else None,
                task_timeout=_TASK_TIMEOUT,
            )
        )
        try:
            # A question never times out if the last worker dies, because workers run its workflow. So check that
            # one is left. A `wait` is meant to outlast them all, and a `list` has an execution timeout.
            while job.verb not in ("wait", "list") and not (await asyncio.wait([question], timeout=ANSWER_SECONDS))[0]:
                await self._placement(job.thread)
            with _as_refusals(job.thread, placement.host):
                return await question
        finally:
            question.cancel()


@contextmanager
def _as_refusals(thread: str, host: str | None = None) -> Iterator[None]:
    """Turns Temporal's errors into refusals."""
    try:
        yield
    except WorkflowAlreadyStartedError:
        raise AlreadyExists(f"The fleet has a thread named {thread}. Choose another name.") from None
    except (WorkflowFailureError, WorkflowUpdateFailedError) as error:
        cause: BaseException | None = error
        while cause and not isinstance(cause, ApplicationError):
            cause = cause.__cause__
        if isinstance(cause, ApplicationError):
            raise Refusal.of(cause.type or Code.INTERNAL, cause.message) from None
        raise Unavailable(f"The host {host} does not answer. Its threads wait for its worker.") from None
    except TimeoutError:
        raise Unavailable(f"No worker answered in {GIVE_UP_SECONDS} s. {_HINT}") from None
    except RPCError as error:
        if error.status is RPCStatusCode.NOT_FOUND:
            raise NotFound(f"The fleet has no thread {thread[:80]!r}. `mosaic fleet ls` lists them.") from None
        hint = f" {_HINT}" if is_temporary(error) else ""
        raise Unavailable(f"Temporal said: {error.message}.{hint}") from None
