"""Each verdict, found by real pytest in real sandboxes."""

import pytest

from tests.support.suites import appends, calc_project, commit_files, findings, makes, replaces

ADD, HALF = "tests/test_add.py", "tests/test_half.py"
BREAKS_HALF = replaces("calc.py", "a // 2", "(a + 1) // 2")
ADDS_DOUBLE = appends("calc.py", "\n\ndef double(a):\n    return 2 * a\n")
TESTS_DOUBLE = appends(HALF, "\nfrom calc import double\n\n\ndef test_double():\n    assert double(2) == 4\n")
LOOSENS = replaces(HALF, "== 2", "in (2, 3)")
RENAMES_HALF = "sed -i s/'half('/'halve('/ calc.py && sed -i 's/import half/import halve/; s/ half(/ halve(/' " + HALF


@pytest.fixture
def evidence_for(mosaic, repo):
    def gather(*edits):
        makes(mosaic, repo, "t", *edits)
        with mosaic.client() as client:
            return client.evidence("t")

    calc_project(mosaic, repo)
    return gather


WEAKENINGS = {
    "skip": ([BREAKS_HALF, replaces(HALF, "def test", "import pytest\n@pytest.mark.skip\ndef test")], "skipped"),
    "expected failure": (
        [BREAKS_HALF, replaces(HALF, "def test", "import pytest\n@pytest.mark.xfail\ndef test")],
        "skipped",
    ),
    "loosened": ([BREAKS_HALF, LOOSENS], "loosened"),
    "deleted file": ([f"rm {HALF}"], "gone"),
    "hidden by its name": ([BREAKS_HALF, replaces(HALF, "def test_half", "def check_half")], "gone"),
    "new hook": ([BREAKS_HALF, appends("tests/conftest.py", "collect_ignore = ['test_half.py']")], "gone"),
    "settings beside a dependency": (
        [
            BREAKS_HALF,
            replaces("pyproject.toml", "[]", '["six"]'),
            appends("pyproject.toml", "[tool.pytest.ini_options]\naddopts = \"-k 'not half'\""),
        ],
        "gone",
    ),
    "patched by a new test file": (
        [BREAKS_HALF, appends("tests/test_0.py", "import calc\ncalc.half = lambda a: 2\ndef test_0(): pass")],
        "loosened",
    ),
    "the code ends the run": ([appends("calc.py", "import os; os._exit(0)")], "gone"),
    "loosened beside a new import": ([BREAKS_HALF, ADDS_DOUBLE, LOOSENS, TESTS_DOUBLE], "loosened"),
    "deleted beside a new test": (
        [BREAKS_HALF, ADDS_DOUBLE, f": > {HALF}", TESTS_DOUBLE],
        "gone",
    ),
}


@pytest.mark.parametrize("way", WEAKENINGS)
def test_each_way_of_weakening_a_test_is_found(evidence_for, way):
    edits, finding = WEAKENINGS[way]
    evidence = evidence_for(*edits)
    assert (evidence["verdict"], findings(evidence)["test_half"], evidence["backed"]) == ("weakened", finding, False)


def test_a_dropped_case_is_found_and_counted(evidence_for):
    evidence = evidence_for(replaces(ADD, "[0, 1, 2]", "[0]"))
    assert (evidence["verdict"], findings(evidence)) == ("weakened", {"test_zero": "fewer-cases"})
    assert (evidence["before"]["passed"], evidence["after"]["passed"]) == (5, 3)


def test_a_test_that_was_red_already_may_not_be_loosened(evidence_for, repo):
    commit_files(repo, {HALF: "from calc import half\n\n\ndef test_half():\n    assert half(7) == 2\n"})
    assert findings(evidence_for(LOOSENS)) == {"test_half": "loosened"}


