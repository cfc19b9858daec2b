"""What waits for a person. A need is worked out from the records each time, so none outlives its cause."""

import shlex
from collections.abc import Iterator

from launcher.config.hosts import parse_rules
from launcher.config.load import LiveSettings
from launcher.config.settings import Config
from launcher.config.unknown_keys import Part
from launcher.contract import views
from launcher.contract.events import EventKind
from launcher.contract.outcomes import FAILURE_PREFIX, Outcome
from launcher.contract.phrases import counted, dollars, some_of
from launcher.engine.scheduler.continuation import MOST_RESUMES, cut_off_turn, turn_left_undone, who_waited
from launcher.engine.scheduler.limits import exhausted
from launcher.engine.scheduler.questions import answer_command
from launcher.git.land.switches import FilesBehind
from launcher.records import Records
from launcher.records.alerts import AlertKind
from launcher.records.attempts import Attempt, AttemptState
from launcher.records.landings import LandingState
from launcher.records.pull_requests import NEEDS_A_PERSON, PullRequestState
from launcher.records.shifts import Shift, ShiftState
from launcher.records.threads import Standing, Thread
from launcher.system.clock import time_text
from launcher.system.disk import shortage


def all_needs(records: Records, settings: LiveSettings, project: str | None = None) -> list[views.Need]:
    """Oldest first."""
    config = settings.current.config
    found = (need for thread in records.threads.all(project) for need in needs_of(records, config, thread))
    of_projects = (need for need in project_needs(records, settings) if project in (None, need["project"]))
    return sorted([*found, *of_projects], key=lambda need: need["at"])


def project_needs(records: Records, settings: LiveSettings) -> list[views.Need]:
    """Those that belong to no thread."""
    return [
        *_config(records, settings),
        *_trackers(records, settings.current.config),
        *_after_landings(records),
        *_red_branches(records),
        *(need for shift in records.shifts.all() for need in _of_shift(records, shift)),
    ]


def _of_shift(records: Records, shift: Shift) -> Iterator[views.Need]:
    project, at = shift.project, shift.ended or shift.began
    attempts = records.attempts.live(project)
    for attempt in (each for each in attempts if each.has_failed and not records.threads.by_id(each.thread_id)):
        if _has_failed_with(records, attempt):
            yield _task_not_done(attempt, None)
    if shift.state is ShiftState.STOPPED or not records.tasks.count_to_do(project, shift.terms.tasks):
        return
    if shift.has_broken_down:
        text = (
            f"starts no more coders, because the last {shift.breakdowns} could not work: {_first_line(shift.problem)}"
        )
        yield _need_of(project, None, "work", at, text, f"mosaic work --continue --project {project}")
    payers = [*filter(None, [records.spend.of_shift(shift)])]
    for attempt in (each for each in attempts if each.is_open and not shift.is_out_of_money):
        if (result := records.messages.last_result(attempt.thread_id)) and result.outcome is Outcome.OVER_BUDGET:
            payers += records.spend.payers_of(attempt)
    for payer in dict.fromkeys(payer for payer in payers if payer.is_exhausted):
        task = payer.name if payer.kind == "task" else None
        text = f"has used up {payer.whose} budget of {dollars(payer.budget)} ({payer.spent_text})"
        yield _need_of(project, None, "budget", at, text, payer.command) | {"task": task}


def _has_failed_with(records: Records, attempt: Attempt) -> bool:
    """The attempts at a task that was closed are over only once their threads have stopped."""
    return records.attempts.is_last_word(attempt) and not records.tasks.has_ended(attempt.project, attempt.task)


def _task_not_done(attempt: Attempt, thread: str | None) -> views.Need:
    text = f"did not get {attempt.task} done{'' if thread else f' with {attempt.name}'}: {_first_line(attempt.why)}"
    command = f"mosaic task reopen {shlex.quote(attempt.task)} --project {attempt.project}"
    return _need_of(attempt.project, thread, "task", attempt.since, text, command) | {"task": attempt.task}


def _first_line(text: str | None) -> str:
    return (text or "").partition("\n")[0]


