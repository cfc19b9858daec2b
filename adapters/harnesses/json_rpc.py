"""The client's side of JSON-RPC, for drivers. Like them it does no I/O: it makes lines, and matches the answers."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from adapters.adapter import Step
from adapters.protocol.lines import MALFORMED, Json
from adapters.protocol.reports import ProtocolBroken

METHOD_NOT_FOUND = -32601


class Error(NamedTuple):
    code: object
    message: str


OnResult = Callable[[Json], Iterable[Step]]
OnError = Callable[[Error], Iterable[Step]]


def _nothing(answer: object) -> Iterable[Step]:
    return ()


class Requests:
    """Numbers a driver's requests, and remembers what is to follow the answer to each."""

    def __init__(self) -> None:
        self._count = 0
        self._waiting: dict[int, tuple[OnResult, OnError]] = {}

    def send(self, method: str, params: Json, then: OnResult = _nothing, otherwise: OnError = _nothing) -> Json:
        """Return the request's line. `then` will get its result, or `otherwise` its error."""
        self._count += 1
        self._waiting[self._count] = then, otherwise
        return {"jsonrpc": "2.0", "id": self._count, "method": method, "params": params}

    def answered(self, response: Json) -> Iterator[Step]:
        """Yield the steps that follow a response. One that matches no request is ignored.

        One that cannot be used ends the run, because whatever waits for it would wait for ever.
        """
        error, result = _error_in(response), response.get("result")
        if response.get("id") is None and error:
            yield ProtocolBroken(f"it could not read a request: {error.message}")
            return
        try:
            then, otherwise = self._waiting.pop(response["id"], (_nothing, _nothing))
            yield from otherwise(error) if error else then(result if isinstance(result, dict) else {})
        except MALFORMED:
            yield ProtocolBroken(f"it gave an answer that is not valid in its protocol: {quoted(response)}")


def _error_in(response: Json) -> Error | None:
    """Agents often say only "Internal error" in the message, and put the cause into `data`."""
    match response.get("error"):
        case None:
            return None
        case {"message": str(message)} as error:
            words = message.removeprefix("Internal error: ")
            cause = f" {quoted(error['data'])}" if error.get("data") and words == message else ""
            return Error(error.get("code"), words[:2000] + cause or quoted(error))
        case error:
            return Error(None, quoted(error))


def quoted(value: object) -> str:
    return json.dumps(value)[:500]


def notification(method: str, params: Json) -> Json:
    return {"jsonrpc": "2.0", "method": method, "params": params}


def result(request: Json, value: Json) -> Json:
    return {"jsonrpc": "2.0", "id": request["id"], "result": value}


def not_supported(request: Json) -> Json:
    """Refuse a request from the harness, which would otherwise wait for ever."""
    error = {"code": METHOD_NOT_FOUND, "message": f"Mosaic does not support {request['method']}."}
    return {"jsonrpc": "2.0", "id": request["id"], "error": error}
