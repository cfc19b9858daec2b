"""Codex's transcripts, which it calls rollouts."""

from adapters.adapter import TranscriptFormat

TRANSCRIPTS = TranscriptFormat(
    folder="codex-sessions",
    depth=3,
    header="session_meta",
    compaction={"type": "compacted"},
    entry="timestamp",
    recognises=lambda line: line.get("type") == "session_meta",
)
