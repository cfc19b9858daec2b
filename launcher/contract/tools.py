"""The tools, as a model is shown them. The supervisor's verbs and the fleet's MCP server both implement these."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import msgspec
from msgspec import Meta, field

from launcher.contract.params import Id, OnMessage, OnThread, Params, Word
from launcher.contract.patterns import matching

MAX_TITLE, MAX_BODY = 500, 1 << 16


@dataclass(frozen=True)
class Tool:
    name: str
    params: type[Params]
    summary: str
    changes: bool = False
    """Whether it changes anything. A reader may not use such a tool, and an agent's use of it is audited."""

    @cached_property
    def description(self) -> dict[str, Any]:
        """The tool in the form that MCP lists."""
        (schema,) = msgspec.json.schema_components([self.params])[1].values()
        shown = {key: schema[key] for key in ("type", "properties", "required")}
        return {"name": self.name, "description": self.summary, "inputSchema": shown}


RoleName = Annotated[str, Meta(description="coder, tester, or one that the person configured")]


class NewAgent(Params, frozen=True, kw_only=True):
    name: Annotated[str, Meta(description="For the new thread: letters, digits, '.', '_' and '-'")]
    role: RoleName
    message: Annotated[str, Meta(description="All that the agent needs to know to do the work")]
    from_: Annotated[Word | None, Meta(description="A thread whose commits to start from, or a branch or tag")] = field(
        default=None, name="from"
    )
    harness: Annotated[str | None, Meta(description="Leave it out unless you were told which")] = None
    model: Annotated[str | None, Meta(description="PROVIDER/ID. Leave it out unless you were told which")] = None
    effort: Annotated[str | None, Meta(description="How hard it thinks, such as low or high. Usually left out")] = None


class Launch(NewAgent, frozen=True, kw_only=True):
    task: Annotated[str | None, Meta(description="The reference of the task that it works on")] = None


class Send(OnThread, frozen=True):
    text: str
    now: Annotated[bool, Meta(description="Correct the work under way: the agent hears it within its turn")] = False


class Diff(OnThread, frozen=True):
    stat: bool = False


class Check(Params, frozen=True):
    thread: Annotated[str | None, Meta(description="A thread of yours. Leave it out for your own commit")] = None
    again: Annotated[bool, Meta(description="Run it even if the result for these files is known")] = False


WhoseChange = Annotated[
    str | None, Meta(description="A thread of yours. Leave it out for your own change, or the one that you review")
]
FLAG_CHARACTERS = 2000


class Evidence(Params, frozen=True):
    thread: WhoseChange = None
    mutants: Annotated[bool, Meta(description="Also wait for the mutants, which can take minutes")] = False


class Mutant(Params, frozen=True):
    file: Annotated[str, matching(r"^[^\x00\n]+\Z", "a path from the top of the repository", max_length=4096)]
    text: Annotated[str, Meta(min_length=1, max_length=10_000, description="It has to occur once in the file")]
    replacement: Annotated[str, Meta(max_length=10_000)]
    thread: WhoseChange = None


class Flag(Params, frozen=True):
    text: Annotated[str, matching(r"\S", "text that is not blank", max_length=FLAG_CHARACTERS)]
    give_up: Annotated[bool, Meta(description="You cannot do the work properly, and the text says why")] = False


class Ask(Params, frozen=True):
    question: Annotated[str, Meta(max_length=10_000, description="With all that is needed to answer it")]
    options: Annotated[
        list[Annotated[str, Meta(max_length=500)]], Meta(max_length=10, description="The choices, your favourite first")
    ] = field(default_factory=list)


class Answer(OnThread, frozen=True):
    text: str
    question: Annotated[Id | None, Meta(description="Leave it out unless the thread has several open")] = None


VERDICT_CHARACTERS = 50_000


class Verdict(Params, frozen=True):
    approve: bool
    text: Annotated[str, Meta(max_length=VERDICT_CHARACTERS, description="Why. If you reject it, what to change")]


class OnTask(Params, frozen=True):
    ref: Annotated[str, Meta(description="The task's reference, as the state block gives it")]


class NewTask(Params, frozen=True):
    ref: Annotated[str, Meta(description="A new reference, without spaces, such as T-3a")]
    title: Annotated[str, matching(r"\S", "text that is not blank", max_length=MAX_TITLE)]
    body: Annotated[str, Meta(max_length=MAX_BODY)] = ""
    after: Annotated[list[str], Meta(max_length=100, description="The tasks that must be done first")] = field(
        default_factory=list
    )


WAIT_SECONDS = 50
"""MCP clients commonly give up on a call after a minute."""

