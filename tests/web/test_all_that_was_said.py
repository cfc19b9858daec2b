"""The conversation loses nothing: not the agent's words, and not what the person has yet to send."""

import threading

import pytest
from playwright.sync_api import expect

from fixtures.model_replies import Break, Call, Fail, Say, shell
from fixtures.model_troubles import ERROR_EVENT
from launcher.web.markdown import markdown
from tests.support.browser import confirm
from tests.support.instance import until
from tests.support.landings import author
from tests.support.turns import ASK, WAIT_FOR_GO, asked

WARNING = "WARNING: the migration drops a table"
FILE = {"name": "picked.txt", "mimeType": "text/plain", "buffer": b"picked"}


def test_a_real_harness_keeps_its_words_between_its_calls(mosaic, harness, model, workspace, page, check_looks):
    broken = Break(3, ERROR_EVENT, pause=threading.Event())
    question = Call("ask", {"question": "Which one?"}, text="There are two ways.")
    model.script(shell(WAIT_FOR_GO, WARNING), broken, Say("Done in pkg/__init__.py"), question, Say("I wait."))
    mosaic("start", "t", "--workspace", workspace, "-m", "Migrate *.py and *.sql", "--no-wait")
    page.goto("./threads/t")
    expect(page.locator(".passage")).to_have_text([WARNING])
    expect(page.locator(".stream")).to_be_empty()
    (workspace / "go").touch()
    expect(page.locator(".stream")).to_have_text("half an")
    broken.pause.set()
    expect(page.locator(".own .prose")).to_have_text(["Done in pkg/__init__.py"])
    expect(page.locator(".incoming .prose")).to_have_text(["Migrate *.py and *.sql"])

    mosaic.post("t", "Next")
    asked(mosaic, "t")
    steps = page.locator(".passage, .calls > summary")
    expect(steps).to_have_text([WARNING, "1 tool call", "There are two ways.", "1 tool call", "I wait."])
    expect(page.locator(".waits .badge")).to_have_text("waits for an answer")
    check_looks()

    mosaic("interrupt", "t")
    model.otherwise = lambda _: Fail(400, "The provider said no")
    confirm(page, "Hand off")
    expect(page.locator("#handoff .refusal")).to_contain_text("The provider said no")
    expect(page.locator("#dock")).not_to_contain_text("{")
    page.keyboard.press("Escape")
    expect(page.locator("#handoff .refusal")).to_be_empty()


@pytest.mark.parametrize(
    "text",
    [
        f"[a]: http://example.invalid/{'x' * 24_000}\n\n{'[a] ' * 6000}",
        ("|a" * 250 + "\n" + "|-" * 250 + "\na" * 250 + "\n\n") * 30,
    ],
    ids=["references", "tables"],
)
def test_a_page_is_not_much_larger_than_its_text(text):
    assert len(text) <= len(markdown(text)) + 1000 < 3 * len(text)


def test_a_draft_keeps_its_file_and_arrives_once_when_its_answer_is_lost(mosaic, page):
    mosaic("start", "t")
    page.goto("./threads/t")
    page.get_by_label("Message to t").fill("Look")
    page.get_by_label("Attach").set_input_files(FILE)
    page.get_by_role("link", name="Events").click()
    page.get_by_role("link", name="Conversation").click()
    expect(page.get_by_label("Remove picked.txt")).to_be_visible()

    page.route("**/do/message.send", lambda route: (route.fetch(), route.abort()), times=1)
    page.get_by_role("button", name="Send", exact=True).click()
    expect(page.locator("#composer .refusal")).to_contain_text("does not answer")
    page.reload()
    expect(page.get_by_label("Remove picked.txt")).to_be_visible()
    page.get_by_role("button", name="Send", exact=True).click()
    expect(page.get_by_label("Message to t")).to_have_value("")
    (request,) = [row for row in mosaic.log("t") if row["class"] == "REQUEST"]
    assert "/picked.txt" in request["text"]
    page.reload()
    expect(page.get_by_label("Message to t")).to_have_value("")
    expect(page.locator("#composer:not([aria-busy]) #attached")).to_be_empty()


def test_drafts_do_not_pass_to_a_new_thread_of_the_same_name(mosaic, repo, page):
    author(mosaic, repo, "t")
    page.goto("./threads/t")
    page.get_by_label("Message to t").fill("For the old one")
    page.goto("./threads/t/review")
    page.get_by_label("Comment on line 1").click()
    page.keyboard.type("Also for the old one")
    expect(page.locator("#drafts li")).to_have_count(1)
    page.goto("./board")
    mosaic("rm", "t", "--force")
    author(mosaic, repo, "t")
    page.goto("./threads/t/review")
    expect(page.locator(".file")).to_have_count(1)
    expect(page.locator("#drafts li, .comment")).to_have_count(0)
    page.goto("./threads/t")
    expect(page.get_by_label("Message to t")).to_have_value("")


def test_a_fork_shows_where_it_came_from_and_what_it_remembers(mosaic, repo, page, check_looks):
    mosaic("start", "t", "--repo", repo, "-m", "SH echo one")
    mosaic.ask("t", "SH echo later")
    mosaic("fork", "t", "u", "--at", 1)
    page.goto("./threads/u")
    expect(page.locator("#origin > p")).to_contain_text("u is a fork of t after its turn 1.")
    expect(page.locator("#remembered .prose")).to_have_text(["SH echo one", "one"])
    expect(page.get_by_text("No messages yet.")).to_have_count(0)
    check_looks()


def test_a_message_from_an_earlier_page_is_shown_and_one_that_is_dropped_says_so(mosaic, page):
    mosaic("start", "t", "-m", "SH echo first")
    message = mosaic.post("t", ASK)
    asked(mosaic, "t")
    page.goto(f"./threads/t?before={message}")
    page.get_by_label("Message to t").fill("Behind the question")
    page.get_by_role("button", name="Send", exact=True).click()
    expect(page.locator(".waits .badge")).to_have_text(["waits for an answer", "queued"])
    expect(page.get_by_label("Message to t")).to_have_value("")
    mosaic("stop", "t")
    expect(page.locator(".own .badge")).to_have_text(["failed", "dropped"])
    expect(page.locator(".own").last).to_contain_text("was dropped: the thread was stopped")
    until(lambda: "was dropped: the thread was stopped" in mosaic.run("log", "t").stdout)
