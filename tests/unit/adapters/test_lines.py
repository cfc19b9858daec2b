import json

from hypothesis import given
from hypothesis import strategies as st

from adapters.protocol.lines import LineSplitter, decode, encode


@given(st.lists(st.text("ab \n", max_size=12).map(str.encode)))
def test_lines_do_not_depend_on_how_the_bytes_arrive(pieces):
    splitter = LineSplitter(limit=5)
    found = [line for piece in [*pieces, b"\n"] for line in splitter.feed(piece)]
    whole = b"".join(pieces).split(b"\n")
    assert found == [line if len(line) <= 5 else None for line in whole if line.strip() or len(line) > 5]


def test_a_lone_surrogate_and_a_line_separator_stay_on_one_line():
    assert decode(encode({"text": "a\u2028\ud800"})) == {"text": "a\u2028?"}


def test_only_an_object_decodes():
    assert [decode(line) for line in (None, b"[]", b"{", b"\xff", b"[" * 200_000, b"{} x", b"x")] == [None] * 7


def test_lines_are_read_and_written_as_json_does():
    value = {"a": [1, -2.5, 1e400, None, True, ("é\n", {})], 3: 10**30}
    line = encode(value)
    assert line == json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode() + b"\n"
    assert decode(b"\xef\xbb\xbf " + line + b"\r") == json.loads(line)
