from tests.soak.chaos_work import WorkChaos


def test_under_random_kills_each_task_is_begun_once_and_lands_once(mosaic):
    report = WorkChaos(mosaic, seed=1).run(kills=2)
    assert report.kills and report.violations == []
