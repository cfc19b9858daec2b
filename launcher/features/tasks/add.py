"""Checks and adds local tasks, all or none, and keeps their order free of cycles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter

from launcher.contract.refusal import Code, NotFound, Refusal
from launcher.contract.tasks import Task, TaskState
from launcher.contract.tools import MAX_BODY, MAX_TITLE
from launcher.records import Records
from launcher.records.tasks import Tasks

MAX_ACCEPT, MAX_LINE = 20, 10_000


@dataclass(frozen=True)
class Draft:
    ref: str
    title: str
    body: str = ""
    after: Sequence[str] = ()
    done: bool = False
    line: int | None = None
    """Where it stands in a list."""
    accept: Sequence[str] = ()
    accept_files: Mapping[str, str] = field(default_factory=dict)
    listed: tuple[str, ...] = ()

    @staticmethod
    def of(task: Task) -> "Draft":
        draft = Draft(task.ref, task.title, task.body, task.after, task.is_done, listed=task.listed)
        return replace(draft, accept=task.accept, accept_files=task.accept_files)

    def as_task(self) -> Task:
        state = TaskState.CLOSED if self.done else TaskState.OPEN
        task = Task(self.ref, state, self.title, self.body, after=tuple(self.after), listed=self.listed)
        return replace(task, accept=tuple(self.accept), accept_files=self.accept_files)

    def refusal(self, code: Code, problem: str) -> Refusal:
        return Refusal.of(code, f"Line {self.line}: {problem} No task was added." if self.line else problem)


def add_tasks(records: Records, project: str, drafts: Sequence[Draft], agent_id: int | None = None) -> list[Task]:
    taken = records.tasks.taken(project, [draft.ref for draft in drafts])
    for draft in (draft for draft in drafts if draft.ref in taken):
        raise draft.refusal(Code.EXISTS, f"The task {draft.ref} exists. `mosaic task rm {draft.ref}` removes it.")
    return records.tasks.add(project, checked(records.tasks, project, drafts), agent_id)


def checked(tasks: Tasks, project: str, drafts: Sequence[Draft]) -> list[Task]:
    """The drafts as tasks, new or changed. A draft may come after any of the others, whatever their order here."""
    new = dict[str, Draft]()
    for draft in drafts:
        _check(draft)
        if (first := new.setdefault(draft.ref, draft)) is not draft:
            raise draft.refusal(Code.EXISTS, f"Line {first.line} has the reference {draft.ref} too. Change one.")
    for ref, draft in new.items():
        earlier = (name if name in new else _existing(tasks, project, draft, name) for name in draft.after)
        new[ref] = replace(draft, after=tuple(dict.fromkeys(earlier)))
    check_for_cycles(tasks, project, new)
    return [draft.as_task() for draft in new.values()]


def check_acceptance(draft: Draft) -> None:
    if len(draft.accept) > MAX_ACCEPT or any(len(line) > MAX_LINE for line in draft.accept):
        problem = f"A task holds {MAX_ACCEPT} acceptance lines of {MAX_LINE:,} characters. Put them into a script."
        raise draft.refusal(Code.TOO_LARGE, problem)
    if any(not line.strip() or "\0" in line for line in draft.accept):
        raise draft.refusal(Code.INVALID_REQUEST, "An acceptance line is empty or holds a NUL. Give a line for sh.")
    if draft.accept_files and not draft.accept:
        raise draft.refusal(Code.INVALID_REQUEST, "Nothing would run the acceptance files. Add `--accept LINE`.")


def _check(draft: Draft) -> None:
    ref = draft.ref
    if not (0 < len(ref) <= 64 and ref.isprintable()) or " " in ref or ref.startswith("#"):
        rule = "Use 1 to 64 characters without spaces. A leading # is for a tracker's tasks."
        raise draft.refusal(Code.INVALID_REQUEST, f"{ref[:80]!r} cannot be a task's reference. {rule}")
    if not draft.title.strip():
        raise draft.refusal(Code.INVALID_REQUEST, "The task needs a title.")
    if len(draft.title) > MAX_TITLE or len(draft.body) > MAX_BODY:
        raise draft.refusal(Code.TOO_LARGE, f"A title holds {MAX_TITLE} characters, and a body {MAX_BODY}. Shorten it.")
    check_acceptance(draft)


def _existing(tasks: Tasks, project: str, draft: Draft, name: str) -> str:
    try:
        return tasks.get(project, name).ref
    except NotFound:
        problem = f"{draft.ref} is to come after {name[:80]!r}, but there is no such task."
        advice = f", or begin its item with `{name[:80]}:`" if draft.line else ""
        raise draft.refusal(Code.NOT_FOUND, f"{problem} Add that one first{advice}.") from None


def check_for_cycles(tasks: Tasks, project: str, new: dict[str, Draft]) -> None:
    """Old tasks count too, because one may name a deleted task whose reference is now used again."""
    try:
        TopologicalSorter(tasks.order(project) | {ref: list(draft.after) for ref, draft in new.items()}).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        problem = f"These would wait for each other for ever: {' after '.join(cycle)[:500]}. Leave one `after` out."
        raise next(new[ref] for ref in cycle if ref in new).refusal(Code.INVALID_REQUEST, problem) from None
