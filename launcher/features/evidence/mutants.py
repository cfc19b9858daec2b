"""Puts small faults into a change's code, and runs its tests on each to see whether any notices."""

import re
import sys
from collections.abc import Sequence
from contextlib import suppress

import msgspec
import trio

from launcher.contract import views
from launcher.contract.refusal import InvalidRequest, NotFound
from launcher.contract.text import one_line
from launcher.features.checks.checkouts import Lane, Subject
from launcher.features.checks.file_kinds import Kind
from launcher.features.checks.results import Results
from launcher.features.checks.suites import Suites
from launcher.features.evidence import faults
from launcher.features.evidence.by_tests import files_to_run
from launcher.features.evidence.change import LARGE_BYTES, Change, versions_of
from launcher.features.evidence.faults import Fault, Source
from launcher.features.evidence.trees import TreeMaker
from launcher.git.blobs import read_blobs
from launcher.git.git import Git
from launcher.records import Records
from launcher.system.processes import run_program

SECONDS = 120
"""Once the runs for one change have taken so long together, no further mutant is begun."""
MOST_FILES = 20
_PARSE_SECONDS = 30
_HUNK = re.compile(r"^@@ -\S+ \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


class Mutants:
    def __init__(self, records: Records, suites: Suites, trees: TreeMaker) -> None:
        self._records = records
        self._suites = suites
        self._trees = trees

    async def of_change(self, subject: Subject, change: Change) -> list[views.Mutant]:
        """A change that has no tests of its own gets none."""
        assert subject.project.tests
        if not (change.modules or change.paths(Kind.SUPPORT)):
            return []
        sources = await _changed_code(subject.mirror.git, change)
        if not (chosen := await _choose(sources)):
            return []
        files, texts = files_to_run(change, subject.project.tests.run), {each.path: each.text for each in sources}
        baseline, mutants = await self._suites.run(subject, files, "mutant"), []
        spent = baseline.seconds
        for fault in chosen if not baseline.problem else ():
            mutant, seconds = await self._try(subject, texts[fault.path], fault, baseline.results, files, "mutant")
            mutants.append(mutant)
            if (spent := spent + seconds) > SECONDS:
                break
        return mutants

    async def named(self, subject: Subject, path: str, text: str, replacement: str) -> views.Mutant:
        """All tests are run on it."""
        if not subject.project.tests:
            advice = f"Set projects.{subject.project_name}.tests, or run `mosaic init` in the repository."
            raise InvalidRequest(f"Only a result for each test can tell which of them kills a mutant. {advice}")
        source = await _text_of(subject, path)
        if (times := source.count(text)) != 1:
            advice = "Give more of the text around it." if times else "Copy it from the file, with its spaces."
            raise InvalidRequest(f"That text occurs {times} times in {path}, and has to occur once. {advice}")
        if text == replacement:
            raise InvalidRequest("The replacement is the same as the text. Give one that makes the code wrong.")
        if (baseline := await self._suites.of_branch(subject)).problem:
            raise InvalidRequest(f"The tests give no results without the mutant. {baseline.problem}")
        start = source.index(text)
        fault = Fault(path, source.count("\n", 0, start) + 1, start, text, replacement)
        return (await self._try(subject, source, fault, baseline.results, (), "evidence"))[0]

    async def _try(
        self, subject: Subject, source: str, fault: Fault, baseline: Results, files: Sequence[str], lane: Lane
    ) -> tuple[views.Mutant, float]:
        mutated = source[: fault.start] + fault.replacement + source[fault.start + len(fault.text) :]
        run = await self._suites.run(await self._trees.with_files(subject, {fault.path: mutated.encode()}), files, lane)
        flaky = self._records.flakes.tests(subject.project_name)
        failing = (test for test in run.results.failing() if baseline[test].passed)
        killers = [str(test) for test in failing if not test.is_among(flaky)]
        is_invalid = any(map(run.results.cannot_load, baseline.tests))
        mutant: views.Mutant = {
            "file": one_line(fault.path, 300),
            "line": fault.line,
            "source": source.split("\n")[fault.line - 1][:500],
            "text": one_line(fault.text),
            "replacement": one_line(fault.replacement),
            "outcome": "invalid" if is_invalid else "killed" if killers else "survived",
            "killedBy": [] if is_invalid else killers[:10],
        }
        return mutant, run.seconds


async def _changed_code(git: Git, change: Change) -> list[Source]:
    paths = [
        path for path in change.paths(Kind.CODE) if path.rpartition(".")[2] in faults.LANGUAGES and path.isprintable()
    ]
    paths = [path for path in paths if change.files[path].new_mode.startswith("100")][:MOST_FILES]
    sources = []
    for path, (old, new) in (await versions_of(git, change.files, paths)).items():
        lines = set(range(1, new.count(b"\n") + 2))
        if old and new:
            hunks = _HUNK.findall(await git("diff", "--unified=0", change.files[path].old, change.files[path].new))
            lines = {int(first) + step for first, count in hunks for step in range(int(count or 1))}
        with suppress(UnicodeDecodeError):
            sources.append(Source(path, new.decode(), lines))
    return sources


async def _choose(sources: list[Source]) -> list[Fault]:
    if sources:
        with trio.move_on_after(_PARSE_SECONDS):
            done = await run_program([sys.executable, "-P", faults.__file__], {}, stdin=msgspec.json.encode(sources))
            if not done.returncode:
                return msgspec.json.decode(done.stdout, type=list[Fault])
    return []


async def _text_of(subject: Subject, path: str) -> str:
    git = subject.mirror.git
    name = await git.maybe("rev-parse", "--quiet", "--verify", "--end-of-options", f"{subject.commit}:{path}")
    if not name or (content := (await read_blobs(git, [name], LARGE_BYTES)).get(name)) is None:
        advice = "Name it by its path from the top of the repository."
        raise NotFound(f"The change's commit has no file {path[:200]!r} of at most 1 MiB. {advice}")
    try:
        return content.decode()
    except UnicodeDecodeError:
        raise InvalidRequest(f"{path} is not UTF-8 text, so no mutant can be made of it.") from None
