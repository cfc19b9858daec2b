"""What all trackers share: their interface, authenticated GET requests, paging and rate limits."""

import time
from collections.abc import AsyncIterator, Callable, Container
from typing import Protocol, TypeVar

import httpx
import msgspec

from launcher.contract.refusal import Code, Refusal
from launcher.records.tasks import Task

MAX_PAGES = 200

T = TypeVar("T")


class TrackerFailed(Refusal):
    def __init__(self, problem: str, retry_after: float = 0) -> None:
        super().__init__(Code.TRACKER_FAILED, f"The tracker {problem}. The last snapshot of its tasks is kept.")
        self.retry_after = retry_after


class Tracker(Protocol):
    def open_tasks(self) -> AsyncIterator[Task]: ...

    async def task(self, number: str) -> Task | None:
        """Returns the task with this number, or None if it was deleted or moved out of the project."""


class Api:
    def __init__(self, client: httpx.AsyncClient, base: str, authorization: str | None) -> None:
        self._client = client
        self._base = base
        self._headers = {"accept": "application/json"} | ({"authorization": authorization} if authorization else {})

    async def one(self, path: str, kind: type[T], gone: Container[int]) -> T | None:
        """Fetches one object. Returns None if the response's status is in `gone`."""
        response = await self._get(path, httpx.QueryParams())
        return None if response.status_code in gone else _decoded(response, kind)

    async def pages(
        self, path: str, query: str, kind: type[T], next_page: Callable[[httpx.Response], httpx.QueryParams | None]
    ) -> AsyncIterator[T]:
        """Yields the items of every page. `next_page` gives the next page's query, or None after the last page."""
        params: httpx.QueryParams | None = httpx.QueryParams(query)
        for _ in range(MAX_PAGES):
            assert params is not None
            response = await self._get(path, params)
            for item in _decoded(response, list[kind] | None) or ():  # type: ignore[arg-type, valid-type]
                yield item
            if (params := next_page(response)) is None:
                return
        raise TrackerFailed(f"has over {MAX_PAGES} pages of open tasks")

    async def _get(self, path: str, params: httpx.QueryParams) -> httpx.Response:
        try:
            return await self._client.get(self._base + path, params=params, headers=self._headers)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise TrackerFailed(f"could not be reached: {str(error) or type(error).__name__}") from None


def linked_page(response: httpx.Response) -> httpx.QueryParams | None:
    """Returns the query of the `next` link. The rest of the link is ignored, so the token goes to no other host."""
    link = response.links.get("next")
    return httpx.URL(link["url"]).params if link else None


def _decoded(response: httpx.Response, kind: type[T]) -> T:
    if wait := _rate_limit(response):
        raise TrackerFailed(f"limits our rate, and is left alone for {wait:.0f} s", wait)
    if response.status_code != 200:
        advice = "; check its url, its repo and the token" if response.status_code < 500 else ""
        raise TrackerFailed(f"answered {response.status_code} to {response.url.path}{advice}")
    try:
        return msgspec.json.decode(response.content, type=kind)
    except (ValueError, RecursionError) as error:
        raise TrackerFailed(f"answered {response.url.path} with something unexpected ({error})") from None


def _rate_limit(response: httpx.Response) -> float:
    """Returns how many seconds the tracker asks us to wait, up to an hour, or 0 if it does not limit us."""
    headers = response.headers
    if response.status_code not in (403, 429):
        return 0
    if (after := headers.get("retry-after", "")).isdecimal():
        return min(3600, max(1, int(after)))
    if headers.get("x-ratelimit-remaining") == "0" and (reset := headers.get("x-ratelimit-reset", "")).isdecimal():
        return min(3600, max(1, int(reset) - time.time()))
    return 60 if response.status_code == 429 else 0
