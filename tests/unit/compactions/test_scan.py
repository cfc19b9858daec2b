import os

import pytest

from launcher.compactions.collection import Terms, collect
from launcher.compactions.files import CHUNK_BYTES
from launcher.compactions.ledger import Ledger
from launcher.compactions.scan import scan
from launcher.contract.refusal import Refusal
from tests.support.transcripts import HEADER, append, boundary, compaction, line, message


def counted(path):
    count = scan(path)
    return count["count"], count["reason"]


def test_a_store_a_folder_and_a_transcript_of_either_harness(store):
    append(store.pi, HEADER, compaction("1"))
    append(store.pi.with_stem("fork"), HEADER, compaction("1"), compaction("2"))
    append(store.pi.with_stem("empty"), b"\n")
    append(store.claude, line(type="summary"), boundary("3"))
    append(store.claude.parent / "a/subagents/agent.jsonl", boundary("4"))
    before = sorted(store.path.rglob("*"))
    places = [store.path, store.pi.parent, store.pi, store.claude.parents[1], store.claude.parent, store.claude]
    assert list(map(counted, places)) == [(count, None) for count in (3, 2, 1, 1, 1, 1)]
    assert sorted(store.path.rglob("*")) == before


def test_a_symlink_that_the_person_names_is_followed_and_one_inside_is_not(store):
    append(store.pi, HEADER, compaction("1"))
    (link := store.pi.with_stem("link")).symlink_to(store.pi)
    assert (counted(link), counted(store.pi.parent)) == ((1, None), (1, "store-unreadable"))


def test_an_unknown_count_has_its_reason(store):
    append(store.pi, HEADER, b"{torn\n")
    assert counted(store.pi) == (None, "store-incomplete")
    append(store.claude, boundary("1", version="1.0.0"))
    assert counted(store.claude) == (1, "harness-unsupported")
    store.pi.write_bytes(HEADER + compaction("1"))
    append(store.pi.with_stem("stranger"), b"text\n")
    assert counted(store.pi.parent) == (1, "store-unreadable")


@pytest.mark.parametrize(("adapter", "count"), [("command", (None, "harness-unsupported")), ("pi", (0, None))])
def test_an_empty_store_counts_as_zero_only_if_its_harness_writes_transcripts(store, adapter, count):
    store.pi.parent.mkdir(parents=True, exist_ok=True)
    collect(Ledger(store.path), Terms(adapter, None, 1 << 20, 32))
    assert counted(store.path) == count


@pytest.mark.parametrize("content", [b"# Notes\n", b"\x89PNG\0", line(name="x"), line(type="click"), b'{\n"a": 1\n}\n'])
def test_a_file_that_is_no_transcript_is_refused(tmp_path, content):
    append(tmp_path / "file.jsonl", content)
    with pytest.raises(Refusal, match="is not a transcript"):
        scan(tmp_path / "file.jsonl")
    with pytest.raises(Refusal, match="holds no transcript"):
        scan(tmp_path)


def test_an_empty_folder_a_fifo_and_a_missing_path_are_refused(tmp_path):
    with pytest.raises(Refusal, match="holds no transcript"):
        scan(tmp_path)
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(Refusal, match="is not a transcript"):
        scan(tmp_path / "pipe")
    with pytest.raises(Refusal, match="does not exist"):
        scan(tmp_path / "missing")


def test_progress_runs_up_to_the_size_of_all_files(store):
    for name in "ab":
        append(store.pi.with_stem(name), HEADER, *[message("x" * (CHUNK_BYTES * 6 // 10))] * 3)
    steps = []
    scan(store.path, lambda *step: steps.append(step))
    assert len(steps) == 4
    assert steps == sorted(steps)
    assert steps[-1] == (2 * store.pi.stat().st_size,) * 2


def test_a_file_is_recognised_by_its_first_two_hundred_lines(tmp_path):
    append(tmp_path / "soon.jsonl", b"{}\n" * 199, boundary("1"))
    append(tmp_path / "late.jsonl", b"{}\n" * 200, boundary("1"))
    assert counted(tmp_path / "soon.jsonl") == (1, None)
    with pytest.raises(Refusal):
        scan(tmp_path / "late.jsonl")
