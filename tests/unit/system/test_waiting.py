import trio

from launcher.system.waiting import keep_at


async def test_a_chore_that_fails_is_logged_and_started_again_ever_later(autojump_clock, caplog):
    starts = []

    async def chore():
        starts.append(trio.current_time())
        if len(starts) < 4:
            raise ExceptionGroup("in a nursery", [KeyError("a bug")])

    await keep_at("sweep up", chore)
    assert starts == [0, 1, 3, 7]
    assert (caplog.text.count("Failed to sweep up"), "a bug" in caplog.text) == (3, True)
