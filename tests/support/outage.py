"""A PM with five tasks, whose provider goes down as soon as the work has begun. All of them are real Pi.

`python -m tests.support.outage` runs it with an outage of one minute. The suite runs a short one.
"""

import re
import tempfile
import time
from pathlib import Path

from fixtures.model_replies import Call, Fail, Say, shell
from fixtures.model_server import ModelServer
from fixtures.model_troubles import OVERLOADED, rate_limit
from tests.support.instance import Instance, until

TASKS = [f"T-{number}" for number in range(1, 6)]


class Team:
    def __init__(self, outage_seconds):
        self.refused = 0
        self._outage_seconds, self._back_at = outage_seconds, None
        self._to_launch = iter(TASKS)

    def __call__(self, request):
        is_pm = "You are the project manager" in request.text
        if not (is_pm or self._back_at):
            self._back_at = time.monotonic() + self._outage_seconds
        if self._back_at and time.monotonic() < self._back_at:
            self.refused += 1
            return (rate_limit(self._outage_seconds / 4), OVERLOADED, Fail(500))[self.refused % 3]
        if not is_pm:
            task = re.search(r"Your task is (T-\d)", request.text)[1]
            return Say(f"{task} is done.") if "echo once" in request.text else shell("echo once >> ran")
        if done := re.search(r"class RESULT:\n\n(T-\d) is done", request.latest):
            return Call("close_task", {"ref": done[1]})
        if task := next(self._to_launch, None):
            return Call("launch", {"name": task, "role": "coder", "task": task, "message": "Do it."})
        return Say("Noted.")


def work_through_an_outage(mosaic, model, seconds):
    """Returns how many requests the provider refused."""
    mosaic.use("pi-1.10.0", model)
    model.otherwise = team = Team(seconds)
    for task in TASKS:
        mosaic("task", "add", task, "A task")
    mosaic("start", "pm", "--role", "pm", "-m", "Work through the open tasks", "--no-wait")
    with mosaic.client() as client:
        until(lambda: client.state()["tasks"]["total"] == 0, seconds=seconds + 120)
        for task in TASKS:
            assert Path(client.thread(task)["workspace"], "ran").read_text() == "once\n"
        assert [row for row in client.log("pm") if not row["ok"]] == []
    return team.refused


if __name__ == "__main__":
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as folder, ModelServer() as server:
        instance = Instance(Path(folder))
        try:
            refused = work_through_an_outage(instance, server, 60)
        finally:
            instance.close()
    print(
        f"All five tasks were finished after {time.monotonic() - began:.0f} s. The provider refused {refused} requests."
    )
