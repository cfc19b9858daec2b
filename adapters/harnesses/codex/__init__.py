"""Codex, as `codex app-server`."""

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
