"""Reading runners' reports and logs. tests/features/evidence/ reads those that the real runners write."""

import json

import pytest

from launcher.config.settings import Suite
from launcher.contract.checks import NamedTest
from launcher.features.checks.file_kinds import FileKinds, Kind
from launcher.features.checks.logs import failing_in
from launcher.features.checks.reports import Unreadable, read_report

FILES = ["tests/test_a.py", "tests/test_b.py", "src/test/java/com/app/CartTest.java", "cart/cart_test.go", "a.test.js"]
PYTEST = """<?xml version="1.0" encoding="utf-8"?><testsuites><testsuite name="pytest">
<testcase classname="tests.test_a.TestCart" name="test_sum[a[1]]" file="tests/base.py"/>
<testcase classname="tests.test_a.TestCart" name="test_sum[2]"><failure message="assert 1 == 2">é</failure></testcase>
<testcase classname="tests.test_a" name="test_raises"><failure message="KeyError: 'a'"/></testcase>
<testcase classname="tests.test_a" name="test_known"><skipped type="pytest.xfail"/></testcase>
<testcase classname="" name="tests.test_b"><error message="collection failure">x\nE   no b</error></testcase>
<testcase classname="com.app.CartTest" name="adds(int)[1]"/>
</testsuite></testsuites>"""


def outcomes(report):
    results = read_report(report if isinstance(report, bytes) else report.encode(), FILES)
    tests = {str(test): ([*result.cases.values()], result.by_assertion) for test, result in results.tests.items()}
    return tests, dict(results.unloadable)


def test_junit_gives_each_function_with_its_cases_and_each_file_that_does_not_load():
    assert outcomes(PYTEST) == (
        {
            "tests/test_a.py::TestCart::test_sum": (["passed", "failed"], True),
            "tests/test_a.py::test_raises": (["failed"], False),
            "tests/test_a.py::test_known": (["skipped"], False),
            "src/test/java/com/app/CartTest.java::adds": (["passed"], False),
        },
        {"tests/test_b.py": "no b"},
    )


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + PYTEST.encode(),
        b"\n" + PYTEST.replace("\n", "\r\n").encode(),
        PYTEST.replace("é", "\x1b[31m\x00").encode(),
        PYTEST.replace('message="assert', 'message="#x1B[0massert').encode(),
        PYTEST.encode("latin-1"),
    ],
)
def test_a_report_is_the_same_however_it_was_saved(saved):
    assert outcomes(saved) == outcomes(PYTEST)


@pytest.mark.parametrize(
    ("report", "cause"),
    [
        ("", "it is empty"),
        ("2 passed", "not JUnit XML"),
        (PYTEST[:200], "line 3"),
        ("<html/>", "not a test suite"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><testsuite>&b;</testsuite>', "DTD"),
        ("<testsuite>" * 5000 + "</testsuite>" * 5000, "recursion"),
        ('{"testResults": [{"name": 1}]}', "Expected `str`"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_report_names_its_fault(report, cause):
    with pytest.raises(Unreadable, match=cause):
        outcomes(report)


def test_a_go_test_that_takes_the_program_down_has_failed_but_not_by_an_assertion():
    events = [
        {"Action": "run", "Test": "TestA/one"},
        {"Action": "output", "Test": "TestA/one", "Output": "    a_test.go:5: got 1\n"},
        {"Action": "fail", "Test": "TestA/one"},
        {"Action": "run", "Test": "TestB"},
        {"Action": "output", "Test": "TestB", "Output": "panic: no\n"},
        {"Action": "fail"},
        {"Action": "fail", "Package": "example.org/app"},
    ]
    lines = ["# a line of the compiler's", *(json.dumps({"Package": "example.org/app/cart"} | each) for each in events)]
    tests = {"cart::TestA": (["failed"], True), "cart::TestB": (["failed"], False)}
    assert outcomes("\n".join(lines)) == (tests, {".": "the package does not build"})


@pytest.mark.parametrize(
    ("log", "names"),
    [
        (
            "FAILED t/a.py::A::test_b[x y] - assert 0\nFAILED t/a.py::A::test_b[z]\nERROR t/b.py",
            ["t/a.py::A::test_b", "t/b.py"],
        ),
        ("FAIL: test_b (t.a.A.test_b)\nFAILED (failures=1)", ["test_b"]),
        ("test cart::adds ... FAILED\ntest result: FAILED.", ["cart::adds"]),
        ("not ok 1 - adds\nnot ok 2 - later # TODO", ["adds"]),
        ("make: *** [test] Error 1", []),
    ],
)
def test_a_log_names_its_failed_tests(log, names):
    assert [str(test) for test in failing_in(log)] == names


def test_a_name_without_a_file_may_be_any_test_of_that_name():
    assert NamedTest("", "adds").may_be(NamedTest("a.test.js", "cart::adds"))
    assert not NamedTest("b.test.js", "adds").may_be(NamedTest("a.test.js", "adds"))


@pytest.mark.parametrize(
    ("kind", "paths"),
    [
        (Kind.MODULE, "tests/test_a.py app/test_a.py cart/cart_test.go src/a.test.tsx src/a.spec.mjs"),
        (Kind.SUPPORT, "tests/data/a.md web/__tests__/a.js cart/testdata/a tests/test_data/a.py test/a.js"),
        (Kind.SETTINGS, "conftest.py tests/conftest.py web/package.json vitest.config.ts"),
        (Kind.DOCUMENT, "README.md docs/conf.py CHANGES.rst"),
        (Kind.CODE, "src/testing.py src/contest.py src/test_tools/run.py app/docs/view.py requirements.txt"),
    ],
)
def test_each_file_has_its_kind_by_default(kind, paths):
    assert {path: FileKinds(None).of(path) for path in paths.split()} == dict.fromkeys(paths.split(), kind)


def test_a_projects_own_globs_replace_the_defaults():
    kinds = FileKinds(Suite("{report}", files=["./checks/", "src/**/*.check.js"], settings=[]))
    paths = ("checks/a/b.sh", "src/a.check.js", "src/a/b.check.js", "tests/test_a.py", "conftest.py")
    assert [kinds.of(path).is_of_tests for path in paths] == [True, True, True, False, False]
    assert kinds.of("conftest.py") is Kind.CODE
