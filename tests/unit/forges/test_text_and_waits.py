import pytest
import trio

from fixtures.tracker_server import TrackerServer
from launcher.config.settings import Tracker
from launcher.forges.github.issues import GitHubIssues
from launcher.forges.html_text import as_text
from launcher.forges.http import Connection, RateLimited
from launcher.forges.remembered import Remembered
from launcher.gateway.egress.outbound import http_client


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<p></p>", ""),
        ("plain, a < b\nand more", "plain, a < b\nand more"),
        ("<h2>Goal</h2>\n<p>A &amp; <strong>B</strong><br>C</p>", "## Goal\n\nA & **B**  \nC"),
        ('<p>See <a href="https://example.org/">this</a></p>', "See [this](https://example.org/)"),
        ("<pre><code>if a:\n    b</code></pre><p><code>c</code></p>", "```\nif a:\n    b\n```\n\n`c`"),
        ("<ol><li><p>a</p><ul><li><p>b</p></li></ul></li><li><p>c</p></li></ol>", "1. a\n\n   - b\n2. c"),
        ('<ul><li data-checked="true"><label><input></label><div><p>a</p></div></li></ul>', "- [x] a"),
        ("<table><tr><th><p>a</p></th></tr><tr><td>1</td></tr></table>", "| a |\n| --- |\n| 1 |"),
        ('<p><img data-src="/a.png" src="#"> snake_case</p>', "![](/a.png) snake_case"),
    ],
)
def test_a_description_becomes_text(html, text):
    assert as_text(html) == text


@pytest.mark.parametrize("html", ["<div>" * 5000 + "deep", "<p>deep</p><![x"], ids=["nested", "malformed"])
def test_html_that_cannot_be_converted_keeps_its_words(html):
    assert "deep" in as_text(html)


@pytest.mark.parametrize(("times_limited", "seconds"), [(0, 60), (2, 240), (50, 3600)])
def test_a_limit_that_names_no_time_is_waited_out_for_ever_longer(times_limited, seconds):
    async def poll():
        async with http_client({}) as client:
            tracker = Tracker(kind="github", url=server.url, repo="o/r")
            await GitHubIssues(Connection(client, Remembered(times_limited=times_limited)), tracker, "token").snapshot(
                []
            )

    with TrackerServer("token") as server, pytest.raises(RateLimited) as limited:
        server.trouble[1] = (403, {}, {"message": "You exceeded a secondary rate limit"})
        trio.run(poll)
    assert limited.value.seconds == seconds
