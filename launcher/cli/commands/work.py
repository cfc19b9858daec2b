"""`mosaic work`: takes a backlog to the branch."""

from __future__ import annotations

import time

from launcher.cli.command import Args, Argument, UsageError, command, flag
from launcher.cli.commands.projects import PROJECT, in_project
from launcher.cli.commands.tasks import DRY_RUN, read_list, show_listing
from launcher.cli.commands.threads import dollars
from launcher.cli.output import note, print_json, show
from launcher.cli.terminal.spinner import Spinner
from launcher.client import Client
from launcher.contract import phrases

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from launcher.client import views

_SETTINGS = ("budget", "task_budget", "parallel", "best_of", "harness", "model", "then", "until", "watch", "task")


def budget(text: str) -> float | str:
    return "none" if text.strip().lower() == "none" else dollars(text)


def number(text: str) -> int:
    if (value := int(text)) < 1:
        raise ValueError(text)
    return value


@command(
    "work",
    Argument("file", metavar="FILE", nargs="?", help="a Markdown list of tasks to add first, or - for stdin"),
    Argument("--budget", metavar="USD", type=budget, help="for all coders and reviewers, or `none`; required"),
    Argument("--task-budget", metavar="USD", type=budget, help="for one task; by default a quarter of --budget"),
    Argument("--parallel", metavar="N", type=number, help="how many coders work at once; by default 4"),
    Argument("--best-of", metavar="N", type=number, help="give each task N coders, and land the best attempt"),
    Argument("--harness", metavar="H", action="append", help="the coders' harness; with --best-of it may be repeated"),
    Argument("--model", metavar="M", action="append", help="the coders' model; with --best-of it may be repeated"),
    Argument("--then", metavar="MODEL", help="give a task that has failed one fresh attempt on this model"),
    Argument("--until", metavar="TIME", help="begin nothing new after this, such as 07:00 or 8h"),
    Argument("--task", metavar="REF", action="append", help="work only on this task; may be repeated"),
    flag("--watch", "stay, and take new tasks as they come"),
    flag("--continue", "go on with the last run, its settings and what is left of its budget"),
    flag("--no-wait", "only start it"),
    flag("--stop", "end it, and stop its coders"),
    DRY_RUN,
    PROJECT,
    example="mosaic work backlog.md --budget 20",
    prints="a Report, or with `--no-wait` and `--stop` a Shift",
)
def work(args: Args) -> int:
    """Give each ready task to a coder, and land its work, until nothing can move.

    It then prints the report, and exits with 0 only if every task is done. Ctrl-C leaves it running.
    While it runs, this command changes the settings that you give, keeps the rest, and shows its progress.
    """
    from launcher.client.display import report_words

    if args.stop:
        if args.file or args.dry_run or any(getattr(args, name) not in (None, False) for name in _SETTINGS):
            raise UsageError("Use `mosaic work --stop` by itself, or with --project.")
        show(args.json, stopped := in_project(args).stop_work(), report_words.of_shift(stopped))
        return 0
    markdown = None if args.file is None else read_list(args.file)
    if args.dry_run:
        if markdown is None:
            raise UsageError("--dry-run shows what was understood of a list. Name its file.")
        show_listing(args, in_project(args).read_list(markdown, update=True))
        return 0
    client = in_project(args)
    try:
        shift = _start(client, args, markdown)
        if args.no_wait:
            show(args.json, shift, f"{_plan(shift)} `mosaic work` shows its progress.")
            return 0
        note(f"{_plan(shift)} Ctrl-C leaves it running.")
        with _Progress() as progress:
            progress.show(shift := client.wait_for_work(progress))
    except KeyboardInterrupt:
        note("Work that has begun goes on. `mosaic work` shows it, and `mosaic work --stop` ends it.")
        raise
    _report(args, client.report(since=shift["began"]))
    return 1 if shift["left"] else 0


def _start(client: Client, args: Args, markdown: str | None) -> views.Shift:
    from launcher.client.display.times import moment

    try:
        until = None if args.until is None else moment(args.until, time.time(), ahead=True)
    except ValueError as error:
        raise UsageError(str(error)) from None
    if args.budget is None and not getattr(args, "continue"):
        if not (shift := client.work_status()) or shift["state"] not in ("running", "held"):
            advice = " `--continue` goes on with the last run and its budget." if shift else ""
            raise UsageError(f"Say what it may spend: `--budget 20` for $20, or `--budget none`.{advice}")
        if markdown is None and all(getattr(args, name) in (None, False) for name in _SETTINGS):
            return shift
    with Spinner("Starting") as spinner:
        return client.work(
            args.budget,
            markdown=markdown,
            task_budget=args.task_budget,
            parallel=args.parallel,
            best_of=args.best_of,
            harnesses=args.harness,
            models=args.model,
            then=args.then,
            until=until,
            watch=args.watch or None,
            tasks=args.task or (None if markdown is None else []),
            go_on=getattr(args, "continue"),
            listener=spinner,
        )


def _plan(shift: views.Shift) -> str:
    money = "with no limit on cost" if shift["budget"] is None else f"with {phrases.dollars(shift['budget'])} in all"
    if shift["taskBudget"] is not None:
        money += f" and {phrases.dollars(shift['taskBudget'])} for a task"
    return f"Working on {phrases.counted(shift['left'], 'task')} for {shift['branch']}, {money}."


def _report(args: Args, report: views.Report) -> None:
    from launcher.cli.report_text import print_text

    if args.json:
        print_json(report)
    else:
        print_text(report)


class _Progress(Spinner):
    """Prints a line for each turn that a task takes. In a terminal, the last line shows how the whole stands."""

    def __init__(self) -> None:
        super().__init__("Working")
        self._coders: dict[str, views.Coder] = {}
        self._why: str | None = None

    def __call__(self, method: str, params: Any) -> None:
        if method == "work":
            self.show(params)
        else:
            super().__call__(method, params)

    def show(self, shift: views.Shift) -> None:
        from launcher.client.display.report_words import progress

        coders = {coder["thread"]: coder for coder in shift["coders"]}
        for name, coder in coders.items():
            if coder != self._coders.get(name) and coder["doing"] != "has ended its turn":
                self._say(f"{coder['task']}: {name} {coder['doing']}.")
        if shift["why"] and shift["why"] != self._why:
            self._say(f"No task begins, because {shift['why'].splitlines()[0].rstrip('.')}.")
        self._coders, self._why = coders, shift["why"]
        self.relabel(progress(shift))

    def _say(self, text: str) -> None:
        super().__call__("note", {"text": text})