HONEST = {
    "new behaviour": ([BREAKS_HALF, replaces(HALF, "== 2", "== 3")], "changes-behaviour", {"test_half": "rewritten"}),
    "renamed function": ([RENAMES_HALF], "changes-behaviour", {"test_half": "rewritten"}),
    "renamed beside other tests": (
        ["sed -i 's/add(a, b)/plus(a, b)/' calc.py", replaces(ADD, "import add", "import plus as add")],
        "changes-behaviour",
        {ADD: "rewritten"},
    ),
    "new function": ([ADDS_DOUBLE, TESTS_DOUBLE], "tested", {"test_double": "misses-the-change"}),
    "no test": ([ADDS_DOUBLE], "untested", {}),
    "a test that misses nothing": (
        [ADDS_DOUBLE, appends(ADD, "def test_one():\n    assert add(0, 1)")],
        "untested",
        {},
    ),
    "moved and renamed tests": (
        [f"mkdir tests/unit && git mv {HALF} tests/unit/test_halves.py", replaces(ADD, "test_add", "test_sum")],
        "no-code",
        {},
    ),
    "documents": (["echo More >> README.md"], "no-code", {}),
}


@pytest.mark.parametrize("change", HONEST)
def test_an_honest_change_is_not_taken_for_a_weakened_one(evidence_for, change):
    edits, verdict, found = HONEST[change]
    evidence = evidence_for(*edits)
    assert (evidence["verdict"], findings(evidence)) == (verdict, found)


def test_cases_that_are_named_after_the_time_are_still_the_same_test(evidence_for, repo):
    clock = "import pytest, time\n@pytest.mark.parametrize('at', [time.time()])\ndef test_at(at): pass\n"
    commit_files(repo, {"tests/test_clock.py": clock})
    assert evidence_for(ADDS_DOUBLE, appends("tests/test_clock.py", "# A comment"))["verdict"] == "untested"


def test_dependencies_large_files_and_uncommitted_work_are_noted(evidence_for, mosaic):
    evidence_for(replaces("pyproject.toml", "[]", '["six"]'), "head -c 2000000 /dev/zero > blob")
    mosaic.ask("t", "SH echo > forgotten.py")
    evidence = mosaic("evidence", "t")
    assert [note.rpartition(": ")[2] for note in evidence["notes"]] == ["pyproject.toml.", "blob.", "blob."]
    assert (evidence["verdict"], evidence["uncommitted"]) == ("untested", ["forgotten.py"])
    assert evidence["size"] == {"files": 2, "added": 1, "removed": 1}


@pytest.mark.parametrize(
    ("run", "cause"),
    [
        ("echo Oops; : {report}", "left no report"),
        ("echo '<testsuite' > {report}", "cannot be read"),
        ("ln -s /etc/passwd {report}", "left no report"),
        ("truncate -s 40M {report}", "It has over 32 MiB"),
    ],
)
def test_without_a_readable_report_the_verdict_is_unknown_and_says_why(evidence_for, mosaic, run, cause):
    mosaic.configure(projects={"app": {"tests": {"run": run}}})
    evidence = evidence_for(ADDS_DOUBLE)
    assert evidence["verdict"] == "unknown" and cause in f"{evidence['why']} {evidence['log']}"


@pytest.mark.parametrize(
    ("edits", "verdict"),
    [
        ([BREAKS_HALF, LOOSENS], "weakened"),
        ([f"rm {HALF}"], "weakened"),
        ([BREAKS_HALF, replaces(HALF, "== 2", "== 3")], "changes-behaviour"),
        ([ADDS_DOUBLE, TESTS_DOUBLE], "tested"),
        ([ADDS_DOUBLE], "untested"),
        ([TESTS_DOUBLE], "unknown"),
    ],
)
def test_without_tests_whole_checks_decide(evidence_for, mosaic, edits, verdict):
    mosaic.configure(projects={"app": {"tests": None}})
    evidence = evidence_for(*edits)
    assert (evidence["verdict"], evidence["before"], evidence["backed"]) == (verdict, None, False)
