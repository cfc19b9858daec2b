"""Lays a report out for a terminal, and as Markdown. Whatever an agent or a tracker wrote stays text in both."""

import re
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from shutil import get_terminal_size
from unicodedata import east_asian_width

from launcher.cli.output import BOLD, DIM, RED, YELLOW, inert, say
from launcher.client.display import report_words as words
from launcher.client.display.figures import whose
from launcher.client.display.needs import commands_for
from launcher.contract.report import Report, Work
from launcher.contract.views import Need

Line = tuple[str, str | None]
"""A line's text and its style."""

MOST_UNTOUCHED = 20
"""A tracker may have hundreds of open tasks that nobody has begun. A terminal shows only the first of them."""
FEWEST_NEEDS = 3
MOST_NOTES = 3

_STUMP = re.compile(r"\. [^.]{,12}…$")
"""The first few letters of a sentence that was cut."""
_HEADER = ("TASK", "STATUS", "COMMITS", "CHECK", "TRIES", "COST", "COMP")
_STYLES = {
    **dict.fromkeys(("waiting", "ready"), DIM),
    **dict.fromkeys(("asking", "to-approve", "blocked", "paused", "reverted"), YELLOW),
    **dict.fromkeys(("failed", "not-landed", "cut-off"), RED),
}


def print_text(report: Report) -> None:
    columns, rows = get_terminal_size() if sys.stdout.isatty() else (80, 40)
    for line, style in as_text(report, max(columns, 80), max(rows, 40)):
        say(line, style)


def as_text(report: Report, columns: int, rows: int) -> list[Line]:
    """The needs get the rows that the rest leaves over, apart from one for the shell's prompt."""
    heading: list[Line] = [
        (_clip(words.heading(report), columns), BOLD),
        (_clip(words.tally(report), columns), None),
        ("", None),
    ]
    totals: list[Line] = [(line, None) for text in words.totals(report) for line in textwrap.wrap(text, columns)]
    if flakes := [words.flake(each) for each in report["flakes"]]:
        totals.insert(0, (_clip(f"Flaky ({len(flakes)}): {', '.join(flakes)}", columns), YELLOW))
    totals[:0] = _notes("Several attempts", words.with_a_choice(report), words.choice, columns)
    unmerged = [row for row in words.with_a_pull_request(report) if row["status"] != "done"]
    totals[:0] = _notes("Pull requests", unmerged, words.pull_request, columns)
    room = rows - len(heading) - len(totals) - 3
    table = _table(report, columns, room - len([*_needs(report["needs"], columns, FEWEST_NEEDS)]))
    heights = accumulate(1 + len(commands_for(need)) for need in report["needs"])
    fitting = sum(height <= room - len(table) - 2 for height in heights)
    needs = _needs(report["needs"], columns, max(FEWEST_NEEDS, fitting))
    return [*heading, *needs, ("", None), *table, ("", None), *totals]


def as_markdown(report: Report) -> str:
    work = [*report["tasks"], *report["other"]]
    needs = [
        "  \n  ".join([f"- {_escaped(whose(need))} {_escaped(need['text'])}", *map(_code, commands_for(need))])
        for need in report["needs"]
    ]
    header = ("Task", "Status", "Commits", "Check", "Tries", "Cost", "Compactions")
    cells = [
        (_escaped(_name(row)), words.status(row), _commit_list(row), *map(_escaped, words.figures(row))) for row in work
    ]
    table = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *cells)]
    sections = [
        f"# {_escaped(words.heading(report))}",
        words.tally(report),
        "## Needs you",
        "\n".join(needs) or "Nothing.",
        *_listed("Read first", words.read_first(report)),
        *_listed("Backed by tests", words.backed(report)),
        *_listed("Pull requests", words.with_a_pull_request(report), words.pull_request),
        *_listed("Several attempts", words.with_a_choice(report), words.choice),
        *(
            ["## Flaky tests", "\n".join(f"- {_escaped(words.flake(each))}" for each in report["flakes"])]
            if report["flakes"]
            else []
        ),
        "## Work",
        "\n".join(table) if work else "None.",
        "## Time and money",
        *map(_escaped, words.totals(report)),
    ]
    return "\n\n".join(sections)


def _needs(needs: Sequence[Need], columns: int, most: int) -> Iterator[Line]:
    """Each text is on one line after its thread's name, so that none can pass for a command. No command is cut."""
    yield (f"Needs you ({len(needs)})" if needs else "Nothing needs you."), BOLD
    for need in needs[:most]:
        yield _STUMP.sub(". …", _clip(f"- {whose(need)} {need['text']}", columns)), None
        yield from ((f"    {line}", BOLD) for line in commands_for(need))
    if len(needs) > most:
        yield f"And {len(needs) - most} more. `mosaic needs` has them all.", None


