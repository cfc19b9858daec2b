"""Reading the text of tests, of runners' settings and of code."""

import json
import tomllib

import pytest

from launcher.contract.checks import NamedTest
from launcher.features.evidence.faults import MOST, Source, choose
from launcher.features.evidence.heirs import heirs_of
from launcher.features.evidence.runner_settings import with_settings_of
from launcher.features.evidence.sources import Sources
from launcher.features.landing.check_scripts import scripts_run_by

PYTHON = """import pytest
def test_first():
    assert add(1, 2) == 3
@pytest.mark.parametrize(
    "n",
    [1, 2],
)
def test_same(
    n,
):

    assert double(n) == n + n

class TestCart:
    def test_same(self):
        assert total([]) == 0
"""


def named(name):
    return NamedTest("test_a.py", name)


def sources(new, old=PYTHON):
    return Sources({"test_a.py": (old.encode(), new.encode())})


@pytest.mark.parametrize(
    ("text", "replacement", "edited"),
    [
        ("[1, 2]", "[1]", ["test_same"]),
        ("n + n", "n", ["test_same"]),
        ("== 0", ">= 0", ["TestCart::test_same"]),
        ("== 3", "> 0", ["test_first"]),
        ("import pytest", "import os, pytest", []),
        ("\n", "\r\n", []),
    ],
)
def test_an_edit_belongs_to_the_test_that_it_is_in(text, replacement, edited):
    changed = sources(PYTHON.replace(text, replacement))
    assert [
        name for name in ("test_first", "test_same", "TestCart::test_same") if changed.is_edited(named(name))
    ] == edited


def test_a_test_is_found_by_its_title_and_its_suite():
    old = (
        "describe('a', () => {\n  it('adds', () => {\n    one()\n  })\n})\ndescribe('b', () => {\n  it('adds', two)\n})"
    )
    changed = sources(old.replace("two", "three"), old)
    assert (changed.is_edited(named("a::adds")), changed.is_edited(named("b::adds"))) == (False, True)


def test_one_test_can_be_put_into_the_other_version_of_its_file():
    changed = sources(PYTHON.replace("import pytest", "import new").replace("== 3", "> 0").replace("== 0", "== 1"))
    grafted = changed.old.with_blocks_of(changed.new, [named("test_first")])
    assert grafted == {"test_a.py": PYTHON.replace("== 3", "> 0").encode()}


@pytest.mark.parametrize(
    ("new", "lost", "cases", "is_made_up_for"),
    [
        ("def test_new():\n    assert add(1, 2) == 3", 1, 1, True),
        ("def test_new():\n    assert plus(1, 2) == 3", 1, 1, True),
        ("def test_new(a, b):\n    result = add(a, b)\n    assert result > a", 3, 3, True),
        ("def test_new(a, b):\n    result = add(a, b)\n    assert result > a", 3, 2, False),
        ("def test_new():\n    assert mul(4, 5) == 20", 1, 1, False),
        ("def test_new():\n    pass", 1, 1, False),
    ],
)
def test_a_test_is_replaced_only_by_as_many_cases_of_one_like_it(new, lost, cases, is_made_up_for):
    heirs = heirs_of({named("test_first"): lost}, {named("test_new"): cases}, sources(new))
    assert bool(heirs) == is_made_up_for


def test_the_old_tests_get_the_old_settings_and_the_new_dependencies():
    old = b'[project]\ndependencies = ["a"]\n'
    new = b'[project]\ndependencies = ["b"]\n[tool.pytest.ini_options]\naddopts = "-k no"\n'
    assert tomllib.loads(with_settings_of("pyproject.toml", new, old).decode()) == {"project": {"dependencies": ["b"]}}
    old, new = b'{"scripts": {"test": "jest", "a": "1"}}', b'{"scripts": {"test": "true", "a": "2"}, "jest": {}}'
    assert json.loads(with_settings_of("web/package.json", new, old)) == {"scripts": {"test": "jest", "a": "2"}}
    old, new = b"[a]\nb=1\n[tool:pytest]\nc=1\n", b"[a]\nb=2\n\n[tool:pytest]\nc=2\n"
    assert with_settings_of("setup.cfg", new, old) == b"[a]\nb=2\n[tool:pytest]\nc=1\n"


@pytest.mark.parametrize(
    ("new", "gives"),
    [
        (b"\xef\xbb\xbf# A comment\r\nname = 2\r\n", "new"),
        (b'name = 1\n[tool.pytest]\naddopts = ["-x"]', "old"),
        (b"not toml", "old"),
        (b"tool = 1", "old"),
    ],
)
def test_a_file_is_not_rewritten_where_one_version_will_do(new, gives):
    old = b"name = 1\n"
    assert with_settings_of("pyproject.toml", new, old) == {"old": old, "new": new}[gives]


def test_the_check_runs_the_scripts_that_it_names_and_those_that_they_lead_to():
    scripts = {"test": "run-s lint unit:*", "pretest": "a", "lint": "b", "unit:c": "c", "postlint": "d", "start": "e"}
    assert scripts.keys() - scripts_run_by("npm test", json.dumps({"scripts": scripts}).encode()) == {"start"}


@pytest.mark.parametrize(
    ("path", "text", "edits"),
    [
        (
            "a.py",
            "é = '1 < 2'  # 3 == 4\nif a < 5 and b:\n    log.info(6)\n    return [c]\n",
            {("<", "<="), ("5", "6"), ("and", "or"), ("a < 5 and b", "not (a < 5 and b)"), ("[c]", "None")},
        ),
        (
            "a.ts",
            "let é: A<b> = true\nif (a === b) f()\n",
            {("true", "false"), ("===", "!=="), ("(a === b)", "(!((a === b)))")},
        ),
        ("a.go", "package a\nfunc f() int { if ok { return 1 }; return n }\n", {("ok", "(!(ok))"), ("1", "2")}),
    ],
)
def test_faults_are_put_into_code_and_not_into_strings_comments_or_logging(path, text, edits):
    faults = choose([Source(path, text, set(range(1, text.count("\n") + 1)))])
    assert {(fault.text, fault.replacement) for fault in faults} == edits
    assert all(text[fault.start :].startswith(fault.text) for fault in faults)


def test_faults_are_few_and_spread_over_the_changed_lines():
    faults = choose([Source("a.py", "a = b == 1\n" * 40, set(range(11, 31)))])
    assert len({fault.line for fault in faults}) == len(faults) == MOST and min(fault.line for fault in faults) == 11
