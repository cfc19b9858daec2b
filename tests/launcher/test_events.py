from launcher.bus import Bus, events
from launcher.layout import DataRoot


def test_a_threads_launch_log_keeps_its_newest_events_and_leaves_others_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(events, "KEPT", 5)
    bus = Bus(DataRoot(tmp_path))
    plain = dict.fromkeys(("project", "role", "harness", "adapter", "folder", "allow_hosts"), "x")
    quiet, busy = (bus.threads.add(name=name, needs_setup=False, **plain) for name in ("quiet", "busy"))
    bus.events.add(quiet, 0, "spawn")
    bus.events.add_to_project("x", events.REVOKED)
    for run in range(20):
        bus.events.add(busy, run, "exit")
    assert [event["run"] for event in bus.events.of(busy, 0)] == [15, 16, 17, 18, 19]
    assert (len(bus.events.of(quiet, 0)), bus.events.launch_switch("x")["state"]) == (1, "revoked")
