"""What all forges share: authenticated requests, paging, redirects and rate limits."""

from collections.abc import AsyncIterator, Callable, Container, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import httpx
import msgspec
import trio

from launcher.config import settings as config
from launcher.config.secrets import Secret
from launcher.contract.refusal import TrackerFailed
from launcher.contract.tasks import Snapshot, Task
from launcher.contract.text import one_line
from launcher.forges.remembered import Remembered
from launcher.system import clock
from launcher.system.clock import backoff, retry_after

MAX_PAGES = 200
MAX_REDIRECTS = 5
MAX_WAIT_SECONDS = 3600
KEPT_ANSWERS = 2000
LOG_BYTES, LOG_SECONDS = 2 << 20, 60

T = TypeVar("T")
NextPage = Callable[[httpx.Response], httpx.QueryParams | None]
"""Gives the next page's query, or None after the last page."""


class ForgeFailed(TrackerFailed):
    def __init__(self, problem: str, status: int | None = None) -> None:
        super().__init__(f"The tracker {problem}. The last snapshot of its tasks is kept.")
        self.problem = problem
        self.status = status


class Outage(ForgeFailed):
    """Nobody has to do anything about it."""


class RateLimited(Outage):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"limits our rate, and is left alone for {seconds:.0f} s")
        self.seconds = seconds


class Refused(ForgeFailed):
    """The forge will not make a change."""

    def __init__(self, problem: str, response: httpx.Response) -> None:
        super().__init__(problem, response.status_code)
        self.words = one_line(response.text, 300)
        with suppress(ValueError):
            self.words = one_line(msgspec.json.decode(response.content, type=_Complaint).message, 300)


class _Complaint(msgspec.Struct):
    message: str


def token_of(project: str, site: config.Site) -> Secret:
    whose = "tracker" if isinstance(site, config.Tracker) else "forge"
    return Secret(f"The {whose} of {project}", site.token_env, site.token_command)


class Tracker(Protocol):
    async def snapshot(self, known: list[Task]) -> Snapshot:
        """Reads the open tasks, and finds out what became of the `known` ones that are no longer listed."""


@dataclass(frozen=True)
class Connection:
    client: httpx.AsyncClient
    remembered: Remembered = field(default_factory=Remembered)


