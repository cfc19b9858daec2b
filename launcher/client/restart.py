"""The client's way to replace the supervisor with the installed version."""

from __future__ import annotations

import os
import time

from launcher.client.connection import Listener
from launcher.client.supervisor import SupervisorCalls
from launcher.contract.refusal import NotFound, Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from launcher.client import views


class RestartCalls(SupervisorCalls):
    def restart(
        self, *, now: bool = False, python: str | None = None, listener: Listener | None = None
    ) -> views.Restarted:
        """Return once the Mosaic that is installed for `python`, by default the supervisor's own, has taken over.

        No turn fails, unless `now`. `listener` hears a `note` on what is waited for. Closing the client calls it off.
        """
        try:
            left: views.Leaving = self.call("supervisor.restart", listener, now=now, python=python)
        except NotFound:
            left = self._shut_down_when_quiet(now, listener or (lambda *_: None))
        try:
            self._reconnect(autostart=True)
            status = self.status()
        except Refusal as refusal:
            advice = f"The end of {self.data_root}/supervisor.log says more. The next command tries again."
            raise Refusal.of(refusal.code, f"The new supervisor did not start. {refusal} {advice}") from None
        return {**left, "restarted": True, "version": status["version"], "pid": status["pid"]}

    def _shut_down_when_quiet(self, now: bool, listener: Listener) -> views.Leaving:
        """For version 0.1.0, which can neither hold turns back nor hand anything over."""
        from launcher.system.rehearsal import rehearse, supervisor_command

        previous = self.status()["version"]
        rehearse(supervisor_command(None), self.config, self.data_root, os.environ)
        text = (
            f"The supervisor is version {previous}, which cannot park turns or hand over. It is shut down "
            f"{'now' if now else 'once no turn is under way'}, and the new one takes its keys from this shell, "
            "or from the unit if there is one."
        )
        listener("note", {"text": text})
        told: list[str] = []
        while not now and (busy := self._names_of("busy", "starting")):
            if busy != told:
                told = busy
                listener("note", {"text": f"The restart waits for {', '.join(busy)}. Ctrl-C calls it off."})
            time.sleep(0.1)
        cut_off = self._names_of("busy")
        self.shutdown()
        return {"previous": previous, "cutOff": cut_off}

    def _names_of(self, *states: str) -> list[str]:
        return [thread["name"] for thread in self.call("thread.list") if thread["state"] in states]
