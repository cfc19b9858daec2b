import errno
import os
import threading

import pytest

from launcher.compactions import ledger
from launcher.compactions.verdict import Collected
from tests.support.transcripts import AT, HEADER, append, compaction, line

FOUND = line(v=1, kind="compaction", entry="1", completedAt=AT, stream="a.jsonl", at=AT)


def collected(reason=None, **changes):
    return line(**{"v": 1, "kind": "collected", "at": AT, "known": not reason, "reason": reason} | changes)


@pytest.mark.parametrize(
    ("lines", "count"),
    [
        ([], (None, "not-collected")),
        ([FOUND], (1, "not-collected")),
        ([collected()], (0, None)),
        ([b"\xef\xbb\xbf", FOUND, b"\r\n", FOUND, collected(extra="from another launcher")], (1, None)),
        ([FOUND, b"bad\n", collected()], (1, "store-incomplete")),
        ([collected(), FOUND[:-1]], (None, "store-incomplete")),
        ([b"{"], (None, "store-incomplete")),
        ([collected(v=2)], (None, "store-incomplete")),
        ([collected("bored")], (None, "store-incomplete")),
        ([line(v=1, kind="cursor", stream="a", bytes=-1, tail="", at=AT), collected()], (None, "store-incomplete")),
        ([line(v=1, kind="cursor", stream="a", bytes=0, tail="", at=AT), collected()], (0, None)),
        ([collected("harness-unsupported"), b"bad\n"], (None, "store-incomplete")),
        ([collected("store-incomplete"), collected("harness-unsupported"), collected()], (None, "harness-unsupported")),
        ([FOUND, collected("store-incomplete"), collected()], (1, "store-incomplete")),
        ([collected(), collected("store-unreadable")], (None, "store-unreadable")),
        ([collected("store-unreadable"), collected("not-collected")], (None, "not-collected")),
        ([collected("store-unreadable"), collected("not-collected"), collected()], (0, None)),
        ([collected(known=False)], (None, "not-collected")),
    ],
)
def test_the_first_row_that_applies_decides(store, lines, count):
    append(store.file, *lines)
    assert store.count() == count


def test_a_missing_ledger_is_not_collected(store):
    assert store.ledger.count() == {"count": None, "known": False, "reason": "not-collected", "at": None}


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo, lambda path: path.symlink_to("other")])
def test_a_ledger_that_is_no_regular_file_is_neither_read_nor_written(store, make):
    append(store.path / "other", collected())
    make(store.file)
    for action in (store.ledger.count, store.collect):
        with pytest.raises(OSError, match="compactions"):
            action()
    assert (store.path / "other").read_bytes() == collected()


@pytest.mark.parametrize(("torn", "reason"), [(FOUND[:20], "store-incomplete"), (FOUND[:-1], None)])
def test_after_a_torn_line_the_next_write_starts_on_a_fresh_one(store, torn, reason):
    append(store.file, torn)
    append(store.pi, HEADER, compaction("2"))
    assert store.collect() == (1 if reason else 2, reason)
    assert store.file.read_bytes().startswith(torn + b"\n{")


def test_a_write_that_fails_halfway_is_not_believed(store, monkeypatch):
    store.collect()
    real = os.write

    def fill_up(descriptor, data):
        real(descriptor, data[:10])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "write", fill_up)
        store.collect()
    assert store.count() == (None, "store-incomplete")


def test_an_unchanged_ledger_is_not_read_again_and_a_changed_one_is(store, monkeypatch):
    store.collect()
    with monkeypatch.context() as patch:
        patch.setattr(ledger, "whole_lines", None)
        store.ledger.append([Collected(1, AT, True)])
        assert store.ledger.count_if_unchanged() == store.ledger.count()
        assert store.ledger.count()["count"] == 0
    append(store.file, FOUND)
    assert store.ledger.count_if_unchanged() is None
    assert store.count() == (1, None)
    assert store.ledger.count_if_unchanged()["count"] == 1
    store.file.unlink()
    assert store.count() == (None, "not-collected")


def test_a_read_that_races_an_append_never_sees_half_a_line(store, monkeypatch):
    store.collect()
    real, seen, readers = os.write, [], []

    def write_slowly(descriptor, data):
        written = real(descriptor, data[:40])
        readers.append(threading.Thread(target=lambda: seen.append(store.ledger.count()["reason"])))
        readers[-1].start()
        readers[-1].join(0.02)
        return written

    monkeypatch.setattr(os, "write", write_slowly)
    assert store.collect() == (0, None)
    for reader in readers:
        reader.join()
    assert len(seen) > 1
    assert set(seen) == {None}
