"""The two workflows. One sends a thread's jobs to its host in order, and the other asks a host one question."""

import json
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError

SHARED_QUEUE = "mosaic"

MAX_PAYLOAD_BYTES = 1_500_000
"""The largest payload, measured as JSON. Temporal's own limit is 2 MB."""
REFUSALS_KEPT = 200
REFUSAL_BYTES = 1500
"""The longest message of a refusal, measured as JSON. All that are kept must fit beside the pending jobs."""
UPDATES_KEPT = 200

_RETRY = RetryPolicy(initial_interval=timedelta(seconds=0.5), maximum_interval=timedelta(seconds=10))


def queue_of(host: str) -> str:
    return f"mosaic-host-{host}"


@dataclass
class Job:
    """One thing for a host to do. `launcher.fleet.host` has the verbs."""

    verb: str
    thread: str = ""
    key: str = ""
    """The thread's unique key. It tells the thread from others of the same name, and makes its jobs idempotent."""
    number: int = 0
    options: dict[str, Any] = field(default_factory=dict)


@dataclass
class Placement:
    """The state of a thread's workflow. The conversation is not part of it, and stays on the host."""

    key: str
    pending: list[Job]
    host: str | None = None
    issued: int = 0
    """The number of the latest job that was enqueued."""
    done: int = -1
    """The number of the latest job that the host has done. The job that starts the thread is number 0."""
    refusals: dict[str, list[str]] = field(default_factory=dict)
    """The code and the message of each recently refused job, by the job's number."""
    events_per_run: int = 2000
    updates: list[tuple[str, int]] = field(default_factory=list)
    """The id of each recent update, with the number of the job that it enqueued."""


async def _on_host(host: str, job: Job, seconds: float | None = None) -> Any:
    """Runs a job on a host. The host must take it within `seconds` seconds, or at any time if that is None."""
    # A dead worker of this host may take the first try, so a question gets a second one. A listing does not,
    # because `fleet ls` waits for every host.
    is_listing = job.verb == "list"
    return await workflow.execute_activity(
        "perform",
        job,
        task_queue=queue_of(host),
        schedule_to_start_timeout=timedelta(seconds=seconds) if seconds else None,
        start_to_close_timeout=timedelta(seconds=seconds) if seconds and is_listing else timedelta(days=7),
        heartbeat_timeout=timedelta(seconds=10),
        retry_policy=RetryPolicy(maximum_attempts=1 if is_listing else 2) if seconds else _RETRY,
    )


def _update_id() -> str:
    update = workflow.current_update_info()
    assert update is not None
    return update.id


def _shortened(message: str) -> str:
    message = message[:1000]
    while len(json.dumps(message)) > REFUSAL_BYTES:
        message = message[: len(message) // 2]
    return message


def _should_continue_as_new(after: Job) -> bool:
    """Temporal ends a workflow whose history reaches 50 MB, and suggests a fresh one long before that.

    An earlier release ignored the suggestion, so the replay of its histories has to ignore it too. The SDK keeps its
    first answer about a patch for the whole run. So each job has its own patch, which lets such a run continue as new
    after its next job.
    """
    return workflow.info().is_continue_as_new_suggested() and workflow.patched(f"heed-suggestion-{after.number}")


@workflow.defn(name="MosaicThread")
class ThreadWorkflow:
    @workflow.init
    def __init__(self, placement: Placement) -> None:
        self._state = placement

    @workflow.run
    async def run(self, placement: Placement) -> None:
        state = self._state
        state.host = state.host or await self._find_host()
        if state.host is None:
            self._close(removed_by=next(job for job in state.pending if job.verb == "remove"))
            return
        workflow.upsert_memo({"host": state.host, "key": state.key})
        while workflow.info().get_current_history_length() < state.events_per_run:
            await workflow.wait_condition(lambda: bool(state.pending))
            job, refused = state.pending[0], False
            try:
                await _on_host(state.host, job)
            except ActivityError as error:
                if not isinstance(cause := error.cause, ApplicationError):
                    raise
                refused = True
                kept = list(state.refusals.items())[-REFUSALS_KEPT:]
                state.refusals = {**dict(kept), str(job.number): [cause.type or "internal", _shortened(cause.message)]}
            state.done = state.pending.pop(0).number
            if job.verb == ("start" if refused else "remove"):
                self._close()
                return
            # This is checked only after a job, or a run that starts with a large backlog might never do one.
            if _should_continue_as_new(job):
                break
        await workflow.wait_condition(workflow.all_handlers_finished)
        # An earlier release may have recorded longer messages.
        state.refusals = {number: [code, _shortened(text)] for number, (code, text) in state.refusals.items()}
        workflow.continue_as_new(state)

    async def _find_host(self) -> str | None:
        """Returns the name of a host with room, or None if the thread is removed before one is found.

        Choosing a host changes nothing on it, so a retry cannot make a second thread.
        """
        choice = workflow.start_activity(
            "volunteer", result_type=str, start_to_close_timeout=timedelta(seconds=5), retry_policy=_RETRY
        )
        await workflow.wait_condition(lambda: choice.done() or any(job.verb == "remove" for job in self._state.pending))
        return str(choice.result()) if choice.done() else None

    def _close(self, removed_by: Job | None = None) -> None:
        """Refuses the jobs that are still pending, so that no command keeps waiting for them."""
        state = self._state
        for job in state.pending:
            if job is not removed_by:
                state.refusals[str(job.number)] = ["not-found", "The thread did not start, or was removed."]
        state.done = state.issued

    @workflow.update
    def enqueue(self, job: Job) -> int:
        """Queues a job and returns its number. By then the job is in Temporal's history, and will reach the host."""
        state = self._state
        # Temporal recognises a repeated update id only until the workflow continues as new.
        if number := dict(state.updates).get(_update_id()):
            return number
        state.issued += 1
        job.number, job.key = state.issued, state.key
        state.pending.append(job)
        state.updates = [*state.updates, (_update_id(), job.number)][-UPDATES_KEPT:]
        return job.number

    @enqueue.validator
    def check_free_space(self, job: Job) -> None:
        if _update_id() in dict(self._state.updates):
            return
        # What is pending must fit into the one payload that a continued workflow starts with.
        if sum(len(json.dumps(each.options)) + 200 for each in (*self._state.pending, job)) > MAX_PAYLOAD_BYTES:
            raise ApplicationError("1.5 MB of messages already wait for this thread's host.", type="limit-reached")

    @workflow.query
    def placement(self) -> Placement:
        state = self._state
        return Placement(state.key, [], state.host, state.issued, state.done, state.refusals)


@workflow.defn(name="MosaicQuestion")
class QuestionWorkflow:
    """Asks a host one question. It is a separate workflow so that answers do not lengthen the thread's history."""

    @workflow.run
    async def run(self, host: str, job: Job, seconds: float | None) -> Any:
        return await _on_host(host, job, seconds)