LAUNCH = Tool(
    "launch",
    Launch,
    "Starts an agent on its own clone of the repository, sends it the message, and returns at once with that "
    "message's id. Its answer comes later.",
    changes=True,
)
SEND = Tool(
    "send",
    Send,
    "Sends a message to a thread that `threads` lists, resuming it if you stopped it, and returns at once with the "
    "message's id. Its answer comes later.",
    changes=True,
)
WAIT = Tool(
    "wait",
    OnMessage,
    f"The answer to a message, by the id that `launch` or `send` gave. After {WAIT_SECONDS} seconds without one it "
    "returns `pending`: call it again.",
)
STOP = Tool("stop", OnThread, "Stops a thread of yours. Its memory and its work stay.", changes=True)
THREADS = Tool(
    "threads", Params, "The threads that you can send to, with the state, task and compaction count of each."
)
DIFF = Tool(
    "diff",
    Diff,
    "What a thread of yours would land, and apart from that its uncommitted work. A long diff is "
    "cut short; `stat` gives only the files and sizes.",
)
CHECK = Tool(
    "check",
    Check,
    "Runs the project's check on a fresh checkout of a thread's last commit, and returns `ok` and the end of the log "
    "when it is over. Uncommitted work is not part of it. `warnings` names what would keep the commit from landing.",
    changes=True,
)
EVIDENCE = Tool(
    "evidence",
    Evidence,
    "Runs the old tests on a change's code, and its tests on the old code. Returns the `verdict` that the landing "
    "queue goes by, and the tests behind it. `weakened` does not land, `untested` means that no test fails without "
    "the change, and `survivors` are small faults in its lines that no test notices.",
    changes=True,
)
MUTANT = Tool(
    "mutant",
    Mutant,
    "Replaces one text in a copy of a change's code, runs the tests, and returns those that fail for it in "
    "`killedBy`. Use it to see whether the tests would notice a fault that you can think of.",
    changes=True,
)
FLAG = Tool(
    "flag",
    Flag,
    "Tells the person what they should know about this change, such as a doubt or a test that you had to alter. They "
    "read it first in the morning. With `giveUp` you stop, and the change does not land by itself. That is always "
    "better than making a test pass by weakening it.",
    changes=True,
)
LAND = Tool(
    "land",
    OnThread,
    "Queues the commits of a thread of yours for the project's branch, and returns at once. They land only if the "
    "project's check passes on the merged result. A conflict or a red check goes back to that thread by itself. "
    "The outcome reaches you later, as a message, and `threads` shows it.",
    changes=True,
)
VERDICT = Tool("verdict", Verdict, "Approves or rejects the change that Mosaic asked you to review.", changes=True)
SESSIONS = Tool(
    "sessions", OnThread, "A thread's sessions, oldest first, with how often the memory of each was compacted."
)
HANDOFF = Tool(
    "handoff",
    OnThread,
    "Gives a thread of yours a fresh memory. After its current turn it writes a note, and then goes on with only that "
    "note. Its work and its queue stay. Returns at once; you hear of it again only if it fails.",
    changes=True,
)
SYNC = Tool(
    "sync",
    Params,
    "Takes the place of `git fetch`: updates `origin/*` in your clone from the repository, and `threads/*` from the "
    "other agents' commits. Your branch and files stay as they are, so merge or rebase yourself.",
    changes=True,
)
ASK = Tool(
    "ask",
    Ask,
    "Puts a question to your owner, who is a person or a project manager, and returns at once. End your turn after "
    "it: the answer begins your next turn, in which you go on with the same message.",
    changes=True,
)
ANSWER = Tool(
    "answer",
    Answer,
    "Answers the question of a thread of yours, which then goes on. Its result comes later.",
    changes=True,
)
LIST_TASKS = Tool(
    "list_tasks",
    Params,
    "All open tasks by reference and title, also those beyond the state block's cap. `after` lists those that one "
    "still waits for. `stale` says why the tracker could not be read, if it could not.",
)
GET_TASK = Tool("get_task", OnTask, "One task in full, with its state: open, closed or deleted.")
ADD_TASK = Tool("add_task", NewTask, "Adds a local task, for example to split a large one into steps.", changes=True)
CLOSE_TASK = Tool(
    "close_task",
    OnTask,
    "Closes a local task. `freed` lists the tasks that waited only for it. A tracker's task can be closed only in "
    "the tracker.",
    changes=True,
)

BY_NAME = {
    tool.name: tool
    for tool in (
        *(LAUNCH, SEND, WAIT, STOP, THREADS, DIFF, CHECK, SESSIONS, HANDOFF, SYNC),
        *(ASK, ANSWER, LIST_TASKS, GET_TASK, ADD_TASK, CLOSE_TASK),
        *(LAND, VERDICT, EVIDENCE, MUTANT, FLAG),
    )
}
