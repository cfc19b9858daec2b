"""All threads' scheduler, and who may start or stop a thread."""

from functools import partial

import trio

from launcher.config.settings import Settings
from launcher.contract.refusal import Code, Refusal
from launcher.records.feed import Notice
from launcher.records.messages import Kind, Message, check_text
from launcher.records.threads import Standing, Thread
from launcher.runs.ending import Cause, Ending
from launcher.runs.sequence import Sequence
from launcher.scheduler.keeper import Keeper
from launcher.scheduler.slots import Slots

MAX_OWNED = 64
MAX_QUEUED = 100
"""For a thread, before an agent may send it no more."""


class Scheduler:
    def __init__(self, sequence: Sequence, settings: Settings, tasks: trio.Nursery) -> None:
        self._records = sequence.records
        self._room = Slots(lambda: settings.config.max_running)
        self._new = partial(Keeper, sequence, settings, self._room, tasks)
        self._scheduler: dict[int, Keeper] = {}
        self._closed = False

    def open(self) -> None:
        """From now on a message wakes its thread, and so do those that are waiting."""
        self._records.messages.on_queued = lambda thread_id: self._of(thread_id).poke()
        for thread in self._records.threads.all():
            self.of(thread).poke()

    def of(self, thread: Thread) -> Keeper:
        return self._of(thread.id)

    def forget(self, thread: Thread) -> None:
        self._scheduler.pop(thread.id, None)

    async def resume(
        self, thread: Thread, by: Thread | None = None, text: str | None = None, key: str | None = None
    ) -> int | None:
        """Start the thread's run if none is up, and then queue `text`. A refusal queues nothing."""
        if text is not None:
            check_text(text)
        keeper = self.of(thread)
        async with keeper.control:
            if earlier := self._records.messages.with_key(key):
                if earlier.recipient.id != thread.id:
                    raise Refusal(Code.EXISTS, f"That key was used for a message to {earlier.recipient.name}.")
                return earlier.id
            self._check_may_resume(keeper.thread, by)
            with keeper.held():
                await keeper.wake()
                self._check_may_resume(keeper.thread, by)  # Again: waking takes time.
                with self._records.transaction():
                    if not keeper.thread.active:
                        self._records.threads.set_standing(thread, Standing.ACTIVE)
                    if text is None:
                        return None
                    self._records.threads.set_cut_off(thread, None)
                    return self._records.messages.request(by, thread, text, key)

    async def continue_turn(self, thread: Thread, cut_off: Message) -> None:
        """The answer goes to whoever was waiting for the one that was cut off."""
        asked_by_owner = cut_off.kind is Kind.REQUEST and cut_off.sender.id and cut_off.sender.id == thread.owner_id
        text = (
            "The person asked Mosaic to tell you this. Your last turn was cut off when the machine or the supervisor "
            "went down. Your files are as you left them, and your processes are gone. Check what is already done, so "
            f"that you repeat nothing, and go on. That turn's message, {cut_off.id}, began:\n\n{cut_off.text[:4000]}"
        )
        keeper = self.of(thread)
        async with keeper.control:
            with keeper.held():
                await keeper.wake()
                with self._records.transaction():
                    self._records.threads.set_cut_off(thread, None)
                    sender = self._records.threads.get(thread.owner_id) if asked_by_owner and thread.owner_id else None
                    self._records.messages.request(sender, thread, text)

    async def stop(self, thread: Thread, by: Thread | None = None) -> None:
        """Returns once the workspace lock is free."""
        keeper = self.of(thread)
        async with keeper.control:
            with self._records.transaction():
                by_human = by is None or keeper.thread.standing is Standing.STOPPED_BY_HUMAN
                standing = Standing.STOPPED_BY_HUMAN if by_human else Standing.STOPPED_BY_OWNER
                self._records.threads.set_standing(thread, standing)
                self._records.messages.fail_queued_requests(thread, str(Ending(Cause.STOP)))
            self._records.feed.publish(Notice(thread.id, "stopped", {}))
            async with keeper.halted(Ending(Cause.STOP)):
                pass

    def check_may_launch(self, agent: Thread, *, adds_one: bool = True) -> None:
        if self._records.events.launch_switch(agent.project)["state"] == "revoked":
            raise Refusal(Code.LAUNCH_REVOKED, "Launches are revoked. Only a human can restore them.")
        if adds_one and sum(not owned.stopped for owned in self._records.threads.owned_by(agent)) >= MAX_OWNED:
            raise Refusal(Code.LIMIT_REACHED, f"{agent.name} owns {MAX_OWNED} threads that are not stopped. Stop one.")

    async def shut_down(self) -> None:
        """End every run. The threads stay active, so a message wakes them under the next supervisor."""

        async def halt(keeper: Keeper) -> None:
            async with keeper.halted(Ending(Cause.SHUTDOWN)):
                pass

        self._closed = True
        async with trio.open_nursery() as nursery:
            for keeper in self._scheduler.values():
                keeper.closed = True
                nursery.start_soon(halt, keeper)

    def _of(self, thread_id: int) -> Keeper:
        if thread_id not in self._scheduler:
            self._scheduler[thread_id] = self._new(thread_id)
            self._scheduler[thread_id].closed = self._closed
        return self._scheduler[thread_id]

    def _check_may_resume(self, thread: Thread, by: Thread | None) -> None:
        if by and self._records.messages.unread_count(thread.id) >= MAX_QUEUED:
            raise Refusal(Code.LIMIT_REACHED, f"{thread.name} has {MAX_QUEUED} messages waiting. Wait for its answers.")
        if by is None or thread.active:
            return
        if thread.standing is Standing.STOPPED_BY_HUMAN:
            raise Refusal(Code.FORBIDDEN, f"A human stopped {thread.name}, so only a human can start it again.")
        self.check_may_launch(by, adds_one=thread.stopped)
