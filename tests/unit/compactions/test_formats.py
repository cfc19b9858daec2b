"""Formats that are older or newer than Mosaic knows, and the shapes of Codex's rollouts."""

import pytest

from adapters.harnesses import pi
from adapters.harnesses.codex import rollouts
from launcher.compactions.collection import Terms, collect
from launcher.compactions.mend import mend
from launcher.compactions.scan import scan
from launcher.contract.refusal import Refusal
from tests.support.transcripts import AT, HEADER, append, boundary, compaction, line

LATER = "2026-01-02T00:00:00.000Z"
THREAD = "01a2b218-0f8e-7412-a70a-0c42d0059dbe"
ROLLOUT = f"codex-sessions/2026/01/01/rollout-2026-01-01T00-00-00-{THREAD}.jsonl"
WINDOW, WINDOW_MADE_MS = "01a2b218-10dc-7422-821c-74625214b415", 0x01A2B21810DC
UNSUPPORTED = "harness-unsupported"


def meta(version="0.177.3", **about):
    return line(type="session_meta", timestamp=AT, payload={"id": THREAD, "cli_version": version, **about})


def compacted(window=WINDOW, at=AT):
    return line(type="compacted", timestamp=at, payload={"window_id": window})


def scanned(path):
    count = scan(path)
    return count["count"], count["reason"]


@pytest.mark.parametrize(
    ("name", "content", "found"),
    [
        ("session/a.jsonl", line(type="session", id="s") + line(type="compaction", timestamp=AT), 1),
        ("session/a.jsonl", line(type="session", id="s", version=2) + compaction("1"), 1),
        ("session/a.jsonl", line(type="session", id="s", version=4) + b"[]\n", None),
        ("session/a.jsonl", line(kind="header", v=4, id="s", cwd="/") + compaction("1", at=17), 1),
        ("claude-projects/p/a.jsonl", line(type="user", sessionId="s"), None),
        ("claude-projects/p/a.jsonl", boundary("1", version="3.0.0") + boundary(..., version="3.0.0"), 1),
        (ROLLOUT, meta("0.178.0") + compacted(), 1),
        (ROLLOUT, meta("1.177.0"), None),
        (ROLLOUT, meta(history_mode="something new"), None),
        (ROLLOUT, meta("0.140.0") + compacted(1) + compacted(2, LATER), 2),
        (ROLLOUT, meta("0.140.0", forked_from_id="x") + compacted(1), None),
        (ROLLOUT, line(id=THREAD, timestamp=AT, instructions=None) + line(record_type="state"), None),
        (ROLLOUT, line(type="new_header"), None),
        (ROLLOUT + ".zst", b"\x28\xb5\x2f\xfd", None),
        ("codex-sessions/rollout-2025-04-20-a.json", b'{\n"items": []\n}', None),
    ],
    ids=range(15),
)
def test_an_unknown_format_is_unsupported_with_what_can_be_read(watched, name, content, found):
    append(transcript := watched.path / name, content)
    places = (watched.path, watched.path / name.partition("/")[0], transcript)
    assert [watched.collect(), *map(scanned, places)] == [(found, UNSUPPORTED)] * 4


def test_a_headerless_transcript_with_no_familiar_line_is_unsupported(watched):
    append(watched.claude, line(event="said"))
    assert watched.collect("claude") == scanned(watched.path) == (None, UNSUPPORTED)


def test_an_old_transcript_is_not_mended_and_counts_once_after_its_harness_has_upgraded_it(store):
    append(store.pi, line(type="session", id="s"), b"{torn\n", line(type="compaction", timestamp=AT))
    assert (store.collect(), mend(store.ledger, pi.TRANSCRIPTS, "a", "/")) == ((1, UNSUPPORTED), None)
    store.pi.write_bytes(HEADER + compaction("given") + compaction("new", LATER))
    assert store.collect() == (2, UNSUPPORTED)


def test_a_copy_with_a_new_timestamp_and_a_subagents_rollout_add_nothing(store):
    append(rollout := store.path / ROLLOUT, meta("0.150.0"))
    append(rollout.with_stem("rollout-fork"), meta(forked_from_id=THREAD), meta(), compacted(at=LATER))
    append(rollout.with_stem("rollout-helper"), meta(source={"subagent": "review"}))
    assert store.collect() == (1, None)
    append(rollout, compacted())
    append(rollout.with_stem("rollout-helper"), compacted(THREAD), b"x" * (2 << 20) + b"\n")
    assert [store.collect(read_bytes=1 << 20), *map(scanned, rollout.parents[:5])] == [(1, None)] * 6

    rollout.rename(f"{rollout}.zst")
    assert store.collect() == scanned(rollout.parents[3]) == (1, UNSUPPORTED)


def test_an_untested_codex_may_append_anything_to_a_known_rollout(store):
    append(store.path / ROLLOUT, meta(), compacted())
    for version, reason in (("0.177.3-linux-x64", None), ("0.178.0", UNSUPPORTED)):
        collect(store.ledger, Terms("codex", version, 1 << 20, 32))
        assert store.count() == (1, reason)


def test_an_announced_compaction_is_found_by_its_time(store):
    def announced(began):
        item = {"id": f"{began >> 16:08x}-{began & 0xFFFF:04x}{WINDOW[13:]}"}
        return frozenset([rollouts.announcement({"item": item, "completedAtMs": began + 20})])

    append(store.path / ROLLOUT, meta())
    assert (store.collect(announced=announced(WINDOW_MADE_MS - 20), live=True), store.more) == ((0, None), True)
    append(store.path / ROLLOUT, compacted())
    for began in (WINDOW_MADE_MS - 20, WINDOW_MADE_MS):
        assert (store.collect(announced=announced(began)), store.more) == ((1, None), False)
    assert store.collect(announced=announced(WINDOW_MADE_MS + 1)) == (1, "store-incomplete")


def test_a_file_that_has_only_a_rollouts_name_is_refused(store):
    append(store.path / ROLLOUT, (meta() + compacted()).replace(b"\n", b"\r"))
    with pytest.raises(Refusal, match="is not a transcript"):
        scan(store.path / ROLLOUT)


def test_an_empty_rollout_is_put_aside_because_codex_would_refuse_it(store):
    append(store.path / ROLLOUT)
    assert mend(store.ledger, rollouts.TRANSCRIPTS, THREAD, "/").exists()
    assert not (store.path / ROLLOUT).exists()
