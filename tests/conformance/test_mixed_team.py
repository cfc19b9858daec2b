"""The harnesses work together."""

import re

from fixtures.model_replies import Call, Say, shell
from tests.conformance.harnesses import CLAUDE, CURRENT
from tests.support.instance import git, until

CODERS = [harness for harness in CURRENT if harness is not CLAUDE]


class Team:
    """A model that plays the PM and its coders. Each makes the calls that its latest message asks for."""

    def __init__(self):
        self._calls = {}

    def __call__(self, request):
        task = re.search(r"Your task is T-(\w+)", request.text)
        who = "pm" if "You are the project manager" in request.text else task[1]
        calls = self._calls.setdefault(who, [])
        if "Work through the open tasks" in request.latest:
            for coder in CODERS:
                order = {"name": coder.name, "role": "coder", "harness": coder.name, "task": f"T-{coder.name}"}
                calls.append(Call("launch", order | {"message": "Write your file"}))
        elif who == "pm":
            calls += [Call("land", {"thread": name}) for name in re.findall(r"(\w+) has committed", request.latest)]
        elif "Write your file" in request.latest:
            calls.append(shell(f"echo by {who} > {who}.txt && git add -A && git commit -qm 'Write {who}.txt'"))
        return calls.pop(0) if calls else Say("Noted." if who == "pm" else f"{who} has committed.")


def test_a_claude_code_pm_lands_the_work_of_a_coder_on_each_other_harness(mosaic, model, repo):
    for harness in CURRENT:
        harness.install(mosaic, model, default=False)
    mosaic.configure(projects={"app": {"repo": str(repo), "check": "grep -q by *.txt"}})
    model.otherwise = Team()
    names = sorted(coder.name for coder in CODERS)
    for name in names:
        mosaic("task", "add", f"T-{name}", f"Write {name}.txt", "--project", "app")
    mosaic("start", "pm", "--role", "pm", "--harness", "claude", "--repo", repo, "-m", "Work through the open tasks")

    def landed():
        return sorted(re.findall(r"(\w+) has landed on main", str(mosaic.heard("pm"))))

    until(lambda: landed() == names, seconds=90, pause=0.2)
    for name in names:
        assert git(repo, "show", f"main:{name}.txt") == f"by {name}"
        assert mosaic("task", "show", f"T-{name}", "--project", "app")["state"] == "closed"
        assert [mosaic.thread(name)[key] for key in ("harness", "owner")] == [name, "pm"]
    assert str(mosaic.heard("pm")).count("The check passed.") == len(names)
    assert mosaic("needs") == []
