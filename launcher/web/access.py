"""Decides which requests reach the console. Whoever has the console can run agents, so every request passes here."""

import secrets
from base64 import b64encode
from hashlib import sha256
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from launcher.system import reinstall

ROOT = f"/{secrets.token_urlsafe(12)}"
"""All of the console's addresses begin with this, and so does its cookie's path.

Cookies know no ports. Without a path that cannot be guessed, a browser would send the cookie to every other server
on the loopback, such as an agent's.
"""

_FIND_THE_ROOT = (
    "const root = localStorage.root;"
    "if (root && !location.pathname.startsWith(root)) location.replace(root + location.href.slice(origin.length));"
)
"""Takes a browser that has been let in from an address without the root to the one with it.

Unlike a cookie, what a browser stores for a site is kept apart by port.
"""
_ITS_HASH = b64encode(sha256(_FIND_THE_ROOT.encode()).digest()).decode()

HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; script-src 'self' 'sha256-{_ITS_HASH}'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

_COOKIE = "mosaic"

# A browser holds a strict cookie back on a link from another site, and sends it on this page's own link.
_LOCKED = f"""<!doctype html><html lang="en"><meta name="viewport" content="width=device-width"><title>Locked</title>
<script>{_FIND_THE_ROOT}</script>
<p>Open the whole address that <code>mosaic web</code> printed. If you have, <a href="">go on</a>.</html>"""
_REPLACED = "Mosaic was installed again after this console started. End `mosaic web` with Ctrl-C, and run it again."


class AccessCheck:
    def __init__(self, application: ASGIApp, port: int, origins: list[str]) -> None:
        """`origins` are the names under which a proxy or a tunnel shows the console."""
        self._application = application
        self.origins = [f"http://127.0.0.1:{port}", f"http://localhost:{port}", *origins]
        self._secret = secrets.token_urlsafe(32)
        self._tickets: set[str] = set()
        self._cookie = secrets.token_urlsafe(32)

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
            respond = self._turn_away(Request(scope)) or self._application
            await respond({**scope, "root_path": ROOT}, receive, send_with_headers)
        else:
            await send({"type": "websocket.close"})

    def _turn_away(self, request: Request) -> Response | None:
        """The response to a request that is not to reach the console."""
        host, headers = request.headers.get("host", "").lower(), request.headers
        if not (own := [origin for origin in self.origins if urlsplit(origin).netloc == host]):
            return PlainTextResponse("This is not the console's name. `mosaic web --origin URL` adds one.", 403)
        # An agent's server on another port of the loopback is the same site, so its pages can send our cookie.
        is_foreign = headers.get("sec-fetch-site", "none") not in ("same-origin", "none")
        if request.method not in ("GET", "HEAD"):
            is_refused = headers.get("origin") not in self.origins
        else:
            is_refused = is_foreign and headers.get("sec-fetch-dest") != "document"
        if is_refused:
            return PlainTextResponse("Only the console's own pages may ask for this.", 403)
        if request.method == "GET" and self._redeem(request.query_params.get("secret", "")):
            response = RedirectResponse(f"{ROOT}/", 303)
            is_secure = own[0].startswith("https:")
            response.set_cookie(_COOKIE, self._cookie, path=ROOT, httponly=True, samesite="strict", secure=is_secure)
            return response
        is_inside = _is_same(request.scope["path"][: len(ROOT) + 1], f"{ROOT}/")
        if not (is_inside and _is_same(request.cookies.get(_COOKIE, ""), self._cookie)):
            return HTMLResponse(_LOCKED, 401)
        if reinstall.were_replaced():  # The templates and scripts on disk are no longer those of this code.
            return PlainTextResponse(_REPLACED, 503)
        return None

    def _redeem(self, given: str) -> bool:
        tickets = {ticket for ticket in self._tickets if _is_same(given, ticket)}
        self._tickets -= tickets
        return bool(tickets) or _is_same(given, self._secret)


def _is_same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())
