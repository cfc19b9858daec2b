"""How the console reaches its supervisor."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import trio
from starlette.requests import Request

from launcher.client import Client

Result = TypeVar("Result")


@dataclass(frozen=True)
class Instance:
    config: str
    read_only: bool

    @staticmethod
    def of(request: Request) -> "Instance":
        instance: Instance = request.app.state.instance
        return instance

    async def run(self, work: Callable[[Client], Result], project: str | None = None) -> Result:
        """Gives the work a connection and a thread of its own, since any call may take minutes. Cancelling hangs up."""
        opened: list[Client] = []

        def connect_and_work() -> Result:
            # An open tab must not bring back a supervisor that was shut down.
            with Client(self.config, autostart=False) as client:
                opened.append(client)
                trio.from_thread.check_cancelled()
                client.configure(project=project, read_only=self.read_only)
                return work(client)

        try:
            return await trio.to_thread.run_sync(
                connect_and_work, abandon_on_cancel=True, limiter=trio.CapacityLimiter(1)
            )
        finally:
            for client in opened:
                client.abandon()
