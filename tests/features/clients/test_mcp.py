"""`mosaic mcp`, through the official client."""

import json

import mcp

from tests.support.instance import MOSAIC, until


def client(mosaic, repo, *flags):
    return mcp.Client(mcp.StdioServerParameters(command=MOSAIC, args=["mcp", *flags], env=mosaic.environment, cwd=repo))


async def test_a_persons_own_agent_can_be_the_pm(mosaic, repo):
    async with client(mosaic, repo) as session:

        async def call(tool, **arguments):
            result = await session.call_tool(tool, arguments)
            assert not result.is_error, result
            return json.loads(result.content[0].text)

        tools = {tool.name: tool for tool in (await session.list_tools()).tools}
        assert {"launch", "send", "stop", "threads", "diff", "sessions", "close_task", "list_tasks", "get_task"} <= set(
            tools
        )
        assert tools["launch"].input_schema["required"] == ["name", "role", "message"]
        launched = await call("launch", name="fix", role="coder", message="SH echo more >> README.md; echo done")
        assert (await call("wait", message=launched["message"]))["text"] == "done\n"
        mosaic("shutdown")
        assert (await call("diff", thread="fix"))["uncommitted"] == ["README.md"]
        assert (await call("stop", thread="fix"))["owner"] == "human"


async def test_a_reader_is_offered_and_allowed_only_what_changes_nothing(mosaic, repo):
    mosaic("start", "t")
    async with client(mosaic, repo, "--reader") as session:
        assert {"threads", "stop"} & {tool.name for tool in (await session.list_tools()).tools} == {"threads"}
        refused = await session.call_tool("stop", {"thread": "t"})
    assert (refused.is_error, refused.content[0].text[:9]) == (True, "forbidden")


async def test_a_persons_own_agent_can_check_and_land(mosaic, repo):
    mosaic.configure(projects={"app": {"repo": str(repo), "check": "test -e new"}})
    mosaic("start", "fix", "--repo", repo, "-m", "SH touch new && git add new && git commit -qm New")
    async with client(mosaic, repo) as session:
        checked, queued = [await session.call_tool(tool, {"thread": "fix"}) for tool in ("check", "land")]
    assert json.loads(checked.content[0].text)["ok"] and not queued.is_error
    assert "fix has landed on main" in until(lambda: mosaic("inbox"))[0]["text"]