def _red_branches(records: Records) -> Iterator[views.Need]:
    for red, waiting, thread in records.red_branches.awaited():
        way_out = f"The task {red.task} is to mend it" if red.task else "It is checked again now and then"
        text = f"cannot land {counted(waiting, 'change')}, because {red}. {way_out}"
        command = f"mosaic check {thread} --branch"
        yield _need_of(red.project, None, "red-branch", red.since, text, command) | {
            "commit": red.commit,
            "task": red.task,
        }


def _after_landings(records: Records) -> Iterator[views.Need]:
    for project, task in records.tasks.held():
        text = f"has the task {task.ref} on hold, because its work was taken off the branch. Release it, or close it"
        command = f"mosaic task release {shlex.quote(task.ref)} --project {project}"
        yield _need_of(project, None, "reverted", task.reverted or "", text, command) | {"task": task.ref}
    for landing in records.landings.with_files_behind():
        behind = FilesBehind(**landing.behind)
        if files := behind.untouched():
            text = (
                f"has files in {behind.top} that lack the change of {landing.thread}, because you had edited them and "
                f"switched to {landing.branch} as it landed: {some_of(files)}. A commit of them would undo it"
            )
            yield _need_of(landing.project, None, "files-behind", landing.since, text, behind.command())


def _config(records: Records, settings: LiveSettings) -> Iterator[views.Need]:
    if not (settings.problem or settings.current.unknown_keys):
        return
    for name in dict.fromkeys([*settings.current.config.projects, *records.threads.projects()]):
        if doubt := next(filter(None, (settings.doubt_about(name, part) for part in Part)), None):
            at = time_text(settings.read_at)
            yield _need_of(name, None, "config", at, f"is held up. {doubt}", "mosaic doctor")


def _trackers(records: Records, config: Config) -> Iterator[views.Need]:
    """Whoever has named people in `tracker.trust` has settled who is trusted."""
    for name, project in config.projects.items():
        untrusted = records.tasks.untrusted(name) if project.tracker and project.tracker.trust is None else None
        if untrusted and untrusted.left_out and untrusted.in_doubt:
            text = (
                f"leaves out {untrusted.left_out} issue(s), and its token cannot tell whether "
                f"{some_of(untrusted.in_doubt)} may write to the repository. "
                f"Name the people whom you trust in projects.{name}.tracker.trust, or use a token that may ask"
            )
            yield _need_of(
                name, None, "tracker", untrusted.since, text, f"mosaic task sync --project {shlex.quote(name)}"
            )


def needs_of(records: Records, config: Config, thread: Thread) -> list[views.Need]:
    """Oldest first. The denied hosts and the budget of a stopped thread are left out."""
    found = [*_questions(records, thread), *_setbacks(records, thread)]
    if not thread.stopped:
        found += [*_hosts(records, config, thread), *_budget(records, thread), *_stall(records, thread)]
        found += [*_server_tools(records, config, thread), *_alerts(records, config, thread)]
        is_explained = any(need["kind"] in ("loop", "disk-writer", "gave-up") for need in found)
        found += () if is_explained else _failed_turn(records, config, thread)
    found += _disk(records, config, thread)
    return sorted(found, key=lambda need: need["at"])


def _setbacks(records: Records, thread: Thread) -> list[views.Need]:
    """What has gone wrong for a coder of `mosaic work` is a need only if no other attempt goes on with its task."""
    found = [*_landing(records, thread), *_gave_up(records, thread)]
    if not (attempt := records.attempts.of(thread.id)):
        return [*_failure(records, thread), *found]
    if attempt.state is AttemptState.OVER:
        is_extra = (landing := records.landings.last_of(thread.id)) and landing.is_extra
        return [need for need in (*_failure(records, thread), *found) if need["at"] > attempt.since or is_extra]
    if _has_failed_with(records, attempt):
        return [need | {"task": attempt.task} for need in found] or [_task_not_done(attempt, thread.name)]
    return [need for need in found if need["kind"] in ("approval", "blocked-landing", "pull-request")]


