"""Decides which requests reach the console. Whoever has the console can run agents, so every request passes here."""

import secrets
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from launcher import own_files

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

# A browser holds a strict cookie back on a link from another site, and sends it on this page's own link.
_LOCKED = """<!doctype html><html lang="en"><meta name="viewport" content="width=device-width"><title>Locked</title>
<p>Open the whole address that <code>mosaic web</code> printed. If you have, <a href="/">go on</a>.</html>"""
_REPLACED = "Mosaic was installed again after this console started. End `mosaic web` with Ctrl-C, and run it again."


class Door:
    def __init__(self, application: ASGIApp, port: int, origins: list[str]) -> None:
        """`origins` are the names under which a proxy or a tunnel shows the console."""
        self._application = application
        self.origins = [f"http://127.0.0.1:{port}", f"http://localhost:{port}", *origins]
        self._secret = secrets.token_urlsafe(32)
        self._tickets: set[str] = set()
        # Cookies know no ports, so each console has a name of its own.
        self._cookie_name, self._cookie = f"mosaic-{port}", secrets.token_urlsafe(32)

    def address(self, origin: str) -> str:
        return f"{origin}/?secret={self._secret}"

    def single_use_address(self) -> str:
        """For a browser's command line, which other users of the machine can read."""
        self._tickets.add(ticket := secrets.token_urlsafe(32))
        return f"{self.origins[0]}/?secret={ticket}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
                # The server drops a connection whose request was not read to its end, so the client must not reuse it.
                if message["status"] >= 400 and scope["method"] != "GET":
                    MutableHeaders(scope=message)["Connection"] = "close"
            await send(message)

        if scope["type"] == "lifespan":
            await self._application(scope, receive, send)
        elif scope["type"] == "http":
            await (self._turn_away(Request(scope)) or self._application)(scope, receive, send_with_headers)
        else:
            await send({"type": "websocket.close"})

    def _turn_away(self, request: Request) -> Response | None:
        """The response to a request that is not to reach the console."""
        host, headers = request.headers.get("host", "").lower(), request.headers
        if not (own := [origin for origin in self.origins if urlsplit(origin).netloc == host]):
            return PlainTextResponse("This is not the console's name. `mosaic web --origin URL` adds one.", 403)
        # An agent's server on another port of the loopback is the same site, so its pages send our cookie too.
        is_foreign = headers.get("sec-fetch-site", "none") not in ("same-origin", "none")
        if request.method not in ("GET", "HEAD"):
            is_refused = headers.get("origin") not in self.origins
        else:
            is_refused = is_foreign and headers.get("sec-fetch-dest") != "document"
        if is_refused:
            return PlainTextResponse("Only the console's own pages may ask for this.", 403)
        if request.method == "GET" and self._redeem(request.query_params.get("secret", "")):
            response = RedirectResponse("/", 303)
            is_secure = own[0].startswith("https:")
            response.set_cookie(self._cookie_name, self._cookie, httponly=True, samesite="strict", secure=is_secure)
            return response
        if not _is_same(request.cookies.get(self._cookie_name, ""), self._cookie):
            return HTMLResponse(_LOCKED, 401)
        if own_files.were_replaced():  # The templates and scripts on disk are no longer those of this code.
            return PlainTextResponse(_REPLACED, 503)
        return None

    def _redeem(self, given: str) -> bool:
        tickets = {ticket for ticket in self._tickets if _is_same(given, ticket)}
        self._tickets -= tickets
        return bool(tickets) or _is_same(given, self._secret)


def _is_same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())
