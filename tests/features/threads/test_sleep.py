"""`idleSeconds` and `maxRunning`."""

from tests.support.instance import alive, until


def states(mosaic):
    return {thread["name"]: thread["state"] for thread in mosaic("ls")}


def test_an_idle_thread_gives_up_its_processes_and_its_lock_and_wakes_with_its_memory(mosaic, workspace):
    mosaic.configure(idleSeconds=1)
    mosaic("start", "t", "--workspace", workspace, "-m", "remember me")
    mosaic.occupy("t")
    processes = mosaic.processes("t")
    mosaic("interrupt", "t")
    assert mosaic.reaches("t", "asleep")["pid"] is None
    assert not any(map(alive, processes))
    assert mosaic.events("t", "exit")[0]["reason"] == "sleep"
    mosaic("start", "other", "--workspace", workspace)
    mosaic("stop", "other")
    assert "remember me" in mosaic.ask("t", "SH cat /mosaic/store/session/*")


def test_the_longest_idle_makes_room_and_only_busy_threads_make_one_queue(mosaic):
    mosaic.configure(maxRunning=2)
    for name in "ab":
        mosaic("start", name)
    mosaic.ask("a", "hello")
    mosaic("start", "c")
    assert states(mosaic) == {"a": "idle", "b": "asleep", "c": "idle"}
    for name in "ac":
        mosaic.occupy(name)
    message = mosaic.post("b", "SH echo my turn")
    assert mosaic("start", "d")["state"] == "queued"
    assert "maxRunning" in mosaic.thread("b")["why"]
    assert mosaic("stop", "d")["state"] == "stopped"
    mosaic("interrupt", "a")
    assert mosaic("wait", message)["text"] == "my turn\n"
    assert states(mosaic) == {"a": "asleep", "b": "idle", "c": "busy", "d": "stopped"}


def test_a_thread_that_a_person_is_using_does_not_sleep(mosaic):
    mosaic.configure(maxRunning=1, idleSeconds=0.2)
    mosaic("start", "used")
    with mosaic.spawn("exec", "used", "--", "sh", "-c", "echo in; sleep 1; echo still; read line", stdin=-1) as shell:
        assert shell.stdout.readline() == "in\n"
        assert mosaic("start", "next")["state"] == "queued"
        assert shell.stdout.readline() == "still\n"
        assert states(mosaic) == {"used": "idle", "next": "queued"}
        shell.communicate("done\n")
    until(lambda: "spawn" in mosaic.kinds("next"))