class Api:
    def __init__(
        self,
        connection: Connection,
        base: str,
        headers: Mapping[str, str | None],
        advice: str = "check its url, its repo and the token",
    ) -> None:
        self._client, self._remembered = connection.client, connection.remembered
        self._base = base
        self._advice = advice
        self._headers = {"accept": "application/json"} | {name: value for name, value in headers.items() if value}

    async def get(self, path: str, kind: type[T]) -> T:
        return self._decoded(await self._get(path, httpx.QueryParams()), kind)

    async def one(self, path: str, kind: type[T], gone: Container[int]) -> T | None:
        """Fetches one object. Returns None if the response's status is in `gone`."""
        _, found = await self.status_and_one(path, kind, gone)
        return found

    async def status_and_one(self, path: str, kind: type[T], gone: Container[int]) -> tuple[int, T | None]:
        response = await self._get(path, httpx.QueryParams(), gone)
        return response.status_code, None if response.status_code in gone else self._decoded(response, kind)

    async def pages(
        self, path: str, query: str, kind: type[T], next_page: NextPage, key: str | None = None
    ) -> AsyncIterator[T]:
        """Yields the items of every page. With `key`, a page is an object that has them under that name."""
        params: httpx.QueryParams | None = httpx.QueryParams(query)
        assert params is not None
        size = int(params.get("per_page") or params.get("limit") or 0)
        page = list[kind] | None  # type: ignore[valid-type]
        wrapper = msgspec.defstruct("Page", [(key, page, None)]) if key else None
        for _ in range(MAX_PAGES):
            response = await self._get(path, params)
            found: Any = self._decoded(response, wrapper or page)  # type: ignore[arg-type]
            items: list[T] = (getattr(found, key) if key else found) or []
            for item in items:
                yield item
            if (params := next_page(response)) is None:
                if len(items) >= size:  # A full last page would stay unchanged, and hide that another now follows.
                    self._remembered.answers.pop(response.url, None)
                return
            size = len(items)  # The server may give less than was asked for.
        raise ForgeFailed(f"has over {MAX_PAGES} pages at {path}")

    async def create(self, path: str, fields: Mapping[str, str], kind: type[T]) -> T:
        return self._decoded(await self.write("POST", path, fields), kind)

    async def write(self, method: str, path: str, fields: Mapping[str, str]) -> httpx.Response:
        """It follows no redirect. A read before it has found the repository's present place."""
        response = await self._request(method, self._base + path, json=fields)
        if response.is_client_error:  # Only its words tell a missing base branch from a missing permission.
            said = " ".join(response.text.split())[:500]
            raise Refused(f"answered {response.status_code} to {response.url.path} with {said}", response)
        self._check(response)
        return response

    async def end_of_file(self, path: str) -> str:
        """It may lie on another site, which gets no token."""
        url, headers, end = httpx.URL(self._base + path), self._headers, b""
        self._remembered.allowance.spend()
        with _reaching(), trio.move_on_after(LOG_SECONDS):
            for _ in range(MAX_REDIRECTS):
                async with self._client.stream("GET", url, headers=headers) as response:
                    target = response.next_request.url if response.next_request else None
                    if not target or not (target.scheme == "https" or target.host == url.host):
                        self._check(response)
                        async for piece in response.aiter_bytes():
                            end = (end + piece)[-LOG_BYTES:]
                        break
                url, headers = target, {}
        return end.decode(errors="replace")

    async def _get(self, path: str, params: httpx.QueryParams, final: Container[int] = ()) -> httpx.Response:
        """Follows a redirect unless its status is in `final`. Later requests then go straight to the new place."""
        for _ in range(MAX_REDIRECTS + 1):
            response = await self._send(self._base + path, params)
            if response.next_request is None or response.status_code in final:
                return response
            target = response.next_request.url.copy_with(userinfo=b"", query=None, fragment=None)
            if not (_same_site(response.url, target) and target.path.endswith(path)):
                raise ForgeFailed(
                    f"redirects to {str(target)[:200]}, where the token is not sent; "
                    "if it has moved there, change its url and its repo"
                )
            self._base = str(target).removesuffix(path)
        raise ForgeFailed(f"redirected over {MAX_REDIRECTS} times; {self._advice}")

    async def _send(self, address: str, params: httpx.QueryParams) -> httpx.Response:
        """An answer that came with an `ETag` is asked for only if it has changed."""
        answers = self._remembered.answers
        with _reaching():
            url = httpx.URL(address, params=params)
        earlier = answers.get(url)
        response = await self._request("GET", url, {"if-none-match": earlier.headers["etag"]} if earlier else {})
        response = earlier if earlier and response.status_code == 304 else response
        answers.pop(url, None)
        if response.is_success and "etag" in response.headers:
            answers[url] = response
        if len(answers) > KEPT_ANSWERS:
            del answers[next(iter(answers))]
        return response

    async def _request(
        self, method: str, url: str | httpx.URL, headers: Mapping[str, str] = {}, json: object = None
    ) -> httpx.Response:
        with _reaching():
            response = await self._client.request(method, url, headers={**self._headers, **headers}, json=json)
        if response.status_code != 304:
            self._remembered.allowance.spend()
        if wait := _rate_limit(response, self._remembered.times_limited):
            raise RateLimited(min(MAX_WAIT_SECONDS, wait))
        return response

    def _check(self, response: httpx.Response) -> None:
        problem = f"answered {response.status_code} to {response.url.path}"
        if response.is_server_error:
            raise Outage(problem)
        if not response.is_success:
            raise ForgeFailed(f"{problem}; {self._advice}", response.status_code)

    def _decoded(self, response: httpx.Response, kind: type[T]) -> T:
        self._check(response)
        try:
            return msgspec.json.decode(response.content, type=kind)
        except (ValueError, RecursionError) as error:
            raise ForgeFailed(f"answered {response.url.path} with something unexpected ({error})") from None


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise Outage(f"could not be reached: {str(error) or type(error).__name__}") from None


def linked_page(response: httpx.Response) -> httpx.QueryParams | None:
    """Returns the query of the `next` link. The rest of the link is ignored, so the token goes to no other host."""
    link = response.links.get("next")
    return httpx.URL(link["url"]).params if link else None


def _same_site(one: httpx.URL, other: httpx.URL) -> bool:
    """Another port may be another service, and another scheme may lack encryption, so both count as another site."""
    return (one.scheme, one.host, one.port) == (other.scheme, other.host, other.port)


def _rate_limit(response: httpx.Response, times_limited: int) -> float:
    """Returns how many seconds to wait, or 0 if the tracker does not limit us."""
    headers = response.headers
    if response.status_code not in (403, 429):
        return 0
    now = clock.wall_time()
    if (named := retry_after(headers.get("retry-after", ""), now)) is not None:
        return max(1, named - now)
    if headers.get("x-ratelimit-remaining") == "0" and (reset := headers.get("x-ratelimit-reset", "")).isdecimal():
        return max(1, int(reset) - now)
    # Only its message tells GitHub's secondary limit from a refused token. GitHub asks for a minute, then ever longer.
    if response.status_code == 429 or b"rate limit" in response.content.lower():
        return backoff(times_limited + 1, first=60, longest=MAX_WAIT_SECONDS)
    return 0
