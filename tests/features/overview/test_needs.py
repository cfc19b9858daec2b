"""What waits for a person, and the commands and the key that settle it."""

import sys

from tests.support.instance import until
from tests.support.top import drive
from tests.support.turns import ASK, asked


def listed(mosaic):
    with mosaic.client() as client:
        return [(need["kind"], need["thread"]) for need in client.needs()]


def test_each_kind_is_listed_told_once_and_settled_in_top(mosaic, tmp_path, repo):
    mosaic.configure(
        notify=[sys.executable, "-c", f"import sys; print(sys.argv[1], file=open('{tmp_path}/told', 'a'))"],
        projects={"app": {"repo": str(repo), "setup": "git branch --show-current | grep -v broken"}},
    )
    (told := tmp_path / "told").touch()
    mosaic("start", "t", "-m", ASK, "--no-wait")
    asked(mosaic, "t")
    assert until(told.read_text) == "t asks: Which colour? Options: red | blue (mosaic answer t TEXT)\n"
    for _ in range(2):
        mosaic.run("exec", "t", "--", "curl", "-s", "http://denied.invalid")
    mosaic("start", "poor", "--budget", "0")
    mosaic("start", "pm", "--role", "pm", "--repo", repo)
    mosaic.tool("pm", "launch", name="broken", role="coder", message="hello")
    mosaic.reaches("broken", "failed")
    assert [need["command"] for need in mosaic("needs")] == [
        "mosaic answer t TEXT",
        "mosaic allow t denied.invalid --continue",
        "mosaic budget poor USD",
        "mosaic resume broken",
    ]
    assert "t asks: Which colour?\n    | Options: red | blue\n    mosaic answer t TEXT\n" in mosaic.run("needs").stdout
    until(lambda: told.read_text().count("\n") == 2)
    assert told.read_text().count("Which colour") == 1
    assert "t was denied denied.invalid" in told.read_text()
    mosaic("stop", "broken")

    async def steps(app, pilot, until, screen):
        for shown, typed in (("t asks: Which", "red"), ("t was denied", "no"), ("poor has used up", "5")):
            await until(f" n  {shown}")
            await pilot.press("n", *typed, "enter")
        await until(lambda: not app.needs.display)

    drive(mosaic, steps)
    assert (listed(mosaic), mosaic.thread("poor")["budget"], mosaic.thread("t")["allowHosts"]) == ([], 5, [])
    until(lambda: "The answer from human: red" in mosaic.log("t")[-1]["text"])


def test_a_teams_hosts_and_the_question_that_a_pm_leaves_unanswered(mosaic, model, repo):
    host = model.url.removeprefix("http://")
    fetch = f"SH curl -s -o /dev/null -w '%{{http_code}}' --noproxy '' {model.url}"
    mosaic("start", "pm", "--role", "pm", "--repo", repo)
    assert (
        mosaic("wait", mosaic.tool("pm", "launch", name="a", role="coder", message=fetch)["message"])["text"] == "403"
    )
    assert listed(mosaic) == [("host", "a")]
    mosaic("allow", "pm", host, "--team", "--continue")
    assert f"has now allowed {host}" in until(lambda: mosaic.heard("pm")[1:])[0]["text"]
    later = mosaic.tool("pm", "launch", name="b", role="coder", message=fetch)["message"]
    assert (mosaic("wait", later)["text"], listed(mosaic)) == ("404", [])  # The scripted model serves no GET.
    assert f"mosaic deny b {host} --team" in mosaic.refusal("deny", "b", host, code="invalid-request")
    mosaic("deny", "b", host, "--team")
    assert (mosaic.ask("b", fetch), listed(mosaic)) == ("403", [])
    mosaic("allow", "a", "@python")
    assert "@python" in mosaic.refusal("deny", "a", "pypi.org", code="invalid-request")
    assert mosaic("deny", "a", "@python")["allowHosts"] == []

    mosaic.occupy("pm")
    mosaic.post("a", ASK)
    asked(mosaic, "a")
    assert listed(mosaic) == []
    mosaic("interrupt", "pm")  # The stub reads the question next, and only echoes it.
    assert until(lambda: listed(mosaic)) == [("question", "a")]
    mosaic("rm", "pm", "--force")
    assert mosaic("answer", "a", "red")["needs"] == []
