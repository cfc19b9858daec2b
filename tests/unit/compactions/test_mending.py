"""The shapes that a full disk leaves in a transcript. test_full_disk.py has the real harnesses."""

import hashlib
import json

import pytest
import trio

from adapters.harnesses import claude, pi
from launcher.compactions.ledger import Ledger
from launcher.compactions.mend import mend
from launcher.engine.runs import memory_copy
from launcher.records.checkpoints import TranscriptPosition


def line(**fields):
    return json.dumps({**fields, "timestamp": "2026-01-01T00:00:00.000Z"}, separators=(",", ":")).encode() + b"\n"


def said(name, parent, role="user"):
    return line(type="message", id=name, parentId=parent, message={"role": role, "content": [{"type": "text"}]})


HEADER, A, B, C = line(type="session", version=3, id="s"), said("a", None), said("b", "a"), said("c", "b")


def mended(store, content, form=pi.TRANSCRIPTS):
    """Returns the transcript, and the original if one was kept."""
    transcript = store / form.folder / ("project/" * form.depth) / "main.jsonl"
    transcript.parent.mkdir(parents=True)
    transcript.write_bytes(content)
    original = mend(Ledger(store), form, "main", "/workspace")
    assert mend(Ledger(store), form, "main", "/workspace") is None
    return transcript, original


@pytest.mark.parametrize(
    ("content", "chain"),
    [
        (HEADER + A + B[:30], {"a": None}),
        (HEADER + A + B[:30] + C, {"a": None, "c": "a"}),
        (HEADER + A + B[: B.index(b"}") + 1] + C, {"a": None, "c": "a"}),
        (HEADER + A + B[:-1] + C, {"a": None, "b": "a", "c": "b"}),
        (HEADER + A + C, {"a": None, "c": "a"}),
        (
            HEADER + A + said("r", "b", "toolResult") + said("q", "r", "toolResult") + said("d", "q"),
            {"a": None, "d": "a"},
        ),
        (HEADER[:20] + B + C, {"b": None, "c": "b"}),
    ],
    ids=["torn", "glued", "torn after an object", "no newline", "lost whole", "results of a lost call", "no header"],
)
def test_every_whole_entry_is_on_the_chain_again(tmp_path, content, chain):
    transcript, original = mended(tmp_path, content)
    header, *entries = map(json.loads, transcript.read_bytes().splitlines())
    assert (header["type"], {entry["id"]: entry["parentId"] for entry in entries}) == ("session", chain)
    assert (original.read_bytes(), Ledger(tmp_path).count()["reason"]) == (content, "store-incomplete")


def test_a_sound_transcript_is_left_alone(tmp_path):
    transcript, original = mended(tmp_path, content := HEADER + A + b"\n" + B + said("fork", "a"))
    assert (transcript.read_bytes(), original) == (content, None)


def test_claude_codes_conversation_is_not_linked_to_a_subagents(tmp_path):
    first, aside = line(parentUuid=None, uuid="a"), line(parentUuid="x", uuid="s", isSidechain=True)
    content = first + aside + b'{"parentUuid":"a","mess' + line(parentUuid="b", uuid="c")
    transcript, _ = mended(tmp_path, content, claude.TRANSCRIPTS)
    assert transcript.read_bytes() == first + aside + line(parentUuid="a", uuid="c")


def test_an_undo_finds_a_place_that_lies_after_the_damage(tmp_path):
    _, original = mended(tmp_path / "old", content := HEADER + A + B[:30] + C)
    place = TranscriptPosition("session", "main.jsonl", len(content), hashlib.sha256(content).hexdigest())
    trio.run(trio.to_thread.run_sync, memory_copy.copy_memory, tmp_path / "old", place, tmp_path / "new", 1 << 20)
    assert (tmp_path / "new/session/main.jsonl").read_bytes() == original.read_bytes()


def test_a_flood_of_bad_lines_is_left_alone_and_a_stop_does_not_wait_for_the_reading(tmp_path):
    flood = HEADER + A + b"torn\n" * 20_000
    transcript, original = mended(tmp_path, flood)
    assert (transcript.read_bytes(), original) == (flood, None)

    def stopped():
        raise InterruptedByStop

    transcript.write_bytes(HEADER + A + B[:30])
    with pytest.raises(InterruptedByStop):
        mend(Ledger(tmp_path), pi.TRANSCRIPTS, "main", "/workspace", stopped)
    assert transcript.read_bytes() == HEADER + A + B[:30]


class InterruptedByStop(BaseException):
    pass
