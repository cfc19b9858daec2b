"""How a try at landing ends, and who is told. Each outcome is one transaction, with the message that tells of it."""

from collections.abc import Sequence

from launcher.config.load import LiveSettings
from launcher.contract.outcomes import Outcome
from launcher.contract.phrases import some_of
from launcher.contract.refusal import CalledOff, Refusal, StorageFailed, Unavailable
from launcher.engine.clones.take_backs import TakeBacks
from launcher.engine.scheduler.scheduler import Scheduler
from launcher.records import Records
from launcher.records.landings import Landing, LandingState
from launcher.records.threads import Standing

_FOR_ONE_COMMIT = ("approved_by", "rejection", "checked", "alarm")


def quoted(text: str) -> str:
    """Each line of a log or of an agent's words is marked, so that none can pass for Mosaic's own."""
    return "\n".join(f"> {line}" for line in text.splitlines())


def is_passing(refusal: Refusal) -> bool:
    """A shutdown and a full disk are no change's fault. They are waited out, however long they last."""
    return isinstance(refusal, (Unavailable, StorageFailed, CalledOff))


def queue_at(records: Records, landing: Landing, tip: str, **columns: object) -> Landing:
    """Put it back into the queue. A verdict and a check are for one commit, so another tip voids them."""
    voided = {} if tip == landing.tip else {"tip": tip, **dict.fromkeys(_FOR_ONE_COMMIT)}
    return records.landings.move(landing, LandingState.QUEUED, message=None, merged=None, **(voided | columns))


class Outcomes:
    def __init__(self, settings: LiveSettings, records: Records, scheduler: Scheduler, take_backs: TakeBacks) -> None:
        self._take_backs = take_backs
        self._settings = settings
        self._records = records
        self._scheduler = scheduler

    def landed(self, batch: Sequence[Landing]) -> None:
        records, tip = self._records, (batch[-1].merged or "")[:10]
        with records.transaction():
            for landing in batch:
                if landing.reverts:
                    self._take_backs.note_taken_back([records.landings.get(number) for number in landing.reverts])
                    records.landings.move(landing, LandingState.LANDED)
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
                records.landings.move(landing, LandingState.LANDED, message=self._tell_owner(landing, " ".join(news)))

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
            self.give_up(landing, why, LandingState.WITHDRAWN)

    def give_up(
        self, landing: Landing, why: str, state: LandingState = LandingState.FAILED, /, **columns: object
    ) -> Landing:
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
            return self._records.landings.move(
                landing, LandingState.RETURNED, why, message=message, merged=None, **columns
            )

    def _tell_owner(self, landing: Landing, text: str, outcome: Outcome = Outcome.ANSWERED) -> int | None:
        threads, messages = self._records.threads, self._records.messages
        if not (author := threads.by_id(landing.thread_id)):
            return None
        if author.owner_id:
            return messages.inform(threads.get(author.owner_id), text, outcome)
        return messages.remark(author, text, outcome)
