"""What the console's forms do. Each calls one verb, so the supervisor decides, and refuses in its own words."""

from typing import Any

import msgspec
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse

from launcher.client import Refusal
from launcher.contract.refusal import Forbidden, InvalidRequest, NotFound, TooLarge
from launcher.web.instance import Instance

VERBS = frozenset(
    {
        *("thread.start", "thread.stop", "thread.resume", "thread.resume_failed", "thread.interrupt"),
        *("thread.allow", "thread.deny", "thread.budget", "thread.set", "thread.undo", "thread.fork", "thread.check"),
        *("message.send", "message.cancel", "message.seen", "question.answer", "session.handoff", "thread.evidence"),
        *("landing.add", "landing.approve", "landing.reject", "landing.withdraw", "landing.revert"),
        *("task.add", "task.close", "task.release", "task.edit", "task.reopen", "launch.revoke", "launch.restore"),
        *("work.start", "work.stop"),
    }
)
"""Only what a page offers can be called."""
MAX_BYTES = 24 << 20
"""Room for the largest message with its files."""


class _Action(msgspec.Struct):
    params: dict[str, Any]
    project: str | None = None


async def perform(request: Request) -> JSONResponse:
    """An action goes on if its tab is closed."""
    verb, notes = request.path_params["verb"], []

    def listen(method: str, params: dict[str, Any]) -> None:
        if method == "note":
            notes.append(params["text"])

    try:
        if verb not in VERBS:
            raise NotFound("The console has no such action. Reload the page.")
        action = await _read(request)
        result = await Instance.of(request).run(
            lambda client: client.request(verb, action.params, listen), action.project
        )
    except Refusal as refusal:
        status = 403 if isinstance(refusal, Forbidden) else 400
        return JSONResponse({"error": {"code": refusal.code, "message": str(refusal)}}, status)
    return JSONResponse({"result": result, "notes": notes})


async def _read(request: Request) -> _Action:
    body = bytearray()
    try:
        async for piece in request.stream():
            body += piece
            if len(body) > MAX_BYTES:
                raise TooLarge("That is too large. A message may have 4 MiB, and its files 10 MiB.")
        return msgspec.json.decode(body, type=_Action)
    except (ValueError, RecursionError, ClientDisconnect) as error:
        raise InvalidRequest(f"The form could not be read: {error}.") from None
