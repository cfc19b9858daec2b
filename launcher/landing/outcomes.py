"""How a try at landing ends, and who is told. Each outcome is one transaction, with the message that tells of it."""

from collections.abc import Sequence

from adapters.request import now
from launcher.config.loading import LiveSettings
from launcher.contract.outcomes import Outcome
from launcher.contract.refusal import Code, Refusal
from launcher.records import Records
from launcher.records.landings import Landing, Stage
from launcher.records.threads import Standing
from launcher.scheduler.scheduler import Scheduler
from launcher.workspaces.furnishing import some_of

_FOR_ONE_COMMIT = ("approved_by", "rejection", "checked", "alarm")


def quoted(text: str) -> str:
    """Each line of a log or of an agent's words is marked, so that none can pass for Mosaic's own."""
    return "\n".join(f"> {line}" for line in text.splitlines())


def is_held(records: Records, landing: Landing) -> bool:
    return why_held(records, landing) is not None


def why_held(records: Records, landing: Landing) -> str | None:
    """What an agent has queued stays where it is while launches are revoked, or its task is held."""
    if landing.asker_id and records.events.launch_switch(landing.project)["state"] == "revoked":
        return "launches are revoked, and an agent queued it"
    if landing.asker_id and records.tasks.is_held(landing.project, landing.task):
        return f"{landing.task} was reverted and is held, and an agent queued it"
    return None


def is_passing(refusal: Refusal) -> bool:
    """A shutdown and a full disk are no change's fault. They are waited out, however long they last."""
    return refusal.code in (Code.UNAVAILABLE, Code.STORAGE_FAILED, Code.CANCELLED)


def queue_at(records: Records, landing: Landing, tip: str, **columns: object) -> Landing:
    """Put it back into the queue. A verdict and a check are for one commit, so another tip voids them."""
    voided = {} if tip == landing.tip else {"tip": tip, **dict.fromkeys(_FOR_ONE_COMMIT)}
    return records.landings.move(landing, Stage.QUEUED, message=None, merged=None, **(voided | columns))


class Outcomes:
    def __init__(self, settings: LiveSettings, records: Records, scheduler: Scheduler) -> None:
        self._settings = settings
        self._records = records
        self._scheduler = scheduler

    def landed(self, batch: Sequence[Landing]) -> None:
        records, tip = self._records, (batch[-1].merged or "")[:10]
        with records.transaction():
            for landing in batch:
                if landing.reverts:
                    self.taken_back([records.landings.get(number) for number in landing.reverts])
                    records.landings.move(landing, Stage.LANDED)
                    continue
                freed = records.tasks.finish(landing.project, landing.task) if landing.task else []
                left = landing.left_out
                news = [
                    f"{landing.thread} has landed on {landing.branch}, which is now at {tip}.",
                    "The check passed." if landing.checked else "No check was run.",
                    *([f"It was checked together with {some_of(others)}."] if (others := landing.checked_with) else []),
                    *([f"{len(left)} commit(s) under it that are not its own were left out."] if left else []),
                    *([f"{landing.task} is done."] if landing.task else []),
                    *([f"That frees {', '.join(task.ref for task in freed)}."] if freed else []),
                ]
                records.landings.move(landing, Stage.LANDED, message=self._tell_owner(landing, " ".join(news)))

    def taken_back(self, landings: Sequence[Landing]) -> None:
        """Their tasks are open again, unless another thread has done one since. No agent is told, or it might act."""
        records = self._records
        with records.transaction():
            for landing in reversed(landings):
                records.landings.note(landing, reverted=landing.reverted or now())
                if landing.task and not self._is_done_again(landing):
                    records.tasks.reopen(landing.project, landing.task)

    def put_back(self, landing: Landing) -> None:
        """A person has brought reverted work back by hand."""
        records = self._records
        with records.transaction():
            records.landings.note(landing, reverted=None)
            if landing.task and not any(each.reverted for each in records.landings.of_thread(landing.thread_id)):
                records.tasks.finish(landing.project, landing.task)

    def nothing_to_land(self, landing: Landing) -> None:
        """If a thread that builds on it has landed its commits, its task is done all the same."""
        others = self._records.landings.landed_on(landing.project, landing.source, landing.branch)
        carrier = next((each for each in others if landing.tip in each.originals and not each.reverted), None)
        why = "the branch no longer has that work." if landing.reverts else "it has no commit that the branch lacks."
        with self._records.transaction():
            if carrier and carrier.thread_id != landing.thread_id and not landing.reverts:
                why = f"its commits have landed already, with those of {carrier.thread}."
                if landing.task:
                    self._records.tasks.finish(landing.project, landing.task)
                    why += f" {landing.task} is done."
            self.give_up(landing, why, Stage.WITHDRAWN)

    def _is_done_again(self, landing: Landing) -> bool:
        others = self._records.landings.of_task(landing.project, landing.task or "")
        later = (each for each in others if each.id > landing.id and each.thread_id != landing.thread_id)
        return any(each.has_landed and not each.reverted for each in later)

    def give_up(self, landing: Landing, why: str, state: Stage = Stage.FAILED, /, **columns: object) -> Landing:
        with self._records.transaction():
            told = self._tell_owner(
                landing, f"{landing.thread} did not land on {landing.branch}: {why}", Outcome.FAILED
            )
            return self._records.landings.move(landing, state, why, message=told, merged=None, **columns)

    def send_back(self, landing: Landing, why: str, *, is_limited: bool = True, **columns: object) -> Landing:
        """Ask the author to mend it. After the last try, or if a person has stopped the author, the owner is told."""
        if landing.reverts:
            cause, _, details = why.partition("\n")
            advice = "First revert or mend the later work that needs it, or have a thread take it out."
            return self.give_up(landing, f"{cause} {advice}\n{details}".rstrip(), **columns)
        author = self._records.threads.get(landing.thread_id)
        most = self._settings.current.config.project(landing.project).land.attempts
        if is_limited and landing.attempts >= most:
            return self.give_up(
                landing, f"{why}\nThat was try {min(landing.attempts, most)} of {most} (land.attempts).", **columns
            )
        if author.standing is Standing.STOPPED_BY_HUMAN:
            return self.give_up(landing, f"{why}\nIts author is stopped, so it was not asked to mend that.", **columns)
        request = (
            f"Your commits did not land on {landing.branch}: {why}\n\n"
            f"Call `sync`, bring your branch up to date with origin/{landing.branch}, mend this, and commit. "
            "Your commits are queued again when you end your turn."
        )
        with self._records.transaction():
            message = self._scheduler.instruct(author, request)
            return self._records.landings.move(landing, Stage.RETURNED, why, message=message, merged=None, **columns)

    def _tell_owner(self, landing: Landing, text: str, outcome: Outcome = Outcome.ANSWERED) -> int | None:
        threads, messages = self._records.threads, self._records.messages
        if not (author := threads.by_id(landing.thread_id)):
            return None
        if author.owner_id:
            return messages.inform(threads.get(author.owner_id), text, outcome)
        return messages.remark(author, text, outcome)
