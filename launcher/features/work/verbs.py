"""Verbs that start, show and stop a project's run of `mosaic work`."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, field

from adapters.protocol.prompt import now
from launcher.config.load import LiveSettings
from launcher.config.unknown_keys import Part
from launcher.contract import views
from launcher.contract.params import Dollars, Params
from launcher.contract.phrases import some_of
from launcher.contract.refusal import InvalidRequest, NotFound
from launcher.engine.roles import REVIEWER, find_role
from launcher.features.tasks.changes import TaskChanges
from launcher.features.tasks.sync import Trackers
from launcher.features.tasks.verbs import Markdown
from launcher.features.threads.create import Creation, NewThread
from launcher.features.work.backlog import Backlog
from launcher.features.work.coders import Coders
from launcher.features.work.decisions import Doing
from launcher.features.work.steps import Steps, coder_for
from launcher.features.work.view import shift_view
from launcher.git.clone.create import repository_around
from launcher.git.git import Git
from launcher.records import Records
from launcher.records.attempts import AttemptState
from launcher.records.shifts import Shift, ShiftState, Terms
from launcher.rpc.access import Access
from launcher.rpc.calls import Call
from launcher.rpc.dispatch import AtRestart, verb
from launcher.rpc.lifetime import Lifetime
from launcher.system.clock import time_text, wall_time

FEWEST_SHARES = 4
"""A task may spend a quarter of the budget, unless there are fewer tasks than this to share it."""
PROGRESS_SECONDS = 0.2


class StartWork(Params, frozen=True):
    budget: Dollars | Literal["none"] | None = None
    markdown: Markdown | None = None
    task_budget: Dollars | Literal["none"] | None = None
    parallel: Annotated[int, Meta(ge=1, le=1000)] | None = None
    best_of: Annotated[int, Meta(ge=1, le=26)] | None = None
    harnesses: tuple[str, ...] | None = None
    models: tuple[str, ...] | None = None
    then: str | None = None
    until: Annotated[datetime, Meta(tz=True)] | None = None
    watch: bool | None = None
    tasks: tuple[str, ...] | None = None
    go_on: bool = field(default=False, name="continue")


@dataclass(frozen=True)
class WorkVerbs:
    settings: LiveSettings
    records: Records
    creation: Creation
    trackers: Trackers
    changes: TaskChanges
    coders: Coders
    steps: Steps
    lifetime: Lifetime

    @verb("work.start", Access.WRITE, waits=True, at_restart=AtRestart.PUT_OFF)
    async def start(self, call: Call, params: StartWork) -> views.Shift:
        """Adds the tasks of `markdown`, begins to work through the project's tasks, and returns. While that runs, or
        with `continue`, it changes the settings that are given and keeps the rest, and `budget` is the new total."""
        project, tasks = call.caller.project, self.records.tasks
        self._check_project(project)
        earlier = self._to_go_on_with(project, params)
        source, branch = (earlier.source, earlier.branch) if earlier else await self._destination(call)
        is_metered = await self._check_coders(call, _terms(earlier, params))
        if self.trackers.of(project):
            await self.trackers.sync_or_note(project, call.note)
        listing = params.markdown and await self.changes.take_list(project, params.markdown, call.note, update=True)
        with self.records.transaction():
            earlier = self._to_go_on_with(project, params)
            if not earlier:
                self.records.attempts.clear_spend(project)
            shift = earlier or Shift(project, source, branch, Terms(), now())
            terms = _terms(earlier, params)
            terms = msgspec.structs.replace(terms, tasks=tuple(tasks.get(project, ref).ref for ref in terms.tasks))
            shift = Shift(
                *(project, source, branch, self._with_share(project, terms, params), shift.began),
                spent=shift.spent,
                is_estimate=shift.is_estimate,
                is_metered=shift.is_metered and is_metered,
            )
            self.records.shifts.put(shift)
            self._forget_breakdowns(project)
        to_do = {each.ref for each in tasks.pending(project)}
        if taken := sorted(self.records.attempts.tasks_of_others(project) & to_do):
            await call.note(f"Other threads have {some_of(taken)} in hand. `mosaic stop THREAD` frees a task.")
        if listing:
            await self.changes.try_acceptance(project, listing.touched, call.note)
        return shift_view(self.coders, self._shift(project))

    @verb("work.get", Access.READ)
    async def get(self, call: Call, params: Params) -> views.Shift | None:
        """The project's latest run of `mosaic work`, or null if it has had none."""
        shift = self.records.shifts.of(call.caller.project)
        return shift_view(self.coders, shift) if shift else None

    @verb("work.wait", Access.READ, waits=True, at_restart=AtRestart.REPEAT)
    async def wait(self, call: Call, params: Params) -> views.Shift:
        """The same, once it has ended or was stopped. Notifies `work` with each change before that. A coder
        whose task is done is listed once more."""
        told, since = None, now()
        with self.records.feed.watch() as watcher:
            while True:
                shift = self._shift(call.caller.project)
                shown, since = shift_view(self.coders, shift, since), now()
                if shift.state is not ShiftState.RUNNING:
                    return shown
                if shown != told:
                    await call.notify("work", **(told := shown))
                await self.lifetime.unless_over(lambda: watcher.next_burst(PROGRESS_SECONDS))

    @verb("work.stop", Access.WRITE)
    async def stop(self, call: Call, params: Params) -> views.Shift:
        """Stops the coders that are at work, and holds what they have queued. The next `work.start` takes both up."""
        shift = self._shift(call.caller.project)
        if shift.state is not ShiftState.STOPPED:
            self.steps.turn(shift, ShiftState.STOPPED)
            coders = self.coders.situation(shift, Backlog.of([])).coders
            at_work = (each.attempt for each in coders if each.doing in (Doing.CODING, Doing.MENDING))
            await self.steps.stop([self.records.threads.get(each.thread_id) for each in at_work])
        return shift_view(self.coders, self._shift(shift.project))

    def _shift(self, project: str) -> Shift:
        if shift := self.records.shifts.of(project):
            return shift
        raise NotFound(f"`mosaic work` has not run in the project {project}. `mosaic work --budget USD` starts it.")

    def _to_go_on_with(self, project: str, params: StartWork) -> Shift | None:
        shift = self._shift(project) if params.go_on else self.records.shifts.of(project)
        if shift and (params.go_on or shift.state is ShiftState.RUNNING):
            return shift
        if params.budget is None:
            raise InvalidRequest("Say what it may spend: `--budget 20` for $20, or `--budget none`.")
        return None

    def _check_project(self, name: str) -> None:
        self.settings.check_clear(name, Part.LAND)
        if not self.settings.current.config.project(name).check:
            problem = f"The project {name} has no check, so nothing could tell good work from bad."
            advice = (
                f"Run `mosaic init` in the repository, or set projects.{name}.check in {self.settings.current.path}."
            )
            raise InvalidRequest(f"{problem} {advice}")

    async def _destination(self, call: Call) -> tuple[str, str]:
        """The repository and the branch. The person may switch branches afterwards, and that changes nothing."""
        name, settings = call.caller.project, self.settings.current
        project = settings.config.project(name)
        folder = project.repo or call.caller.cwd
        top = await repository_around(Git(folder, settings.environment)) if folder and folder.is_dir() else None
        if not top:
            raise NotFound(f"The project {name} has no repository on this machine. Run `mosaic init` in it.")
        git = Git(Path(top), settings.environment)
        head = await git.maybe("symbolic-ref", "--quiet", "HEAD")
        if not (branch := project.land.branch or (head or "").removeprefix("refs/heads/")):
            raise InvalidRequest(f"{top} is on no branch. Switch to one, or set projects.{name}.land.branch.")
        if not await git.commit(f"refs/heads/{branch}"):
            raise NotFound(f"{top} has no commit on {branch}. Commit first, or set projects.{name}.land.branch.")
        return str(top), branch

    async def _check_coders(self, call: Call, terms: Terms) -> bool:
        """So that a missing key or price shows now, and not in the night. Returns whether all have a model."""
        project, config = call.caller.project, self.settings.current.config
        if (kinds := max(len(terms.harnesses), len(terms.models))) > terms.best_of:
            raise InvalidRequest(f"Each attempt has one harness and one model. Add `--best-of {kinds}` for that many.")
        wanted = [coder_for(terms, project, 1, place) for place in range(terms.best_of)]
        wanted += [coder_for(terms, project, 2, 0)] if terms.then else []
        reviewer = find_role(config.roles, REVIEWER)
        if config.project(project).land.review == "agent" and (reviewer.harness or reviewer.model):
            wanted.append(NewThread("", project, REVIEWER, reviewer.harness or wanted[0].harness))
        is_budgeted = terms.budget is not None or terms.task_budget is not None
        chosen = [await self.creation.check_can_run(new, is_budgeted=is_budgeted) for new in wanted]
        coders = dict.fromkeys(" with ".join(filter(None, each)) for each in chosen[: terms.best_of])
        await call.note(f"The coders run on {', and on '.join(coders)}.")
        is_metered = all(model for _, model in chosen)
        if is_budgeted and not is_metered:
            await call.note("A harness without a model counts against the budget only if it reports its own cost.")
        return is_metered

    def _with_share(self, project: str, terms: Terms, params: StartWork) -> Terms:
        """The share of a run that goes on does not grow as its tasks are done."""
        if params.task_budget is not None or not terms.task_share:
            return msgspec.structs.replace(terms, task_share=None)
        tasks = FEWEST_SHARES if terms.watch else self.records.tasks.count_to_do(project, terms.tasks)
        share = 1 / min(FEWEST_SHARES, max(1, tasks))
        return msgspec.structs.replace(terms, task_share=min(share, terms.task_share))

    def _forget_breakdowns(self, project: str) -> None:
        """Whoever starts the work again may have mended what kept those coders from working."""
        attempts = self.records.attempts.live(project)
        blamed = {each.task for each in attempts if each.state is not AttemptState.BROKEN}
        for task in {each.task for each in attempts} - blamed:
            self.records.attempts.forget_failures(project, task)


def _terms(earlier: Shift | None, params: StartWork) -> Terms:
    given: dict[str, Any] = {name: getattr(params, name, None) for name in Terms.__struct_fields__}
    given = {name: value for name, value in given.items() if value is not None}
    given |= {name: None for name in ("budget", "task_budget") if given.get(name) == "none"}
    if params.until:
        if params.until.timestamp() <= wall_time():
            raise InvalidRequest("The time of `--until` has passed. Give a later one.")
        given["until"] = time_text(params.until.timestamp())
    return msgspec.structs.replace(earlier.terms if earlier else Terms(), **given)
