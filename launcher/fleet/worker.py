"""`mosaic fleet worker`: takes jobs from Temporal to this machine's supervisor."""

import asyncio
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from temporalio import activity
from temporalio.exceptions import ApplicationError
from temporalio.worker import PollerBehaviorSimpleMaximum, Worker

from launcher.client import Client, Code, Refusal
from launcher.contract.refusal import StorageFailed, Unavailable
from launcher.fleet import host
from launcher.fleet.client import connect
from launcher.fleet.workflows import SHARED_QUEUE, Job, QuestionWorkflow, ThreadWorkflow, queue_of

MAX_JOBS = 256
"""The most jobs that a worker runs at once. Each message that is waited for counts as one."""

T = TypeVar("T")


class Activities:
    def __init__(self, name: str) -> None:
        self._name = name
        self._threads = ThreadPoolExecutor(MAX_JOBS + 8)

    @activity.defn
    async def volunteer(self) -> str:
        """Returns this host's name if it has room. The first three tries accept only a host with a free slot."""
        by_sleep = activity.info().attempt > 3
        if not await self._with_client(lambda client: host.has_room(client, by_sleep=by_sleep)):
            raise ApplicationError(f"{self._name} has no room", type=Code.LIMIT_REACHED)
        return self._name

    @activity.defn
    async def perform(self, job: Job) -> Any:
        try:
            return await self._with_client(lambda client: host.perform(client, job))
        except Refusal as refusal:
            temporary = isinstance(refusal, (Unavailable, StorageFailed))
            raise ApplicationError(str(refusal), type=refusal.code, non_retryable=not temporary) from None
        except (KeyError, TypeError) as error:  # Retrying it would hold up the thread's queue for good.
            raise ApplicationError(
                f"A malformed job: {error!r}", type=Code.INVALID_REQUEST, non_retryable=True
            ) from None

    async def _with_client(self, action: Callable[[Client], T]) -> T:
        """Runs a blocking call to the supervisor in a thread, and sends Temporal heartbeats until it returns."""
        loop = asyncio.get_running_loop()
        client = await loop.run_in_executor(self._threads, Client)
        done = loop.run_in_executor(self._threads, action, client)
        done.add_done_callback(lambda _: client.close())
        done.add_done_callback(asyncio.Future.exception)  # An abandoned call fails. Do not let asyncio log that.
        try:
            while not (await asyncio.wait([done], timeout=2))[0]:
                activity.heartbeat()
        finally:
            client.abandon()
        return done.result()


async def work(address: str | None, name: str, ready: Callable[[], None]) -> None:
    """Runs the worker until SIGTERM or Ctrl-C. This host's threads keep running after it ends."""
    temporal, activities, ending = await connect(address, sdk_log=True), Activities(name), asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, ending.set)
    # Each poll that a dead worker left open takes one task, which then has to time out. So keep few polls open.
    one_poll = PollerBehaviorSimpleMaximum(1)
    shared = Worker(
        temporal,
        task_queue=SHARED_QUEUE,
        workflows=[ThreadWorkflow, QuestionWorkflow],
        activities=[activities.volunteer],
        max_cached_workflows=0,  # A cached workflow is tied to its worker, and would stall if that worker died.
        activity_task_poller_behavior=one_poll,
    )
    own = Worker(
        temporal,
        task_queue=queue_of(name),
        activities=[activities.perform],
        max_concurrent_activities=MAX_JOBS,
        activity_task_poller_behavior=one_poll,
    )
    async with shared, own:
        ready()
        await ending.wait()
