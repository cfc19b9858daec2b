"""Reads a test runner's report: JUnit XML, or the JSON of `go test` or of Jest. A report is untrusted. No I/O."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from xml.etree import ElementTree

import junitparser
import msgspec

from adapters.protocol.sandbox_paths import PRIVATE_WORKSPACE
from launcher.contract.checks import NamedTest
from launcher.contract.text import one_line, without_escapes
from launcher.features.checks.logs import named
from launcher.features.checks.results import Result, Results, Status

_ASSERTION = re.compile(r"\s*(?:assert\b|Failed: |(?:Error: )?expect\()|.*(?:Assertion|Expectation|ComparisonFailure)")
_PARAMETERS = re.compile(r"(\w+)(?:\([^()]*\))?\[.*\]", re.DOTALL)
_SPELT_OUT_COLOUR = re.compile(r"#x1B\[[\d;]*m")
"""XML cannot hold an escape character, so pytest writes its number."""
_GO_MESSAGE = re.compile(r"\s+\S+\.go:\d+: ")


class Unreadable(Exception):
    pass


@dataclass(frozen=True)
class _Case:
    test: NamedTest
    """Without a name, it stands for a file that does not load."""
    name: str
    status: Status
    message: str = ""
    by_assertion: bool = False


def read_report(report: bytes, test_files: Collection[str]) -> Results:
    """`test_files` are the repository's, among which a runner's own names for files and packages are looked up."""
    text, places = report.decode("utf-8-sig", errors="replace").strip(), _Places(test_files)
    try:
        if text.startswith("<"):
            return _collected(_junit(text, places))
        if '"Action"' in text[:100_000] and '"testResults"' not in text:
            return _collected(_go(text, places))
        if text.startswith("{"):
            return _collected(_jest(text, places))
    except (ElementTree.ParseError, junitparser.JUnitXmlError, msgspec.DecodeError, RecursionError) as error:
        raise Unreadable(one_line(str(error))) from None
    raise Unreadable("it is not JUnit XML, nor the JSON of Go or of Jest" if text else "it is empty")


def _collected(cases: Iterator[_Case]) -> Results:
    statuses: defaultdict[NamedTest, dict[str, Status]] = defaultdict(dict)
    failures: dict[NamedTest, _Case] = {}
    unloadable = {}
    for case in cases:
        if not case.test.name:
            unloadable[case.test.place] = one_line(case.message)
            continue
        known = statuses[case.test]
        known[f"{case.name} #{len(known)}" if case.name in known else case.name] = case.status
        if case.status is Status.FAILED and (
            case.test not in failures or case.by_assertion > failures[case.test].by_assertion
        ):
            failures[case.test] = case
    tests = {test: Result(known) for test, known in statuses.items()}
    for test, case in failures.items():
        tests[test] = replace(tests[test], message=one_line(case.message), by_assertion=case.by_assertion)
    return Results(tests, unloadable)


class _Places:
    def __init__(self, files: Collection[str]) -> None:
        self._files = {*files}
        self._by_end: dict[str, str] = {}
        """A runner that is started in a folder of the repository knows only the end of each path."""
        for file in sorted(files, key=len, reverse=True):
            parts = file.split("/")
            for start in range(len(parts)):
                end = "/".join(parts[start:])
                self._by_end[end] = self._by_end[posixpath.splitext(end)[0].replace("/", ".")] = file
        self._go_folders = {posixpath.dirname(file) for file in files if file.endswith(".go")}

    def of_path(self, path: str) -> str:
        path = path.removeprefix("file://").removeprefix(f"{PRIVATE_WORKSPACE}/").removeprefix("./")
        return path if path in self._files else self._by_end.get(path, path)

    def has(self, path: str) -> bool:
        return "." in path and self.of_path(path) in self._files

    def of_class(self, name: str) -> tuple[str, list[str]] | None:
        """The file that a path or a dotted name begins with, and the classes that follow."""
        if self.of_path(name) in self._files:
            return self.of_path(name), []
        parts = name[:1000].split(".")
        for end in range(len(parts), 0, -1):
            if file := self._by_end.get(".".join(parts[:end])):
                return file, parts[end:]
        return None

    def of_package(self, package: str) -> str:
        parts = package[:1000].split("/")
        ends = ("/".join(parts[start:]) for start in range(1, len(parts)))
        return next((end for end in ends if end in self._go_folders), ".")


class _WithoutDtd(ElementTree.TreeBuilder):
    def doctype(self, name: str, public: str, system: str) -> None:
        raise Unreadable("it has a DTD")  # Its entities could blow a small file up.


def _junit(text: str, places: _Places) -> Iterator[_Case]:
    root = ElementTree.fromstring(without_escapes(text), ElementTree.XMLParser(target=_WithoutDtd()))
    if root.tag not in ("testsuites", "testsuite"):
        raise Unreadable(f"its root is <{one_line(root.tag, 40)}>, and not a test suite")
    return _in_suite(root, [], places)


def _in_suite(suite: ElementTree.Element, around: list[str], places: _Places) -> Iterator[_Case]:
    for element in suite:
        if element.tag == "testsuite":
            yield from _in_suite(element, [*around, element.get("name", "")], places)
        elif element.tag == "testcase":
            case = junitparser.TestCase.fromelem(element)  # type: ignore[no-untyped-call]
            yield from _junit_case(case, element.get("file", ""), around, places)


def _junit_case(case: junitparser.TestCase, file: str, suites: list[str], places: _Places) -> Iterator[_Case]:
    name, group = case.name or "(unnamed)", case.classname or ""
    fault = next((each for each in case.result if not isinstance(each, junitparser.Skipped)), None)
    status = Status.SKIPPED if case.is_skipped else Status.PASSED
    message = ""
    if fault is not None and not case.is_skipped:  # node:test gives a test that is marked `todo` both.
        status, message = Status.FAILED, _SPELT_OUT_COLOUR.sub("", fault.message or fault.text or "").strip()
    if group == "test" and not file.endswith(".py"):  # node:test names no class, and an old one no file.
        place, classes = places.of_path(file), suites
    elif known := places.of_class(group or name):  # pytest's `file` is where an inherited test was written.
        place, classes = known
    else:
        place, classes = places.of_path(file), [group] if group and group != name else []
    if places.has(name) or message == "collection failure":
        place = places.of_path(name) if places.has(name) else place
        if fault is not None:
            last_line = _SPELT_OUT_COLOUR.sub("", fault.text or message).strip().rpartition("\n")[2].removeprefix("E ")
            yield _Case(named(place, ""), name, status, last_line if message == "collection failure" else message)
        return
    function = found[1] if (found := _PARAMETERS.fullmatch(name[:5000])) else name
    by_assertion = isinstance(fault, junitparser.Failure) and _is_an_assertion(fault, message)
    yield _Case(named(place, "::".join([*classes, function])), name, status, message, by_assertion)


def _is_an_assertion(failure: junitparser.Failure, message: str) -> bool:
    """node:test wraps each error in one of its own."""
    is_wrapped = "cause: AssertionError" in (failure.text or "")
    return is_wrapped or any(_ASSERTION.match(text[:300]) for text in (failure.type or "", message))


class _JestCase(msgspec.Struct, rename="camel"):
    title: str
    status: str
    ancestor_titles: list[str] = []
    failure_messages: list[str] | None = None


class _JestFile(msgspec.Struct, rename="camel"):
    name: str
    assertion_results: list[_JestCase]
    status: str = ""
    message: str = ""


class _JestReport(msgspec.Struct, rename="camel"):
    test_results: list[_JestFile]


def _jest(text: str, places: _Places) -> Iterator[_Case]:
    for file in msgspec.json.decode(text, type=_JestReport).test_results:
        place = places.of_path(file.name)
        if file.status == "failed" and not file.assertion_results:
            yield _Case(named(place, ""), "", Status.FAILED, file.message)
        for case in file.assertion_results:
            status = Status(case.status) if case.status in ("passed", "failed") else Status.SKIPPED
            message = without_escapes("".join(case.failure_messages or [])[:2000]).partition("\n    at ")[0]
            test = named(place, "::".join([*case.ancestor_titles, case.title]))
            yield _Case(test, case.title, status, message, bool(_ASSERTION.match(message[:300])))


class _GoEvent(msgspec.Struct, rename="pascal"):
    action: str
    package: str = ""
    test: str = ""
    output: str = ""


def _go_events(text: str) -> Iterator[_GoEvent]:
    decoder = msgspec.json.Decoder(_GoEvent)
    for line in text.split("\n"):
        with suppress(msgspec.DecodeError):  # The compiler's own words may stand between the events.
            yield decoder.decode(line)


def _go(text: str, places: _Places) -> Iterator[_Case]:
    """A subtest is a case of its function. A test that has begun and not ended has taken the program down."""
    statuses = {"pass": Status.PASSED, "fail": Status.FAILED, "skip": Status.SKIPPED}
    cases: dict[tuple[str, str], Status] = {}
    said: dict[tuple[str, str], str] = {}
    for event in _go_events(text):
        if event.action in statuses or event.action == "run":
            cases[event.package, event.test] = statuses.get(event.action, Status.FAILED)
        elif event.output.startswith("panic: "):
            said[event.package, event.test.partition("/")[0]] = event.output
        elif _GO_MESSAGE.match(event.output[:500]):
            said.setdefault((event.package, event.test.partition("/")[0]), event.output)
    have_run = {package for package, name in cases if name}
    for (package, name), status in cases.items():
        function = name.partition("/")[0]
        message = said.get((package, function), "" if name else "the package does not build")
        if name or (status is Status.FAILED and package not in have_run):
            test = named(places.of_package(package), function)
            yield _Case(test, name, status, message, not message.startswith("panic: "))
