import threading

import trio
import trio.testing

from launcher.system import worker_threads
from launcher.system.worker_threads import run_giving_way


async def test_the_thread_rests_while_the_loop_is_busy_and_goes_on_when_it_is_idle(monkeypatch):
    monkeypatch.setattr(worker_threads, "_REST_SECONDS", 60)
    is_busy, is_resting, order = threading.Event(), threading.Event(), []

    def work(give_way):
        is_busy.wait()
        is_resting.set()
        give_way()
        order.append("thread")

    async with trio.open_nursery() as nursery:
        nursery.start_soon(run_giving_way, work)
        await trio.testing.wait_all_tasks_blocked()
        is_busy.set()
        is_resting.wait()
        order.append("loop")
    assert order == ["loop", "thread"]


async def test_a_loop_that_is_never_idle_does_not_stop_the_thread():
    async def spin():
        while True:
            await trio.lowlevel.checkpoint()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(spin)
        with trio.fail_after(30):
            assert await run_giving_way(lambda give_way: len([give_way() for _ in range(10_000)])) == 10_000
        nursery.cancel_scope.cancel()
