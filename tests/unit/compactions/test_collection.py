import hashlib
import os
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.transcripts import AT, HEADER, append, boundary, compaction, line, message


def test_the_ledger_has_the_documented_format(store):
    append(store.pi, HEADER, message("x" * 5000), compaction("1"))
    store.collect()
    at, content = store.ledger.count()["at"], store.pi.read_bytes()
    tail = hashlib.sha256(content[-4096:]).hexdigest()
    assert [record for kind in ("compaction", "cursor", "collected") for record in store.records(kind)] == [
        {"v": 1, "kind": "compaction", "entry": "1", "completedAt": AT, "stream": "a.jsonl", "at": at},
        {"v": 1, "kind": "cursor", "stream": "a.jsonl", "bytes": len(content), "tail": tail, "at": at},
        {"v": 1, "kind": "collected", "at": at, "known": True, "reason": None, "harness": "pi", "version": "1.2.3"},
    ]
    assert at.endswith("Z")
    assert store.file.stat().st_mode & 0o777 == 0o600
    store.collect()
    assert (len(store.records("cursor")), len(store.records("collected")), store.more) == (1, 2, False)


@pytest.mark.parametrize(
    ("change", "count"),
    [
        (lambda path: path.write_bytes(HEADER), 1),
        (lambda path: path.write_bytes(b""), 1),
        (lambda path: path.write_bytes(HEADER + compaction("2")), 2),
        (lambda path: path.unlink(), 1),
    ],
    ids=["shorter", "emptied", "changed", "gone"],
)
def test_history_that_was_tampered_with_is_incomplete_for_good_and_no_lower(store, change, count):
    append(store.pi, HEADER, compaction("1"))
    store.collect()
    change(store.pi)
    assert store.collect() == (count, "store-incomplete")
    assert not store.pi.exists() or store.records("cursor")[-1]["bytes"] == store.pi.stat().st_size
    store.pi.write_bytes(HEADER + compaction("1"))
    store.collect()
    assert store.collect() == (count, "store-incomplete")


@pytest.mark.parametrize(
    "make",
    [os.mkfifo, os.mkdir, lambda path: path.symlink_to("../host.jsonl"), lambda path: append(path, compaction("2"))],
    ids=["fifo", "folder", "symlink", "headerless"],
)
def test_a_stream_that_cannot_be_read_is_unreadable_until_a_clean_collection(store, make):
    append(store.path / "host.jsonl", HEADER, compaction("secret"))
    append(store.pi, HEADER, compaction("1"))
    make(odd := store.pi.with_name("0.jsonl"))
    assert store.collect() == store.collect() == (1, "store-unreadable")
    odd.rmdir() if odd.is_dir() else odd.unlink()
    assert store.collect() == (1, None)


def test_blank_lines_do_not_get_a_stream_past_the_header_check(store):
    append(store.pi, b"\n")
    assert store.collect() == (0, None)
    append(store.pi, compaction("1"))
    assert store.collect() == (None, "store-unreadable")


def test_a_folder_that_cannot_be_listed_is_unreadable_and_its_streams_are_not_gone(watched):
    append(watched.claude, boundary("1"))
    watched.collect("claude")
    moved = watched.claude.parent.rename(watched.path / "moved")
    watched.claude.parent.symlink_to(moved)
    append(moved / "a.jsonl", boundary("2"))
    assert watched.collect("claude") == (1, "store-unreadable")
    watched.claude.parent.unlink()
    moved.rename(watched.claude.parent)
    assert watched.collect("claude") == (2, None)


def test_of_several_problems_the_gravest_is_recorded(store):
    append(store.pi, HEADER, message("x" * 500))
    os.mkfifo(store.pi.with_name("0.jsonl"))
    assert store.collect(read_bytes=200)[1] == "store-unreadable"
    append(store.pi.with_name("1.jsonl"), HEADER, b"bad\n")
    assert store.collect(read_bytes=200)[1] == "store-incomplete"


def test_the_byte_limit_spans_streams_and_leaves_cursors_at_whole_lines(store):
    for name in "ab":
        append(store.pi.with_stem(name), HEADER, compaction(f"{name}1"), compaction(f"{name}2"))
    size = store.pi.stat().st_size
    assert store.collect(read_bytes=2 * size - 1) == (3, "not-collected")
    assert [record["bytes"] for record in store.records("cursor")] == [size, size - len(compaction("b2"))]
    assert store.more
    assert store.collect(read_bytes=len(compaction("b2"))) == (4, None)


def test_a_line_longer_than_the_budget_is_never_passed(store):
    append(store.pi, HEADER, message("x" * 1000), compaction("1"))
    assert store.collect(read_bytes=500) == store.collect(read_bytes=500) == (None, "not-collected")
    assert not store.more
    assert store.collect(read_bytes=2000) == (1, None)


