"""Carries out what `states.step` decides. It is the only writer of a landing's state."""

from collections.abc import Iterable
from dataclasses import replace

import trio

from launcher.config.load import LiveSettings
from launcher.contract.outcomes import Outcome
from launcher.engine.clones.take_backs import TakeBacks
from launcher.engine.scheduler.scheduler import Scheduler
from launcher.features.landing import events, wording
from launcher.features.landing.events import Event
from launcher.features.landing.states import Effect, Situation, pause_seconds, step
from launcher.records import Records
from launcher.records.landings import Landing
from launcher.records.messages import Party
from launcher.records.threads import Standing


class LandingMachine:
    def __init__(self, settings: LiveSettings, records: Records, scheduler: Scheduler, take_backs: TakeBacks) -> None:
        self._settings = settings
        self._records = records
        self._scheduler = scheduler
        self._take_backs = take_backs
        self.paused_until: dict[int, float] = {}
        """By the landing's id. It is not stored, so a new supervisor tries each one at once."""

    def handle(self, landing: Landing, event: Event) -> Landing:
        """The new state and the message that tells of it are one transaction. The landing is read anew."""
        before = self._records.landings.get(landing.id)
        after, effects = step(before, event, self._situation(before))
        if Effect.REFUSE in effects:
            raise wording.refusal_in(before)
        if Effect.PAUSE in effects:  # This comes first, because it has to hold even if the disk refuses the rest.
            self.paused_until[after.id] = trio.current_time() + pause_seconds(after, event)
        if not (writes := [effect for effect in effects if effect is not Effect.PAUSE]):
            return self._records.landings.save(after)
        with self._records.transaction():
            for effect in writes:
                if message := self._perform(effect, after, event):
                    after = replace(after, message=message)
            return self._records.landings.save(after)

    def handle_all(self, landings: Iterable[Landing], event: Event) -> None:
        with self._records.transaction():
            for landing in landings:
                self.handle(landing, event)

    def pauses_after(self, moment: float) -> list[float]:
        """When those end that were not over by then. The others are forgotten."""
        self.paused_until = {number: end for number, end in self.paused_until.items() if end > moment}
        return list(self.paused_until.values())

    def is_paused(self, landing: Landing) -> bool:
        return self.paused_until.get(landing.id, 0) > trio.current_time()

    def _situation(self, landing: Landing) -> Situation:
        author = self._records.threads.by_id(landing.thread_id)
        is_stopped = author is not None and author.standing is Standing.STOPPED_BY_HUMAN
        return Situation(self._settings.current.config.project(landing.project).land.attempts, is_stopped)

    def _perform(self, effect: Effect, landing: Landing, event: Event) -> int | None:
        """Returns the message that it has sent, if any."""
        match effect, event:
            case Effect.ASK_AUTHOR, _:
                return self._instruct(landing.thread_id, wording.request_to_mend(landing))
            case Effect.ASK_REVIEWER, events.ReviewerReady(request=request):
                return self._instruct(landing.reviewer_id, request)
            case Effect.REMIND_REVIEWER, _:
                return self._instruct(landing.reviewer_id, wording.REVIEW_REMINDER)
            case Effect.TELL_OF_FAILURE, _:
                return self._tell_owner(landing, wording.news_of_failure(landing), Outcome.FAILED)
            case Effect.TELL_OF_LANDING, events.Moved(branch_tip=branch_tip) | events.Merged(branch_tip=branch_tip):
                news = wording.news_of_landing(landing, branch_tip, self._finish_task(landing))
                return self._tell_owner(landing, news, Outcome.ANSWERED)
            case Effect.TELL_OF_PULL_REQUEST, events.Proposed(link=link):
                return self._tell_owner(landing, wording.news_of_pull_request(landing, link), Outcome.ANSWERED)
            case Effect.FINISH_TASK, _:
                self._finish_task(landing)
            case Effect.NOTE_TAKEN_BACK, _:
                self._take_backs.note_taken_back([self._records.landings.get(number) for number in landing.reverts])
        return None

    def _instruct(self, thread_id: int | None, request: str) -> int:
        assert thread_id
        return self._scheduler.instruct(self._records.threads.get(thread_id), request)

    def _finish_task(self, landing: Landing) -> list[str]:
        """Returns the tasks that this frees."""
        return [task.ref for task in self._records.tasks.finish(landing.project, landing.task)] if landing.task else []

    def _tell_owner(self, landing: Landing, text: str, outcome: Outcome) -> int | None:
        threads, messages = self._records.threads, self._records.messages
        if not (author := threads.by_id(landing.thread_id)):
            return None
        if author.owner_id:
            return messages.inform(threads.get(author.owner_id), text, outcome)
        if (attempt := self._records.attempts.of(author.id)) and attempt.is_open:  # `mosaic work` sees to what follows.
            return messages.log_only(Party.of(author), Party.of(None), text, outcome, by_mosaic=True)
        return messages.remark(author, text, outcome, by_mosaic=True)
