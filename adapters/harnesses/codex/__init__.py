"""Codex, as `codex app-server`.

- `command` may be npm's launcher or the native program. A ChatGPT login is not used.
- `settings` are the keys of its `config.toml`. Mosaic fixes the model, the provider, approvals and Codex's own sandbox,
  which cannot start inside Mosaic's. Plugins, apps, analytics and update checks are off, and so is web search unless
  `serverTools` lists it.
- The role's prompt and your `instructions` are its global `AGENTS.md`. A repository's `AGENTS.md` and skills always
  apply.
- An interrupt ends the turn's commands and its subagents. A server that an earlier turn started goes on.
- Its subagents' spend counts, and their text, calls and compactions do not show. A form from an MCP server is declined.
- It does not report the script around its commands, input to a running command, or a call to a tool that does not
  exist. So `mosaic log --tools` and `repeatLimit` do not see those.
- Of a model's settings it takes only `contextWindow`. That cannot exceed its own limit for the model, which is 272,000
  tokens for one that it does not know.
- A message of over 1,048,576 characters enters the conversation before its turn begins, and may be compacted unread.
- Its transcripts are `codex-sessions/YYYY/MM/DD/rollout-*.jsonl`. A compaction is a line whose `type` is `compacted`,
  and its key is `payload.window_id`. The count is exact for 0.145 to 0.177. Nothing is read from a compressed rollout.
"""

from adapters.adapter import OPENAI_RESPONSES, Adapter
from adapters.harnesses.codex import settings
from adapters.harnesses.codex.driver import CodexDriver
from adapters.harnesses.codex.rollouts import TRANSCRIPTS

ADAPTER = Adapter(
    settings.invoke,
    CodexDriver,
    TRANSCRIPTS,
    title="Codex",
    apis=(OPENAI_RESPONSES,),
    usual_model="openai/gpt-6.2-sol",
    efforts=("low", "medium", "high", "xhigh", "max"),
    package="@openai/codex",
    manifest="codex-package.json",
    has_mcp=lambda version: True,
    has_handshake=True,
    is_strict=True,
    can_continue=True,
    reports_every_call=False,
    can_steer=True,
    can_compact=True,
    has_terminal_ui=True,
    headers=("x-codex-", "x-openai-subagent", "x-openai-internal-codex-", "originator", "thread-id"),
    places=settings.PLACES,
    oldest_node=(16, 0),
    tested=("0.177.3",),
)