def test_the_stream_limit_opens_the_first_by_name_and_still_sees_what_is_gone(store):
    for name in "cab":
        append(store.pi.with_stem(name), HEADER, compaction(name))
    assert store.collect(streams=2) == (2, "not-collected")
    assert [record["stream"] for record in store.records("cursor")] == ["a.jsonl", "b.jsonl"]
    assert store.collect(streams=3) == (3, None)
    assert store.collect(streams=1) == (3, "not-collected")
    store.pi.with_stem("c").unlink()
    assert store.collect(streams=1) == (3, "store-incomplete")


def test_a_sparse_stream_is_not_held_in_memory(store):
    append(store.pi, HEADER)
    os.truncate(store.pi, 10 << 30)
    tracemalloc.start()
    try:
        assert store.collect() == (None, "not-collected")
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()


def test_a_file_name_that_is_not_utf8_keeps_its_cursor(store):
    append(store.pi.with_name(os.fsdecode(b"\xff.jsonl")), HEADER, compaction("1"))
    assert store.collect() == store.collect() == (1, None)
    assert len(store.records("cursor")) == 1


@pytest.mark.parametrize("adapter", ["claude", "pi"])
def test_claude_history_from_before_the_ledger_is_unsupported_for_good(store, adapter):
    append(store.claude, boundary("1"))
    assert store.collect(adapter) == (None, "harness-unsupported")
    assert store.records("cursor") == []
    assert store.collect(adapter) == (1, "harness-unsupported")


def test_a_claude_folder_that_cannot_be_read_records_nothing_and_is_asked_about_again(store):
    (folder := store.path / "claude-projects").touch()
    with pytest.raises(NotADirectoryError):
        store.collect("claude")
    assert not store.file.exists()
    folder.unlink()
    folder.mkdir()
    assert store.collect("claude") == (0, None)


def test_an_announced_compaction_is_awaited_while_the_run_lives_and_missed_after_it(watched):
    announced = frozenset({"1", "2"})
    append(watched.claude, boundary("1"))
    assert (watched.collect("claude", announced=announced, live=True), watched.more) == ((1, None), True)
    append(watched.claude, boundary("2"))
    assert watched.collect("claude", announced=announced, read_bytes=10) == (1, "not-collected")
    assert (watched.collect("claude", announced=announced), watched.more) == ((2, None), False)
    assert watched.collect("claude", announced=announced | {"3"}) == (2, "store-incomplete")


STEPS = st.one_of(
    st.tuples(st.just("compact"), st.integers(0, 3), st.tuples(st.sampled_from("xy"), st.integers(0, 5))),
    st.tuples(st.just("say"), st.integers(0, 3), st.integers(0, 300)),
    st.tuples(st.just("flush"), st.integers(0, 3), st.integers(1, 400)),
    st.tuples(st.just("fork"), st.integers(0, 3), st.integers(0, 10)),
    st.tuples(st.just("collect"), st.integers(1, 5), st.integers(1, 1500)),
)


@settings(max_examples=150)
@given(st.lists(STEPS, min_size=10, max_size=40))
def test_for_any_history_a_known_count_is_a_recount_and_a_bound_is_below_it(new_store, steps):
    store = new_store()
    streams, written, ledger = [[HEADER]], [0], b""

    def flush(number, size):
        due = b"".join(streams[number])[written[number] :][:size]
        append(store.pi.with_stem(str(9 - number)), due)
        written[number] += len(due)

    def collect(**limits):
        nonlocal ledger
        count, reason = store.collect(**limits)
        lines = [line for path in store.path.glob("session/*") for line in path.read_bytes().split(b"\n")[:-1]]
        recount = len({line for line in lines if line.startswith(b'{"type": "compaction"')})
        assert count == recount if reason is None else reason == "not-collected" and (count or 0) <= recount
        assert reason is None or count != 0
        assert len(store.records("compaction")) == (count or 0)
        assert store.file.read_bytes().startswith(ledger)
        ledger = store.file.read_bytes()
        return reason

    for step, which, what in steps:
        number = which % len(streams)
        if step == "compact":
            streams[number].append(line(type="compaction", id=what[0], timestamp=str(what[1])))
        elif step == "say":
            streams[number].append(message("x" * what))
        elif step == "flush":
            flush(number, what)
        elif step == "fork":
            streams.append(streams[number][: what + 1])
            written.append(0)
        else:
            collect(streams=which, read_bytes=what)
    for number in range(len(streams)):
        flush(number, None)
    assert collect() is None