def _gave_up(records: Records, thread: Thread) -> Iterator[views.Need]:
    """It lasts until the next turn, a person's `stop` or the end of the task. A landing has needs of its own."""
    if thread.standing is Standing.STOPPED_BY_HUMAN or not (flag := records.flags.giving_up(thread.id)):
        return
    task = records.tasks.find(thread.project, thread.task) if thread.task else None
    landing = records.landings.last_of(thread.id) or records.landings.reviewed_by(thread.id)
    if not (task and task.is_done) and not (landing and (landing.is_open or landing.since >= flag["at"])):
        yield _need("gave-up", thread, flag["at"], f"gave up: {flag['text']}", f"mosaic send {thread.name} TEXT")


def _disk(records: Records, config: Config, thread: Thread) -> Iterator[views.Need]:
    """Only a thread with work that cannot start needs room: a message, or a landing."""
    if not (why := shortage(records.root.path, config.min_free_mib)):
        return
    turn, landing = records.turns.last(thread), records.landings.last_of(thread.id)
    message = records.messages.next_for(thread) if thread.active and (not turn or turn.ended) else None
    if at := message.at if message else landing.since if landing and landing.is_open else None:
        yield _need("disk", thread, at, f"waits for room: {why}", "mosaic rm THREAD")


def _questions(records: Records, thread: Thread) -> Iterator[views.Need]:
    """A PM has the first say. The question comes to the person if the PM cannot read it, or has left it unanswered."""
    for question in records.questions.open(thread.id):
        if (
            thread.owner_id
            and records.threads.get(thread.owner_id).active
            and records.questions.is_with_owner(question)
        ):
            continue
        command = answer_command(records, thread.name, question)
        yield _need("question", thread, question.at, f"asks: {question}", command) | {"question": question.id}


def _hosts(records: Records, config: Config, thread: Thread) -> Iterator[views.Need]:
    if wishes := records.wishes.open(thread):
        rules = parse_rules([*config.project(thread.project).sandbox.allow_hosts, *thread.hosts])
        for wish in (wish for wish in wishes if not wish.is_met_by(rules)):
            command = f"mosaic allow {thread.name} {shlex.quote(wish.host)} --continue"
            yield _need("host", thread, wish.at, f"was denied {wish.host}", command) | {"host": wish.host}


def _server_tools(records: Records, config: Config, thread: Thread) -> Iterator[views.Need]:
    name = (thread.model or "").partition("/")[0]
    for tool, at in records.wishes.open_server_tools(thread).items():
        if name in config.providers and tool not in config.providers[name].wanted_tools:
            text = f'needs "{tool}" in providers.{name}.serverTools, or its requests that use it are refused'
            yield _need("server-tool", thread, at, text, f"mosaic deny {thread.name} {tool}") | {"host": tool}


def _budget(records: Records, thread: Thread) -> Iterator[views.Need]:
    own = records.spend.payers(thread)[0] if thread.budget is not None else None
    if own and own.is_exhausted:
        turns = filter(None, map(records.turns.last, [thread, *records.threads.owned_by(thread)]))
        at = max((turn.ended or turn.began for turn in turns), default=records.sessions.default(thread).at)
        text = f"has used up its budget of {dollars(own.budget)} ({own.spent_text})"
        yield _need("budget", thread, at, text, f"mosaic budget {thread.name} USD")


def _stall(records: Records, thread: Thread) -> Iterator[views.Need]:
    if (reminded := records.reminders.of(thread)) and reminded.gave_up:
        text = f"is quiet while tasks are ready, even after {reminded.count} reminder(s)"
        yield _need("stalled", thread, reminded.gave_up, text, f"mosaic send {thread.name} TEXT")


def _alerts(records: Records, config: Config, thread: Thread) -> Iterator[views.Need]:
    command = f"mosaic send {thread.name} TEXT"
    if alert := records.alerts.of(thread, AlertKind.LOOP):
        text = f"is paused, because its team went round without finishing a task: {alert.detail}"
        yield _need("loop", thread, alert.at, text, command)
    if alert := records.alerts.of(thread, AlertKind.DISK):
        text = f"had its sandbox ended, because {alert.detail}. Tell it what to delete and to do differently"
        if shortage(records.root.path, config.min_free_mib):
            text = f"had its sandbox ended, because {alert.detail}. No turn starts until you delete some of that"
            command = f"cd {shlex.quote(str(thread.workspace))} && rm -r PATH"
        yield _need("disk-writer", thread, alert.at, text, command)


