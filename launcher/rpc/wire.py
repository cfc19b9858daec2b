"""JSON-RPC 2.0: reads a request, and writes a refusal as an error."""

from typing import Literal

import msgspec

from launcher.contract.refusal import Code, Refusal

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
REFUSED = -32000


class Request(msgspec.Struct, frozen=True):
    jsonrpc: Literal["2.0"]
    method: str
    params: msgspec.Raw = msgspec.Raw(b"{}")
    id: int | float | str | msgspec.UnsetType | None = msgspec.UNSET


class ProtocolError(Refusal):
    """A refusal for which JSON-RPC has an error number of its own."""

    def __init__(self, number: int, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.number = number


def parse(line: bytes | None) -> Request:
    """`line` is None where the channel dropped one that was too long."""
    if line is None:
        raise ProtocolError(INVALID_REQUEST, Code.TOO_LARGE, "The request is too large. A message holds 4 MiB.")
    try:
        return msgspec.json.decode(line, type=Request)
    except msgspec.ValidationError as error:
        raise ProtocolError(INVALID_REQUEST, Code.INVALID_REQUEST, f"Not a JSON-RPC request: {error}.") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise ProtocolError(PARSE_ERROR, Code.INVALID_REQUEST, f"The request is not UTF-8 JSON: {error}.") from None


def error_response(request_id: object, refusal: Refusal) -> dict[str, object]:
    number = refusal.number if isinstance(refusal, ProtocolError) else REFUSED
    text = refusal.message.encode(errors="backslashreplace").decode()  # It may quote a file name.
    data = {"code": str(refusal.code)} | ({"log": refusal.log} if refusal.log else {})
    error = {"code": number, "message": text, "data": data}
    return {"jsonrpc": "2.0", "id": request_id, "error": error}
