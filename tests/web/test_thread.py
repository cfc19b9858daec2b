"""The pages on one thread."""

import re
from pathlib import Path

from playwright.sync_api import expect

from tests.support.browser import confirm
from tests.support.instance import until
from tests.support.turns import ASK

HOSTILE = "**bold** <script>alert(1)</script> [link](javascript:alert(1)) ![image](http://example.invalid/a.png)"
PROVIDER = {"api": "anthropic-messages", "baseUrl": "http://provider.invalid"}
PASTE = """draft => {
    const clipboardData = new DataTransfer();
    clipboardData.items.add(new File(["GIF89a"], "pasted.gif"));
    draft.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
}"""


def send(page, text, button="Send"):
    page.get_by_label("Message to t").fill(text)
    page.get_by_role("button", name=button, exact=True).dblclick()
    expect(page.get_by_label("Message to t")).to_have_value("")


def test_a_person_talks_to_a_thread_and_uses_each_control(mosaic, repo, page, check_looks):
    mosaic.configure(providers={"scripted": PROVIDER})
    workspace = Path(mosaic("start", "t", "--repo", repo)["workspace"])
    page.goto("./threads/t")
    expect(page.get_by_text("No messages yet.")).to_be_visible()
    page.get_by_label("Attach").set_input_files({"name": "picked.txt", "mimeType": "text/plain", "buffer": b"picked "})
    page.get_by_label("Message to t").evaluate(PASTE)
    send(page, f"SH touch one; echo '{HOSTILE}'")
    expect(page.locator(".own .prose strong")).to_have_text("bold")
    expect(page.locator("#conversation").locator("script, img, .prose a[href^=javascript]")).to_have_count(0)
    request, _ = mosaic("log", "t")
    assert "/picked.txt" in request["text"] and "/pasted.gif" in request["text"]
    page.get_by_text("1 tool call").click()
    page.locator(".call summary").click()
    expect(page.locator(".call .output")).to_have_text(HOSTILE)
    expect(page.get_by_label("Diff of turn 1")).to_have_attribute("href", re.compile(r"/threads/t/review\?turn=1$"))

    send(page, "SH touch two; echo '<b>so far</b>'\nSH until [ -e go ]; do sleep 0.05; done")
    expect(page.locator(".passage")).to_have_text("<b>so far</b>")
    page.reload()
    expect(page.locator(".passage")).to_have_text("<b>so far</b>")
    send(page, "Never mind")
    check_looks()
    page.locator(".waits").get_by_role("button", name="Cancel").click()
    expect(page.locator(".waits")).to_have_count(0)
    send(page, "SH echo steered\nSLEEP 600", "Steer")
    (workspace / "go").touch()
    expect(page.locator(".stream")).to_have_text("steered")
    page.reload()
    expect(page.locator(".stream")).to_have_text("steered")
    page.get_by_role("button", name="Interrupt").click()
    expect(page.locator("#turn-2")).to_contain_text("interrupted")
    expect(page.get_by_text("The same result as above.")).to_have_count(1)

    confirm(page, "Undo", "#turn-2")
    expect(page.locator("#turn-2")).to_contain_text("undone")
    expect(page.locator("#turn-1")).not_to_contain_text("undone")
    until(lambda: (workspace / "one").exists() and not (workspace / "two").exists())
    page.get_by_role("button", name="Model").click()
    page.get_by_label("New effort").fill("utmost")
    page.keyboard.press("Enter")
    expect(page.locator("#set .refusal")).to_contain_text("effort level")
    expect(page.get_by_label("New effort")).to_have_value("utmost")
    page.get_by_label("New effort").clear()
    page.get_by_label("New model").fill("scripted/other")
    page.get_by_role("button", name="Change").click()
    expect(page.locator("#thread-title")).to_contain_text("scripted/other")
    confirm(page, "Hand off")
    expect(page.get_by_text("Handed off.")).to_be_visible()
    confirm(page, "Stop")
    page.get_by_role("button", name="Resume").click()
    send(page, ASK)
    page.locator(".need").get_by_role("button", name="blue").click()
    expect(page.locator("#turn-5")).to_contain_text("answered")

    page.get_by_label("Message to t").fill("A draft")
    page.get_by_role("link", name="Sessions").click()
    expect(page.get_by_text("Its note for its successor")).to_be_visible()
    page.get_by_role("link", name="Events").click()
    check_looks()
    confirm(page, "Take this undo back")
    expect(page.get_by_text("The undo is taken back.")).to_be_visible()
    assert (workspace / "two").exists()
    page.get_by_role("link", name="Conversation").click()
    expect(page.get_by_label("Message to t")).to_have_value("A draft")
    page.locator("#turn-1").get_by_role("button", name="Fork", exact=True).click()
    page.locator("#turn-1").get_by_label("Name of the fork").fill("other")
    page.keyboard.press("Enter")
    page.wait_for_url("**/threads/other")
    forked = Path(mosaic.thread("other")["workspace"])
    until(lambda: (forked / "one").exists() and not (forked / "two").exists())


def test_a_long_conversation_is_paged_keeps_the_readers_place_and_is_marked_as_seen(mosaic, page, serve):
    mosaic("start", "t")
    with mosaic.client() as client:
        for number in range(16):
            client.ask("t", f"SH echo answer-{number}")
        client.ask("t", "\n".join(f"SH : call-{number}" for number in range(101)))
        client.ask("t", "SH yes word | head -c 150000 | tr '\\n' ' '; echo the-end")
        client.send("t", "SH echo unread")
        until(lambda: client.thread("t")["unread"] == 1)
        assert "unread" in page.request.get("./threads/t").text()
        assert client.thread("t")["unread"] == 1
        page.goto("./threads/t")
        expect(page.locator(".own").last).to_be_in_viewport()
        until(lambda: client.thread("t")["unread"] == 0)

        page.evaluate("scrollTo(0, 150)")
        expect(page.get_by_role("button", name="Go to the end")).to_be_visible()
        oldest = page.locator("#" + page.locator(".message").first.get_attribute("id"))
        place = oldest.bounding_box()
        client.send("t", "SH echo later")
        expect(page.locator(".own").last).to_contain_text("later")
        assert oldest.bounding_box() == place and client.thread("t")["unread"] == 1

    page.get_by_role("link", name="Earlier messages").click()
    expect(page.locator(".own .prose")).to_have_text([f"answer-{number}" for number in range(4)])
    expect(page.locator(".turn")).to_have_count(4)
    page.go_back()
    page.get_by_role("link", name="Read all 150,008 characters").click()
    page.get_by_role("link", name="Next").click()
    expect(page.locator("main")).to_contain_text("the-end")

    reader = serve("--read-only")
    page.goto(reader.url)
    page.goto(f"{reader.root}threads/t")
    expect(page.locator("main form")).to_have_count(0)
    page.get_by_text("101 tool calls").click()
    page.get_by_role("link", name="See all 101").click()
    page.get_by_role("link", name="Next").click()
    expect(page.locator(".call .summary")).to_have_text([": call-100"])
