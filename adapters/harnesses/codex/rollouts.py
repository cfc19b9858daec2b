"""Codex's transcripts, which it calls rollouts.

A rollout is `YYYY/MM/DD/rollout-TIME-THREAD.jsonl`, and its first line describes it. A fork begins a rollout for a
new thread, and a revert begins `rollout-TIME-THREAD_ID.jsonl` for the same one. Neither copies the history: the
first line says how many bytes of which earlier rollout come before it.
"""

import re

from adapters.adapter import Heading, MendRules, TranscriptFormat, period
from adapters.protocol.lines import Json
from adapters.protocol.prompt import now, timestamp

COUNTED = range(145, 178)
"""The 0.x releases that Mosaic counts exactly. Any release may change the format, so a newer one is not trusted."""

_HEADER = "session_meta"
_BODY = ("response_item", "event_msg", "turn_context", "world_state", "compacted")
_FILE_NAME = re.compile(r"rollout-.*\.(jsonl|jsonl\.zst|json)")
_STEM = re.compile(r"rollout-[0-9-]{10}T[0-9-]{8}-([0-9a-f-]{36})(?:_([0-9a-f-]{36}))?")
_TIMED_ID = re.compile(r"(0[0-9a-f]{7})-([0-9a-f]{4})-7[0-9a-f-]{21}")
"""A UUID of version 7, which begins with the millisecond in which it was made."""


def announcement(completed: Json) -> str | None:
    """Given the `item/completed` of a compaction, return the period in which its entry was made.

    The entry does not repeat the item's id, so it can be told only by its time.
    """
    began, ended = _time_in(completed["item"].get("id")), completed.get("completedAtMs")
    return period(began, timestamp(ended)) if began and isinstance(ended, int) and 0 < ended < 1 << 48 else None


def _time_in(name: object) -> str | None:
    found = _TIMED_ID.fullmatch(name) if isinstance(name, str) else None
    return timestamp(int(found[1] + found[2], 16)) if found else None


def _is_counted(version: object) -> bool:
    """The npm package of the native program adds its platform to the version."""
    release = re.fullmatch(r"0\.([0-9]{1,9})\.[0-9]+(-linux-\w+)?", version) if isinstance(version, str) else None
    return release is not None and int(release[1]) in COUNTED


def _recognises(line: Json) -> bool:
    is_oldest_header = "type" not in line and line.keys() >= {"id", "timestamp", "instructions"}
    return line.get("type") == _HEADER or is_oldest_header


def _heading(first: Json) -> Heading | None:
    if first.get("type") in _BODY:
        return None
    if first.get("type") != _HEADER or not isinstance(about := first.get("payload"), dict):
        return Heading(is_known=False)

    def key(entry: Json) -> tuple[object, object] | None:
        # A fork of a thread from before 0.151 copies its entries with new timestamps. Their window's id stays.
        window = payload.get("window_id") if isinstance(payload := entry.get("payload"), dict) else None
        if made := _time_in(window):
            return window, made
        if is_known:
            return window, entry.get("timestamp")
        # Without such an id, a fork's own compactions cannot be told from those that it copied.
        return None if about.get("forked_from_id") else (about.get("id"), entry.get("timestamp"))

    is_known = _is_counted(about.get("cli_version")) and about.get("history_mode") in (None, "legacy", "paginated")
    source = about.get("source")
    is_subagents = bool(about.get("parent_thread_id")) or (isinstance(source, dict) and "subagent" in source)
    match about.get("history_base"):
        case {"thread_id": str(name), "end_byte_offset": int(size)}:
            return Heading(is_known, about.get("cwd"), is_subagents, (name, size), key)
    return Heading(is_known, about.get("cwd"), is_subagents, None, key)


def _names(stem: str) -> tuple[str, str]:
    found = _STEM.fullmatch(stem)
    return (found[1], found[2] or found[1]) if found else (stem, stem)


def _header(cwd: str, transcript: str) -> Json:
    about = {"id": transcript, "timestamp": now(), "cwd": cwd, "originator": "mosaic", "history_mode": "paginated"}
    payload = {**about, "cli_version": f"0.{COUNTED[-1]}.0"}
    return {"timestamp": now(), "ordinal": 0, "type": _HEADER, "payload": payload}


TRANSCRIPTS = TranscriptFormat(
    harness="Codex",
    folder="codex-sessions",
    depth=3,
    header=_HEADER,
    compaction={"type": "compacted"},
    entry="payload",
    recognises=_recognises,
    heading=_heading,
    written_by=_is_counted,
    file_name=_FILE_NAME,
    names=_names,
    mending=MendRules(b'{"timestamp":"', header=_header, needs_header=True),
)
