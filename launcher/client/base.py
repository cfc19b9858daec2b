"""What all of the client's methods share: the connection, pages, and calls that outlast the supervisor."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator, Mapping

from launcher.client.connection import Connection, Disconnected, Listener, running_data_root
from launcher.contract.refusal import InvalidConfig, Refusal, Unavailable
from launcher.system import instance

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Self

    from launcher.client import views


class NotRunning(Unavailable):
    def __init__(self) -> None:
        super().__init__("No supervisor is running.")


class BaseClient:
    def __init__(self, config: str | os.PathLike[str] | None = None, *, autostart: bool = True) -> None:
        """Connect to the instance of `config`, or else to the one that `mosaic` would use."""
        self.config = os.path.abspath(config) if config else instance.config_path()
        self.warnings: list[str] = []
        """What the supervisor has said is wrong with the config: when this client started it, and at each call."""
        self.on_warning: Callable[[str], object] = lambda _: None
        """This is also called with each warning that comes with a call."""
        self.data_root = self._find_data_root()
        self._autostart = autostart
        self.connection = self._connect(autostart)
        self._abandoned = False
        self._configured: list[dict[str, object]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.connection.close()

    def abandon(self) -> None:
        """From another thread: end the call that this client is waiting in, for good."""
        self._abandoned = True
        self.connection.hang_up()

    def call(self, method: str, listener: Listener | None = None, /, **params: object) -> Any:
        """Call any verb. Parameters that are None are left out."""
        given = {name: value for name, value in params.items() if value is not None}
        return self.request(method, given, listener)

    def request(self, method: str, params: dict[str, Any], listener: Listener | None = None) -> Any:
        """Call a verb with exactly these parameters. After a restart the call goes to the next supervisor."""
        while True:
            connection = self.connection
            connection.on_warning = self._warn
            try:
                return connection.call(method, params, listener)
            except Unavailable:
                if not connection.is_restarting or connection.last_call_had_begun or self._abandoned:
                    raise
            self._reconnect(self._autostart)

    def _reconnect(self, autostart: bool) -> None:
        fresh = self._connect(autostart)
        self.close()
        self.connection = fresh
        if self._abandoned:  # The other thread may have hung up on the old connection.
            fresh.hang_up()
        for params in self._configured:
            self.call("connection.configure", None, **params)

    def _on_thread(self, method: str, thread: str) -> views.Thread:
        view: views.Thread = self.call(method, thread=thread)
        return view

    def _pages(self, method: str, cursor: str = "id", /, after: int = 0, **params: object) -> Iterator[Any]:
        while page := self.call(method, after=after, **params):
            yield from page
            after = page[-1][cursor]

    def _call_until_answered(self, method: str, listener: Listener | None, params: Mapping[str, object]) -> Any:
        """Call again if the supervisor goes away. The key among the parameters makes that safe."""
        while True:
            try:
                return self.call(method, listener, **params)
            except Refusal as refusal:
                if not self._autostart:
                    raise
                self._outlast(refusal, listener)

    def _warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)
            self.on_warning(text)

    def _find_data_root(self) -> str:
        try:
            return instance.data_root(self.config, instance.read_config(self.config))
        except InvalidConfig:
            if (root := running_data_root(self.config)) is None:
                raise
            return root

    def _connect(self, autostart: bool) -> Connection:
        try:
            try:
                return Connection(self.data_root)
            except (FileNotFoundError, ConnectionError):
                if not autostart:
                    raise NotRunning from None
            from launcher.client.autostart import start_supervisor

            connection, self.warnings = start_supervisor(self.config, self.data_root)
            return connection
        except OSError as error:
            message = f"Cannot use the data root {self.data_root}: {error.strerror}."
            raise Unavailable(message) from None

    def _outlast(self, refusal: Refusal, listener: Listener | None) -> None:
        """Connect again. A supervisor that died is replaced; one that was shut down is waited for."""
        if not isinstance(refusal, Unavailable) or self._abandoned:
            raise refusal
        self.close()
        instance.refuse_if_damaged(self.data_root)
        died = isinstance(refusal, Disconnected)
        if listener and not died:
            listener("note", {"text": "The supervisor was shut down. Waiting until it is started again."})
        while not self._abandoned:
            time.sleep(0.2)
            try:
                self._reconnect(autostart=died)
                return
            except NotRunning:
                continue
        raise refusal


def new_key() -> str:
    return os.urandom(12).hex()
