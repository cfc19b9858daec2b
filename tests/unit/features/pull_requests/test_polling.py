"""How much of GitHub's rate limit the real follower and driver use, on a mock clock."""

import itertools
from bisect import bisect
from dataclasses import replace
from unittest.mock import AsyncMock, Mock, patch

import httpx
import pytest
import trio

from launcher.config.settings import Forge, Project
from launcher.engine.forges import Forges
from launcher.features.pull_requests.endings import Endings
from launcher.features.pull_requests.follower import Follower
from launcher.forges.drivers import repository_of
from launcher.records.landings import LandingState
from launcher.records.pull_requests import PullRequest
from tests.unit.engine.scheduler.world import open_world

FORGE = Forge("github", "o/r", token_env="TOKEN")
HEAD, OPEN, FOR_THE_TRACKER = "a" * 40, 30, 120


class GitHub:
    def __init__(self, is_busy):
        self.charged, self.looks = [], {}
        self._versions = itertools.count() if is_busy else itertools.repeat(0)

    def answer(self, request):
        body, (*_, kind, last) = [], request.url.path.split("/")
        if kind == "pulls":
            self.looks.setdefault(last, []).append(trio.current_time())
            ends = {"head": {"ref": "mosaic/t", "sha": HEAD}, "base": {"ref": "main"}}
            body = {"number": int(last), "html_url": "https://github.com/o/r/pull/1", "state": "open", **ends}
        elif last in ("status", "check-runs"):
            body = {"statuses": [{"context": "test", "state": "success"}], "check_runs": []}
        if request.headers.get("if-none-match") == (etag := f'"{next(self._versions)}"'):
            return httpx.Response(304)
        self.charged.append(trio.current_time())
        return httpx.Response(200, json=body, headers={"etag": etag})


async def follow(folder, github, seconds):
    async with open_world(folder) as world:
        world.configure(projects={"stub": Project(forge=FORGE)})
        records = world.records
        for number in range(1, OPEN + 1):
            thread = world.add(f"t-{number}", source="/repo")
            new = PullRequest("stub", thread.id, repository_of(FORGE), "mosaic/t", number=number, head=HEAD)
            landing = records.landings.add(thread, "main", HEAD, None, via_forge=True)
            record = records.pull_requests.add(new)
            records.landings.save(replace(landing, state=LandingState.PROPOSED, pull_request_id=record.id))
        forges = Forges(world.settings, records, AsyncMock(**{"read.return_value": "token"}))
        follower = Follower(world.settings, records, forges, Mock(), Endings(records, *[None] * 6), None)
        client = Mock(side_effect=lambda *_, **__: httpx.AsyncClient(transport=httpx.MockTransport(github.answer)))
        with patch("launcher.engine.forges.http_client", client), trio.move_on_after(seconds):
            await follower.follow_forever()


async def test_while_nothing_changes_each_is_looked_at_every_minute_for_nothing(tmp_path, autojump_clock):
    await follow(tmp_path, github := GitHub(is_busy=False), 290)
    assert [len(times) for times in github.looks.values()] == [5] * OPEN and max(github.charged) == pytest.approx(0)


async def test_when_every_answer_changes_each_hour_stays_under_a_fifth_of_the_limit(tmp_path, autojump_clock):
    await follow(tmp_path, github := GitHub(is_busy=True), 2 * 3600)
    most = max(bisect(github.charged, began + 3600) - place for place, began in enumerate(github.charged))
    assert most + FOR_THE_TRACKER < 5000 / 5
    assert min(map(len, github.looks.values())) >= 8
