"""Records as callers see them."""

from collections.abc import Mapping

from launcher.config.load import LiveSettings
from launcher.contract import views
from launcher.engine.runs.counts import Counts
from launcher.engine.scheduler.limits import exhausted
from launcher.engine.scheduler.scheduler import Scheduler
from launcher.engine.views.needs import needs_of, project_needs
from launcher.git.clone.create import without_credentials
from launcher.records import Records
from launcher.records.landings import Landing, LandingState
from launcher.records.messages import Message
from launcher.records.questions import Question
from launcher.records.sessions import Session
from launcher.records.threads import Thread
from launcher.records.turns import Turn
from launcher.records.waits import Wait
from launcher.rpc.access import Caller
from launcher.system.clock import time_text


class Views:
    def __init__(self, settings: LiveSettings, records: Records, scheduler: Scheduler, counts: Counts) -> None:
        self._settings = settings
        self._records = records
        self._scheduler = scheduler
        self._counts = counts

    async def threads(self, threads: list[Thread]) -> list[views.Thread]:
        # All is read before the first await, after which a thread may be gone.
        sessions = [self._records.sessions.default(thread) for thread in threads]
        return [await self._thread(thread, session) for thread, session in zip(threads, sessions, strict=True)]

    async def thread(self, thread: Thread) -> views.Thread:
        return (await self.threads([self._records.threads.get(thread.id)]))[0]

    def project_needs(self) -> list[views.Need]:
        return project_needs(self._records, self._settings)

    async def sessions(self, thread: Thread) -> list[views.Session]:
        return [await self.session(thread, session) for session in self._records.sessions.of(thread)]

    async def session(self, thread: Thread, session: Session) -> views.Session:
        return {
            "id": session.id,
            "at": session.at,
            "name": session.name,
            "predecessor": session.predecessor,
            "default": session.default,
            "retired": session.retired,
            "usage": self._records.spend.of_session(session),
            "store": str(session.store),
            "compactions": await self._counts.shown(thread, session),
            "note": session.note,
        }

    async def _thread(self, thread: Thread, session: Session) -> views.Thread:
        status, wait = self._scheduler.status(thread), self._records.waits.of(thread.id)
        wait = wait if wait and wait.until and thread.active else None
        questions = self._records.questions.open(thread.id)
        landing = self._records.landings.last_of(thread.id)
        asks = f"it asks: {questions[0].text[:200]}" if questions else None
        needs = needs_of(self._records, self._settings.current.config, thread)
        team_cost = self._records.spend.of_team(thread)
        holds = (need for need in needs if need["kind"] in ("disk", "loop") and thread.active)
        held = next((f"it {need['text']}" for need in holds), None)
        return {
            "name": thread.name,
            "uid": thread.folder.path.name,
            "forkedFrom": self._records.memory_copies.origin_of(thread),
            "project": thread.project,
            "role": thread.role,
            "owner": thread.owner,
            "harness": thread.harness,
            "model": thread.model,
            "effort": thread.effort,
            "workspace": str(thread.workspace),
            "source": thread.source and without_credentials(thread.source),
            "task": thread.task,
            "allowHosts": list(thread.hosts),
            "session": session.id,
            "pid": status.pid,
            "state": status.state,
            "why": held or (f"it {wait}" if wait else status.why) or exhausted(self._records, thread) or asks,
            "waiting": _waiting(wait) if wait else None,
            "questions": [question_row(question) for question in questions],
            "needs": needs,
            "landing": landing_row(landing, self._records) if landing else None,
            "turnStarted": status.turn_started,
            "doing": self._records.steps.call_under_way(thread) if status.turn_started else None,
            "usage": self._records.spend.of_thread(thread),
            "context": self._records.spend.context(session),
            "key": thread.key,
            "budget": thread.budget,
            "spent": team_cost["usd"] or 0.0,
            "teamCost": team_cost,
            "countedWith": self._records.spend.counted_with(thread),
            "unread": self._records.messages.unseen_count(thread),
            "queue": self._records.messages.queue_length(thread.id),
            "compactions": await self._counts.shown(thread, session),
        }


def _waiting(wait: Wait) -> views.Waiting:
    return {"provider": wait.provider, "since": time_text(wait.since), "until": time_text(wait.until or 0)}


def question_row(question: Question) -> views.Question:
    return {
        "id": question.id,
        "at": question.at,
        "message": question.message,
        "text": question.text,
        "options": list(question.options),
    }


def landing_row(landing: Landing, records: Records) -> views.Landing:
    held = records.landings.why_held(landing) if landing.state is LandingState.QUEUED else None
    record = records.pull_requests.of_landing(landing)
    waits = f"its pull request {record.why}" if record and landing.state is LandingState.PROPOSED else None
    return {
        "id": landing.id,
        "project": landing.project,
        "thread": landing.thread,
        "task": landing.task,
        "branch": landing.branch,
        "state": landing.state.shown,
        "why": held or waits or landing.why,
        "commit": landing.tip,
        "attempts": landing.attempts,
        "checked": landing.checked,
        "checkedWith": landing.checked_with,
        "verdict": records.evidence.verdict_of(landing.evidence_id),
        "approvedBy": landing.approved_by,
        "commits": _commits(landing.commits if landing.has_landed else {}),
        "leftOut": _commits(landing.left_out),
        "alarm": landing.is_alarming,
        "reverts": list(dict.fromkeys(records.landings.get(number).thread for number in landing.reverts)),
        "reverted": landing.reverted,
        "pullRequest": record.view() if record else None,
        "at": landing.at,
        "since": landing.since,
    }


def _commits(subjects: Mapping[str, str]) -> list[views.Commit]:
    return [{"id": commit, "subject": subject} for commit, subject in subjects.items()]


def for_caller(caller: Caller, view: Mapping[str, object]) -> dict[str, object]:
    """An agent is not told where things lie on the host, nor what waits for the person."""
    hidden = ("uid", "workspace", "source", "store", "pid", "needs") if caller.agent else ()
    return {key: value for key, value in view.items() if key not in hidden}


def log_row(message: Message, records: Records) -> views.LogRow:
    return {
        "id": message.id,
        "at": message.at,
        "from": message.sender.name,
        "to": message.recipient.name,
        "class": message.kind.value,
        "replyTo": message.reply_to,
        "ok": message.ok,
        "outcome": message.outcome,
        "usage": records.spend.of_message(message.reply_to),
        "text": message.text,
        "byAgent": message.is_by_an_agent,
        "dropped": message.dropped,
    }


def turn_row(turn: Turn, records: Records) -> views.Turn:
    return {
        "turn": turn.number,
        "kind": turn.kind,
        "message": turn.message,
        "began": turn.began,
        "ended": turn.ended,
        "outcome": turn.outcome,
        "usage": records.spend.of_turn(turn),
    }
