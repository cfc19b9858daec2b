"""What all trackers share: their interface, authenticated requests, paging, redirects and rate limits."""

from collections.abc import AsyncIterator, Callable, Container
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

import httpx
import msgspec

from launcher.config import settings as config
from launcher.config.secrets import Secret
from launcher.contract.refusal import TrackerFailed
from launcher.contract.tasks import Snapshot, Task
from launcher.forges.trust import Remembered
from launcher.system import clock
from launcher.system.clock import backoff, retry_after

MAX_PAGES = 200
MAX_REDIRECTS = 5
MAX_WAIT_SECONDS = 3600

T = TypeVar("T")


class ForgeFailed(TrackerFailed):
    def __init__(self, problem: str) -> None:
        super().__init__(f"The tracker {problem}. The last snapshot of its tasks is kept.")
        self.problem = problem


class RateLimited(ForgeFailed):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"limits our rate, and is left alone for {seconds:.0f} s")
        self.seconds = seconds


def token_of(project: str, tracker: config.Tracker) -> Secret:
    return Secret(f"The tracker of {project}", tracker.token_env, tracker.token_command)


class Tracker(Protocol):
    async def snapshot(self, known: list[Task]) -> Snapshot:
        """Reads the open tasks, and finds out what became of the `known` ones that are no longer listed."""


@dataclass(frozen=True)
class Connection:
    """What one poll is given to reach its tracker."""

    client: httpx.AsyncClient
    pages: dict[httpx.URL, httpx.Response]
    """The pages of the last listing, for conditional requests. A whole listing replaces them."""
    times_limited: int
    """How many polls in a row have met a rate limit."""
    remembered: Remembered = field(default_factory=Remembered)


class Api:
    def __init__(
        self,
        connection: Connection,
        base: str,
        authorization: str | None,
        advice: str = "check its url, its repo and the token",
    ) -> None:
        self._connection = connection
        self._base = base
        self._advice = advice
        self._headers = {"accept": "application/json"} | ({"authorization": authorization} if authorization else {})

    async def one(self, path: str, kind: type[T], gone: Container[int]) -> T | None:
        """Fetches one object. Returns None if the response's status is in `gone`."""
        _, found = await self.status_and_one(path, kind, gone)
        return found

    async def status_and_one(self, path: str, kind: type[T], gone: Container[int]) -> tuple[int, T | None]:
        response = await self._get(path, httpx.QueryParams(), gone)
        return response.status_code, None if response.status_code in gone else self._decoded(response, kind)

    async def pages(
        self,
        path: str,
        query: str,
        kind: type[T],
        next_page: Callable[[httpx.Response], httpx.QueryParams | None],
        page_size: int | None = None,
    ) -> AsyncIterator[T]:
        """Yields the items of every page. `next_page` gives the next page's query, or None after the last page.

        With `page_size`, the next poll asks for each page only if it has changed.
        """
        params: httpx.QueryParams | None = httpx.QueryParams(query)
        kept = {}
        for _ in range(MAX_PAGES):
            assert params is not None
            response = await self._get(path, params)
            items: list[T] = self._decoded(response, list[kind] | None) or []  # type: ignore[arg-type, valid-type]
            for item in items:
                yield item
            params = next_page(response)
            # A full last page is never kept: it would stay unchanged, and hide that another page now follows it.
            if page_size and "etag" in response.headers and (params is not None or len(items) < page_size):
                kept[response.url] = response
            if params is None:
                if page_size is not None:
                    self._connection.pages.clear()
                    self._connection.pages.update(kept)
                return
            page_size = page_size and len(items)  # The server may give less than was asked for.
        raise ForgeFailed(f"has over {MAX_PAGES} pages of tasks")

    async def write(self, method: str, path: str, fields: dict[str, str], kind: type[T]) -> T:
        """It follows no redirect. A read before it has found the repository's present place."""
        try:
            url = self._base + path
            response = await self._connection.client.request(method, url, json=fields, headers=self._headers)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise ForgeFailed(f"could not be reached: {str(error) or type(error).__name__}") from None
        if wait := _rate_limit(response, 0):
            raise ForgeFailed(f"limits our rate. Try again in {wait:.0f} s")
        if response.is_client_error:  # Only its words tell a missing base branch from a missing permission.
            said = " ".join(response.text.split())[:500]
            advice = f"{self._advice}, and that the base branch is pushed"
            raise ForgeFailed(f"answered {response.status_code} to {response.url.path} with {said}; {advice}")
        return self._decoded(response, kind)

    async def _get(self, path: str, params: httpx.QueryParams, final: Container[int] = ()) -> httpx.Response:
        """Follows a redirect unless its status is in `final`. Later requests then go straight to the new place."""
        for _ in range(MAX_REDIRECTS + 1):
            response = await self._send(self._base + path, params)
            if wait := _rate_limit(response, self._connection.times_limited):
                raise RateLimited(min(MAX_WAIT_SECONDS, wait))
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
        try:
            url = httpx.URL(address, params=params)
            earlier = self._connection.pages.get(url)
            condition = {"if-none-match": earlier.headers["etag"]} if earlier else {}
            response = await self._connection.client.get(url, headers=self._headers | condition)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise ForgeFailed(f"could not be reached: {str(error) or type(error).__name__}") from None
        return earlier if earlier and response.status_code == 304 else response

    def _decoded(self, response: httpx.Response, kind: type[T]) -> T:
        if response.status_code not in (200, 201):
            advice = f"; {self._advice}" if response.status_code < 500 else ""
            raise ForgeFailed(f"answered {response.status_code} to {response.url.path}{advice}")
        try:
            return msgspec.json.decode(response.content, type=kind)
        except (ValueError, RecursionError) as error:
            raise ForgeFailed(f"answered {response.url.path} with something unexpected ({error})") from None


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
