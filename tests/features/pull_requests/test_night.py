from tests.soak.night_forge import ForgeNight


def test_a_short_night_takes_issues_to_merged_pull_requests(mosaic, model, gitea):
    with (night := ForgeNight(mosaic, model, gitea, issues=7)).team.runner():
        night.live_through(seconds=240)
        assert "7 done" in night.check_the_morning()
