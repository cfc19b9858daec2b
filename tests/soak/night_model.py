"""The model of `make night`. It keeps no state about the work: each reply follows from the conversation it is shown."""

import re
import time
from collections import Counter
from dataclasses import dataclass

from fixtures.model_replies import Call, Fail, Say, Stall, shell
from fixtures.model_troubles import OVERLOADED, rate_limit

STATE = "Current state, read at"
TASK = r"(?:T|mend)-\d+"


@dataclass(frozen=True)
class Job:
    """What a coder does for a task."""

    title: str
    change: str
    after: tuple[str, ...] = ()
    clue: str | None = None
    """What the coder has to be shown before it can mend a change that came back."""
    mended: str | None = None
    """The change as it is made again on the newest main, if that differs."""
    question: str | None = None
    harness: str = "pi"
    """What a PM chooses for it."""


class Turn:
    """The latest turn of a conversation in Anthropic's format."""

    def __init__(self, request):
        self.text, self.calls, self.earlier, self.results = "", [], [], {}
        for message in request.body["messages"]:
            content = message["content"]
            for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
                if block["type"] == "text" and STATE in block["text"]:
                    self.text, self.calls, self.earlier = block["text"], [], self.earlier + self.calls
                elif block["type"] == "tool_use":
                    self.calls.append(block)
                elif block["type"] == "tool_result":
                    self.results[block["tool_use_id"]] = str(block.get("content"))
        self.state, _, message = self.text.partition("\nMessage ")
        self.header, _, self.message = message.partition("\n\n")

    def next_of(self, plan, last_words):
        """The first call of the plan that this turn has not made yet."""
        made = [(call["name"].rpartition("__")[2].lower(), call["input"]) for call in self.calls]
        return next((call for call in plan if (call.tool, call.arguments) not in made), Say(last_words))

    def launched_earlier(self):
        """A launch that a kill cut off has no such result, and is made again."""
        launches = (call for call in self.earlier if call["name"].endswith("launch"))
        return {
            call["input"]["task"] for call in launches if re.search("owner|exists", self.results.get(call["id"], ""))
        }


class NightModel:
    """The provider goes down for a while at the first news of a landing, and falls silent once, at `stall_at`."""

    def __init__(self, jobs, outage_seconds, stall_at, on_coding):
        self._on_coding = on_coding
        self.refused = 0
        self.requests = Counter()
        self.stall = Stall()
        self._stall_at = stall_at
        self._back_at = None
        self._jobs = jobs
        self._outage_seconds = outage_seconds

    def __call__(self, request):
        turn = Turn(request)
        if self._back_at is None and re.search(" has landed (on|for) ", turn.message):
            self._back_at = time.monotonic() + self._outage_seconds
        if self._back_at and time.monotonic() < self._back_at:
            self.refused += 1
            return (rate_limit(self._outage_seconds / 2), OVERLOADED, Fail(500))[(self.refused - 1) % 3]
        if self._stall_at in turn.message and not self.stall.reached.is_set():
            return self.stall
        if "You are the project manager" in request.text:
            self.requests["managing"] += 1
            return self._manage(turn, request.text)
        if any(tool.endswith("verdict") for tool in request.tools):
            self.requests["reviewing"] += 1
            return turn.next_of(
                [Call("verdict", {"approve": True, "text": "It does what the task asks."})], "Approved."
            )
        self.requests["coding"] += 1
        return self._code(turn, re.search(f"Your task is ({TASK})", request.text)[1])

    def _manage(self, turn, conversation):
        plan = []
        if decision := re.search(r"Use [A-Z]{3}\.", turn.message):
            plan.append(Call("answer", {"thread": re.findall(r"(t-\d+) asks:", conversation)[-1], "text": decision[0]}))
        elif question := re.search(r"t-\d+ asks: (.*)", turn.message):
            plan.append(Call("ask", {"question": question[1]}))
        elif landed := re.search(f"(?i)({TASK}) has landed on ", turn.message):
            plan.append(Call("stop", {"thread": landed[1]}))
        elif done := re.search(f"({TASK}) is committed", turn.message):
            plan.append(Call("land", {"thread": done[1].lower()}))
        launched = turn.launched_earlier()
        for task, title in re.findall(f"^- ({TASK}): (.*)$", turn.state, re.MULTILINE):
            if "(after " not in title and task not in launched:
                who = {"name": task.lower(), "role": "coder", "harness": self._jobs[task].harness}
                plan.append(Call("launch", {**who, "task": task, "message": title}))
        return turn.next_of(plan, "Noted.")

    def _code(self, turn, task):
        self._on_coding(task)
        job = self._jobs[task]
        commit = f"git add -A && git commit -qm '{task}: {job.title}'"
        if job.clue and job.clue in turn.message:
            again = f"git reset -q --hard origin/main && {job.mended or job.change} && {commit}"
            return turn.next_of([Call("sync", {}), shell(again)], "It is mended.")
        if "its evidence says `weakened`" in turn.message:
            return Say("The task asks for it.")
        if "from (mosaic)" in turn.header and not re.search(f"# {task}: |You asked: ", turn.message):
            return Say("I cannot see what is wrong.")
        if job.question and not re.search(r"Use [A-Z]{3}\.", turn.message):
            return turn.next_of([Call("ask", {"question": job.question})], "I have asked.")
        once = f"git log --format=%s | grep -q '^{task}:' || {{ git reset -q --hard && {job.change} && {commit}; }}"
        return turn.next_of([shell(once)], f"{task} is committed. All tests pass.")
