import pytest

from adapters.harnesses.claude import OLDEST_COUNTED
from launcher.compactions.files import CHUNK_BYTES, LineDecoder
from launcher.compactions.verdict import Collected
from tests.support.transcripts import AT, HEADER, append, boundary, compaction, line, message


def test_a_fork_copies_a_compaction_and_does_not_add_one(store):
    append(store.pi, HEADER, compaction("1"))
    append(store.pi.with_name("b.jsonl"), HEADER, compaction("1"), compaction("2"))
    assert store.collect() == (2, None)
    append(store.pi.with_name("c.jsonl"), HEADER, compaction("2"))
    assert store.collect() == (2, None)
    assert [(record["entry"], record["stream"]) for record in store.records("compaction")] == [
        ("1", "a.jsonl"),
        ("2", "b.jsonl"),
    ]


def test_one_id_at_two_times_is_two_compactions(store):
    append(store.pi, HEADER, compaction("1"), compaction("1", at="2026-01-02T00:00:00.000Z"))
    assert store.collect() == (2, None)


def test_what_only_resembles_a_pi_compaction_does_not_count(store):
    nested = {"type": "compaction", "id": "n", "timestamp": AT}
    append(
        store.pi,
        HEADER,
        line(type="message", id="1", timestamp=AT, message={"role": "compactionSummary"}),
        line(type="compactionSummary", id="2", timestamp=AT),
        line(type="branch_summary", id="3", timestamp=AT),
        line(type="compaction", id="4", timestamp=AT, retainedTail=[nested]),
        message(compaction("5").decode()),
    )
    append(store.pi.with_suffix(".txt"), HEADER, compaction("6"))
    append(store.pi.parent / "deeper/a.jsonl", HEADER, compaction("7"))
    assert store.collect() == (1, None)


def test_what_only_resembles_a_claude_boundary_does_not_count(watched):
    append(
        watched.claude,
        line(type="queue-operation"),
        boundary("1"),
        boundary("2", isSidechain=True),
        boundary("3", isSidechain=0),
        boundary("4", subtype="status"),
        boundary("5", type="user", isCompactSummary=True),
        message(boundary("6").decode()),
    )
    append(watched.claude.parent / "a/subagents/agent.jsonl", boundary("7"))
    append(watched.claude.parent.with_name("top.jsonl"), boundary("8"))
    assert watched.collect("claude") == (1, None)
    assert watched.records("compaction")[0]["stream"] == "-workspace/a.jsonl"


@pytest.mark.parametrize(
    "content",
    [
        (HEADER + compaction("1")).replace(b"\n", b"\r\n"),
        b"\xef\xbb\xbf" + HEADER + compaction("1"),
        b"\xef\xbb\xbf\r\n \r\n" + HEADER + b"\n\n" + compaction("1") + b"\n",
        HEADER + message("\ud83d") + line(type="compaction", id="1", timestamp=AT, summary="\ud83d"),
        HEADER + compaction("1").replace(b"}", ',"summary":"a\u2028b"}'.encode()),
    ],
    ids=["crlf", "bom", "blank", "surrogate", "u2028"],
)
def test_an_untidy_file_is_still_known(store, content):
    append(store.pi, content)
    append(store.pi.with_name("empty.jsonl"))
    assert store.collect() == (1, None)


@pytest.mark.parametrize(
    "bad",
    [
        b"{torn\n",
        b"[]\n",
        b"null\n",
        b"{} {}\n",
        b'{"a": NaN}\n',
        b"\0\n",
        b'{"a":' + b"[" * 200_000 + b"]" * 200_000 + b"}\n",
        line(type="compaction", id="2"),
        line(type="compaction", id=2, timestamp=AT),
        line(type="compaction", id="", timestamp=AT),
    ],
    ids=range(10),
)
def test_a_bad_line_leaves_a_lower_bound_for_good(store, bad):
    append(store.pi, HEADER, bad, compaction("1"))
    assert store.collect() == (1, "store-incomplete")
    append(store.pi, compaction("3"))
    assert store.collect() == (2, "store-incomplete")


def test_a_partial_last_line_waits(store):
    append(store.pi, HEADER, compaction("1")[:-1])
    assert store.collect() == (0, None)
    append(store.pi, b"\n")
    assert store.collect() == (1, None)


@pytest.mark.parametrize("before_the_cut", [0, 1, 20, len(compaction("1")) - 1, len(compaction("1"))])
def test_a_line_split_across_reads_is_whole(store, before_the_cut):
    padding = 3 * CHUNK_BYTES - len(HEADER + message("")) - before_the_cut
    append(store.pi, HEADER, message("x" * padding), compaction("1"), compaction("2"))
    assert store.collect() == (2, None)
    assert store.records("cursor")[0]["bytes"] == store.pi.stat().st_size


def test_a_hole_in_a_long_line_makes_that_line_bad_and_no_other(store):
    append(store.pi, HEADER, compaction("1")[:-1], b"\0" * 2 * CHUNK_BYTES, b" " * CHUNK_BYTES, b"\n", compaction("2"))
    assert store.collect() == (1, "store-incomplete")


@pytest.mark.parametrize("version", [f"2.1.{OLDEST_COUNTED - 1}", "2.2.0", "3.1.400", "2.1.400-beta", 2.1, None])
@pytest.mark.parametrize("kind", ["system", "user"])
def test_a_claude_version_outside_the_range_is_unsupported_for_good(watched, version, kind):
    append(watched.claude, boundary("1"), boundary("2", type=kind, version=version))
    assert watched.collect("claude")[1] == "harness-unsupported"
    assert watched.collect("claude")[1] == "harness-unsupported"


def test_a_boundary_must_name_its_version(watched):
    append(watched.claude, boundary("1", version=f"2.1.{OLDEST_COUNTED}"), boundary("2", version="2.1.9000"))
    assert watched.collect("claude") == (2, None)
    append(watched.claude, boundary("3", version=...))
    assert watched.collect("claude") == (3, "harness-unsupported")


def test_a_hole_in_one_line_does_not_spoil_the_long_line_after_it(store):
    append(store.pi, HEADER, b"\0\n", line(type="compaction", id="1", timestamp=AT, summary="x" * CHUNK_BYTES))
    assert store.collect() == (1, "store-incomplete")


@pytest.mark.parametrize("at", [AT, "\ud800"])
def test_both_ways_of_decoding_give_the_type_asked_for(at):
    assert LineDecoder(Collected).decode(memoryview(line(v=1, at=at, known=True))) == Collected(1, at, True)


def test_a_symlink_among_claudes_project_folders_is_unreadable_whatever_it_leads_to(watched):
    append(watched.claude, boundary("1"))
    watched.claude.parent.with_name("link").symlink_to(watched.claude)
    assert watched.collect("claude") == (1, "store-unreadable")
