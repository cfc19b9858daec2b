"""The client's side of JSON-RPC, for drivers. Like them it does no I/O: it makes lines, and matches the answers."""

from collections.abc import Callable, Iterable

from adapters.adapter import Step
from adapters.lines import Json

METHOD_NOT_FOUND = -32601

OnResult = Callable[[Json], Iterable[Step]]
OnError = Callable[[str], Iterable[Step]]


def _nothing(answer: object) -> Iterable[Step]:
    return ()


class Requests:
    """Numbers a driver's requests, and remembers what is to follow the answer to each."""

    def __init__(self) -> None:
        self._count = 0
        self._waiting: dict[int, tuple[OnResult, OnError]] = {}

    def send(self, method: str, params: Json, then: OnResult = _nothing, otherwise: OnError = _nothing) -> Json:
        """Return the request's line. `then` will get its result, or `otherwise` its error's message."""
        self._count += 1
        self._waiting[self._count] = then, otherwise
        return {"jsonrpc": "2.0", "id": self._count, "method": method, "params": params}

    def answered(self, response: Json) -> Iterable[Step]:
        """Return the steps that follow a response. One that matches no request is ignored."""
        then, otherwise = self._waiting.pop(response.get("id", 0), (_nothing, _nothing))
        match response:
            case {"error": {"message": message}} | {"error": message} if message is not None:
                return otherwise(str(message))
            case {"result": dict(value)}:
                return then(value)
        return then({})


def notification(method: str, params: Json) -> Json:
    return {"jsonrpc": "2.0", "method": method, "params": params}


def result(request: Json, value: Json) -> Json:
    return {"jsonrpc": "2.0", "id": request["id"], "result": value}


def not_supported(request: Json) -> Json:
    """Refuse a request from the harness, which would otherwise wait for ever."""
    error = {"code": METHOD_NOT_FOUND, "message": f"Mosaic does not support {request['method']}."}
    return {"jsonrpc": "2.0", "id": request["id"], "error": error}
