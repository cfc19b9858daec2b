"""Jobs, on a mock clock."""

import pytest
import trio

from launcher.contract.refusal import CalledOff, GitFailed, Refusal
from launcher.engine.jobs import Job, Jobs

STOPPED = CalledOff("stopped")


class Desk:
    """Asks for jobs in the background, and keeps what became of each request."""

    def __init__(self, nursery):
        self.jobs, self.answers, self.log = Jobs(nursery), {}, []
        self._nursery = nursery

    async def ask(self, who, key="k", seconds=10, owner=None, thread=None, patience=1000):
        async def work():
            self.log.append(f"{who} began")
            try:
                await trio.sleep(seconds)
                return who
            finally:
                with trio.CancelScope(shield=True):
                    await trio.sleep(1)
                self.log.append(f"{who} ended")

        async def wait():
            with trio.move_on_after(patience):
                try:
                    job = Job(key, 60, GitFailed("too slow"), thread)
                    self.answers[who] = await self.jobs.run(job, work, owner)
                except Refusal as refusal:
                    self.answers[who] = refusal.message
            self.log.append(f"{who} left at {trio.current_time():g}")

        self._nursery.start_soon(wait)
        await trio.testing.wait_all_tasks_blocked()


@pytest.fixture
def desk(nursery):
    return Desk(nursery)


async def test_a_repeated_key_joins_the_job_under_way_and_only_that(desk, autojump_clock):
    for who, key in (("a", "k"), ("b", "k"), ("c", "other")):
        await desk.ask(who, key)
    await trio.sleep(20)
    await desk.ask("d")
    await trio.sleep(20)
    assert desk.answers == {"a": "a", "b": "a", "c": "c", "d": "d"}


async def test_a_job_ends_at_its_deadline(desk, autojump_clock):
    await desk.ask("a", seconds=1000)
    await trio.sleep(100)
    assert (desk.answers, desk.log[-1]) == ({"a": "too slow"}, "a left at 61")


async def test_a_job_ends_with_its_last_waiter_and_the_next_of_its_key_does_not_overlap_it(desk, autojump_clock):
    await desk.ask("a", patience=2)
    await trio.sleep(2.5)
    await desk.ask("b")
    await trio.sleep(100)
    assert [line for line in desk.log if "left" not in line] == ["a began", "a ended", "b began", "b ended"]
    assert ("a left at 3" in desk.log, desk.answers) == (True, {"b": "b"})


async def test_stopping_an_owner_cancels_its_jobs_unless_another_waits_for_them(desk, autojump_clock):
    await desk.ask("alone", "own", owner=1)
    await desk.ask("first", owner=1)
    await desk.ask("second", owner=2)
    desk.jobs.cancel_owned_by(1, STOPPED)
    await trio.sleep(2)
    assert (desk.answers, "alone ended" in desk.log) == ({"alone": "stopped", "first": "stopped"}, True)
    await trio.sleep(100)
    assert desk.answers["second"] == "first"


async def test_removing_a_thread_ends_the_jobs_on_it_and_closing_ends_all(desk, autojump_clock):
    await desk.ask("a", "a", thread=1)
    await desk.ask("b", "b", thread=2)
    await desk.jobs.end_those_on(1, STOPPED)
    assert ("a ended" in desk.log, "b ended" in desk.log) == (True, False)
    await desk.jobs.close(STOPPED)
    assert "b ended" in desk.log
    await desk.ask("c", "c")
    assert (desk.answers, "c began" in desk.log) == (dict.fromkeys("abc", "stopped"), False)
