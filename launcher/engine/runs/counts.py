"""The supervisor's use of the ledgers: collecting off the event loop, and reading for listings."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import trio

from adapters import registry
from launcher.compactions.collection import Terms, collect
from launcher.compactions.ledger import Ledger
from launcher.compactions.mend import mend
from launcher.compactions.verdict import Reason, count_of, first_of
from launcher.config.load import LiveSettings
from launcher.contract import views
from launcher.contract.events import EventKind
from launcher.contract.refusal import StorageError
from launcher.contract.report import Count
from launcher.contract.sums import total_count
from launcher.records import Records
from launcher.records.sessions import Session
from launcher.records.threads import Thread
from launcher.system.worker_threads import run_giving_way

log = logging.getLogger(__name__)


class Counts:
    def __init__(self, records: Records, settings: LiveSettings) -> None:
        self._records = records
        self._settings = settings
        self._ledgers: dict[str, Ledger] = {}
        self._failed: dict[str, bool] = {}
        """Whose last collection failed. The database says so too, unless a full disk was the cause."""

    async def collect(
        self,
        thread: Thread,
        session: Session,
        run: int | None,
        version: str | None = None,
        *,
        live: bool = False,
    ) -> bool:
        """Make one collection under the workspace lock. It never fails. Returns whether another could get further."""
        config = self._settings.current.config
        more, details = False, {}
        with trio.CancelScope(shield=True):
            try:
                limits = (config.compaction_read_bytes, config.compaction_streams)
                terms = Terms(thread.adapter, version, *limits, self._records.sessions.announced(session), live)
                more = await run_giving_way(partial(collect, self._ledger(session), terms))
            except Exception as error:
                log.warning("Could not collect the compactions of %s: %r", session.store, error)
                details = {"error": str(error).encode(errors="backslashreplace").decode()}
            self._failed[session.id] = bool(details)
            count = await self.read(session)
        with suppress(StorageError), self._records.transaction():
            self._records.sessions.set_collection_failed(session, bool(details))
            shown = {key: value for key, value in count.items() if key != "at"}
            self._records.events.add(thread, run, EventKind.COMPACTIONS, session=session.id, **shown, **details)
        return more

    async def mend(self, thread: Thread, session: Session, run: int) -> bool:
        """Mend the session's transcript if it is torn, and return whether it was. No harness may be running."""
        if not (form := registry.load(thread.adapter).transcripts):
            return False
        ledger = self._ledger(session)

        def work(give_way: Callable[[], None]) -> Path | None:
            def pause() -> None:
                trio.from_thread.check_cancelled()
                give_way()

            return mend(ledger, form, session.transcript, session.cwd, pause)

        original = await run_giving_way(work)
        if original:
            details = {"session": session.id, "detail": f"The transcript was torn. The original is {original}"}
            self._records.eventually(lambda: self._records.events.add(thread, run, EventKind.MENDED, **details))
        return original is not None

    async def read(self, session: Session) -> views.Compactions:
        ledger = self._ledger(session)
        try:
            count = ledger.count_if_unchanged() or await trio.to_thread.run_sync(ledger.count)
        except Exception:
            return count_of(0, Reason.STORE_UNREADABLE)
        if self._failed.get(session.id, session.collection_failed):
            reasons = [Reason.STORE_UNREADABLE, *([Reason(count["reason"])] if count["reason"] else [])]
            return count_of(count["count"] or 0, first_of(reasons), count["at"])
        if count["reason"] == Reason.HARNESS_UNSUPPORTED:  # Nothing shows that a harness has announced them all.
            at_least = max(count["count"] or 0, len(self._records.sessions.announced(session)))
            return count_of(at_least, Reason.HARNESS_UNSUPPORTED, count["at"])
        return count

    async def shown(self, thread: Thread, session: Session) -> views.Compactions:
        """The count for a listing. It is not exact once the config names a harness whose count cannot be read."""
        count = await self.read(session)
        if session.default and registry.load(self.next_adapter(thread)).transcripts is None:
            return count_of(count["count"] or 0, Reason.HARNESS_UNSUPPORTED, count["at"])
        return count

    async def of_thread(self, thread: Thread) -> Count:
        """The sum over all its sessions."""
        counts = [await self.shown(thread, session) for session in self._records.sessions.of(thread)]
        return total_count(counts) if counts else {"count": None, "known": False}  # It was removed meanwhile.

    def next_adapter(self, thread: Thread) -> str:
        """The adapter that the config now names for the thread's harness, and that its next run will use."""
        harness = self._settings.current.config.harnesses.get(thread.harness)
        return (harness.adapter or thread.harness) if harness else thread.adapter

    def forget(self, session: Session) -> None:
        self._ledgers.pop(session.id, None)
        self._failed.pop(session.id, None)

    def _ledger(self, session: Session) -> Ledger:
        if session.id not in self._ledgers:
            self._ledgers[session.id] = Ledger(session.store)
        return self._ledgers[session.id]
