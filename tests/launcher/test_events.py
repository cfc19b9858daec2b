from launcher.layout import DataRoot
from launcher.records import Records, events


def test_a_threads_launch_log_keeps_its_newest_events_and_leaves_others_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(events, "KEPT", 5)
    records = Records(DataRoot(tmp_path))
    plain = dict.fromkeys(("project", "role", "harness", "adapter", "folder", "allow_hosts"), "x")
    quiet, busy = (records.threads.add(name=name, needs_setup=False, **plain) for name in ("quiet", "busy"))
    records.events.add(quiet, 0, "spawn")
    records.events.add_to_project("x", events.REVOKED)
    for run in range(20):
        records.events.add(busy, run, "exit")
    assert [event["run"] for event in records.events.of(busy, 0)] == [15, 16, 17, 18, 19]
    assert (len(records.events.of(quiet, 0)), records.events.launch_switch("x")["state"]) == (1, "revoked")