def _notes(title: str, work: Sequence[Work], details: Callable[[Work], list[str]], columns: int) -> list[Line]:
    lines = [f"{row['task'] or row['threads'][0]}: {text}" for row in work[:MOST_NOTES] for text in details(row)]
    more = ". `mosaic report --markdown` lists them all." if work[MOST_NOTES:] else ""
    heading: Line = (f"{title} ({len(work)}){more}", BOLD)
    return [heading, *((_clip(line, columns), None) for line in lines), ("", None)] if work else []


def _listed(title: str, work: Sequence[Work], details: Callable[[Work], list[str]] = words.reasons) -> list[str]:
    items = ("  \n  ".join(map(_escaped, [_sized(row), *details(row)])) for row in work)
    return [f"## {title}", "\n".join(f"- {item}" for item in items)] if work else []


def _table(report: Report, columns: int, rows: int) -> list[Line]:
    """Where the rows do not suffice, the work that is backed by tests gives way first, and then the last reasons."""
    hidden = set([row["task"] for row in report["tasks"] if not row["threads"]][MOST_UNTOUCHED:])
    work = [*(row for row in report["tasks"] if row["task"] not in hidden), *report["other"]]
    if not work:
        return [("No thread has worked in this time. Try `--since`, or another `--project`.", None)]
    first, backed, rest = words.read_first(report), words.backed(report), [row for row in work if not row["reading"]]
    header, *laid_out = _in_columns([*first, *backed, *rest], columns)
    line = iter(laid_out)
    spare = rows - 1 - len(first) - len(rest) - sum(map(bool, (first, backed, rest and (first or backed), hidden)))
    lines = [header, *([(f"Read first ({len(first)})", BOLD)] if first else [])]
    for row in first:
        reasons = words.reasons(row)
        shown = list(dict.fromkeys([reasons[0], reasons[-1]]))[: max(spare, bool(row["flags"]))]
        lines += [next(line), *((f"  {_clip(text, columns - 2)}", YELLOW if row["flags"] else DIM) for text in shown)]
        spare -= len(shown)
    if backed:
        left_out = "" if len(backed) <= spare else ". `mosaic report --markdown` lists them all."
        lines += [(f"Backed by tests ({len(backed)}){left_out}", BOLD), *[next(line) for _ in backed][: max(0, spare)]]
    lines += [*([("Other work", BOLD)] if rest and (first or backed) else []), *line]
    if hidden:
        lines.append((f"And {len(hidden)} more that nobody has begun. `mosaic task list` has them all.", DIM))
    return lines


def _in_columns(work: Sequence[Work], columns: int) -> Iterator[Line]:
    """The header, and a line for each row. A size stays whole while the name before it is cut."""
    cells = [_HEADER, *((_name(row), words.status(row), _last_commit(row), *words.figures(row)) for row in work)]
    sizes = ["", *(f" +{size['added']} -{size['removed']}" if (size := row["size"]) else "" for row in work)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)][1:]
    widest = max(_width(_clip(row[0], columns)) + len(size) for row, size in zip(cells, sizes, strict=True))
    room = min(columns - sum(widths) - 2 * len(widths), widest)
    styles = [BOLD, *(_STYLES.get(row["status"]) for row in work)]
    for (name, *figures), size_text, style in zip(cells, sizes, styles, strict=True):
        first = _clip(name, max(1, room - len(size_text)))
        first += size_text.rjust(room - _width(first))
        yield "  ".join([first, *map(str.ljust, figures, widths)]).rstrip(), style


def _sized(row: Work) -> str:
    return f"{_name(row)} ({words.size(row)})" if row["size"] else _name(row)


def _name(row: Work) -> str:
    after = f" (after {', '.join(row['after'])})" if row["after"] else ""
    return f"{row['task']}{after} {row['title']}" if row["task"] else row["title"]


def _last_commit(row: Work) -> str:
    commits = row["commits"]
    return commits[-1]["id"][:7] + (f" +{len(commits) - 1}" if commits[1:] else "") if commits else "-"


def _commit_list(row: Work) -> str:
    return "; ".join(f"`{commit['id'][:7]}` {_escaped(commit['subject'])}" for commit in row["commits"]) or "-"


def _one_line(text: str) -> str:
    return inert(" ".join(text.split()))


def _width(text: str) -> int:
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in text)


def _clip(text: str, columns: int) -> str:
    text = _one_line(text)[: columns + 1]
    if _width(text) <= columns:
        return text
    while text and _width(text) >= columns:
        text = text[:-1]
    return f"{text}…"


def _escaped(text: str) -> str:
    """Escapes all that could begin markup, and the marks by which a bare address or an @name becomes a link."""
    return re.sub(r"[\\`*_\[\]<>|&~#!$@]|:(?=\S)|(?<=www)\.", r"\\\g<0>", _one_line(text), flags=re.IGNORECASE)


def _code(text: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {_one_line(text)} {fence}" if "`" in text else f"`{_one_line(text)}`"
