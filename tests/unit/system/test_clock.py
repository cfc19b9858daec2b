import pytest

from launcher.system.clock import backoff, retry_after


def test_backoff_doubles_from_one_second_to_a_minute():
    assert [backoff(failures) for failures in (1, 2, 3, 6, 7, 5000)] == [1, 2, 4, 32, 60, 60]


def test_backoff_keeps_to_its_bounds():
    assert [backoff(failures, first=60, longest=200) for failures in (1, 2, 3)] == [60, 120, 200]


def test_chance_takes_up_to_half_off():
    assert backoff(3, chance=1) == 2


@pytest.mark.parametrize(
    ("header", "time"),
    [("30", 130), ("0.5", 100.5), ("Thu, 01 Jan 1970 00:05:00 GMT", 300), ("", None), ("soon", None)],
)
def test_retry_after_is_seconds_or_a_date(header, time):
    assert retry_after(header, 100) == time
