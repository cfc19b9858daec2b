from tests.soak.night import Night, weather_server


def test_a_short_night_leaves_checked_commits_and_a_true_report(mosaic, model):
    with weather_server() as weather:
        night = Night(mosaic, model, weather, tasks=7, review="none", outage_seconds=1)
        night.hand_over()
        night.sleep_through_it(seconds=120)
        assert "5 done" in night.check_the_morning()