def _failed_turn(records: Records, config: Config, thread: Thread) -> Iterator[views.Need]:
    """An agent that has asked for the turn hears of its failure, and sees to it. A spent budget has its own need."""
    command = f"mosaic resume {thread.name} --failed"
    if config.resume_interrupted and (turn := cut_off_turn(records, thread)):
        if (times := records.turns.times_cut_off(turn)) > MOST_RESUMES:
            text = f"was cut off {times} times in a row, so it is no longer resumed by itself"
            yield _need("cut-off", thread, turn.ended or turn.began, text, command)
    elif (turn := turn_left_undone(records, thread)) and turn.message and not exhausted(records, thread):
        if (asker := who_waited(records, turn)) and asker.active:
            return
        result = records.messages.result_of(records.messages.get(turn.message))
        why = _first_line(result.text.removeprefix(FAILURE_PREFIX)[:300]) if result else f"it ended as {turn.outcome}"
        kind: views.NeedKind = "cut-off" if turn.outcome is Outcome.CUT_OFF else "failed-turn"
        yield _need(kind, thread, turn.ended or turn.began, f"did not finish its turn {turn.number}: {why}", command)


def _failure(records: Records, thread: Thread) -> Iterator[views.Need]:
    if thread.standing is Standing.FAILED:
        at = records.events.time_of_last(thread.id, EventKind.FAILED) or records.sessions.default(thread).at
        why = _first_line(thread.why)
        yield _need("failed", thread, at, f"has failed: {why}", f"mosaic resume {thread.name}")


def _landing(records: Records, thread: Thread) -> Iterator[views.Need]:
    """A landing that has failed is no longer a need once its task is done in another way."""
    if not (landing := records.landings.last_of(thread.id)):
        return
    why = _first_line(landing.why)
    if landing.state is LandingState.NEEDS_APPROVAL:
        text = f"waits for your approval to land on {landing.branch}: {why}"
        command = f"mosaic approve {thread.name} --commit {landing.tip[:10]}"  # An agent may queue another meanwhile.
        yield _need("approval", thread, landing.since, text, command) | {"commit": landing.tip}
    elif landing.state.shown is LandingState.BLOCKED:
        text = f"cannot land on {landing.branch} yet, and goes on by itself once the way is clear: {why}"
        yield _need("blocked-landing", thread, landing.since, text, "mosaic queue")
    elif landing.state is LandingState.PROPOSED:
        if (record := records.pull_requests.of_landing(landing)) and record.state in NEEDS_A_PERSON:
            text = f"has the pull request #{record.number}, which {_first_line(record.why)}"
            is_for_author = record.state is PullRequestState.NEEDS_WORK
            command = f"mosaic land {thread.name}" if is_for_author else f"xdg-open {shlex.quote(record.url or '')}"
            yield _need("pull-request", thread, record.since, text, command) | {"url": record.url}
    elif landing.state is LandingState.FAILED:
        task = records.tasks.find(thread.project, landing.task) if landing.task else None
        if landing.is_alarming:
            text = f"did not land on {landing.branch}, and does only if you call this a false alarm: {why}"
            command = f"mosaic approve {thread.name} --commit {landing.tip[:10]}"
            yield _need("alarm", thread, landing.since, text, command) | {"commit": landing.tip}
        elif not task or not task.is_done or landing.is_extra:
            text = f"did not land on {landing.branch}: {why}"
            yield _need("failed-landing", thread, landing.since, text, f"mosaic land {thread.name}")


def _need(kind: views.NeedKind, thread: Thread, at: str, text: str, command: str) -> views.Need:
    return _need_of(thread.project, thread.name, kind, at, text, command)


def _need_of(project: str, thread: str | None, kind: views.NeedKind, at: str, text: str, command: str) -> views.Need:
    return {
        "kind": kind,
        "project": project,
        "thread": thread,
        "at": at,
        "text": text,
        "command": command,
        "question": None,
        "host": None,
        "commit": None,
        "task": None,
        "url": None,
    }
