"""What `init` proposes for each runner, run by the real one."""

import json
import sys
from pathlib import Path

import pytest

from fixtures import pinned
from tests.support.landings import landing_in
from tests.support.suites import CALC, SANDBOX, appends, commit_files, findings, makes, replaces


def javascript(script, first_lines, export):
    return {
        "package.json": json.dumps({"scripts": {"test": script}}),
        ".gitignore": "node_modules\n",
        "calc.js": f"const half = (a) => a >> 1;\n{export} {{ half }};\n",
        "calc.test.js": (
            f"{first_lines}\ndescribe('calc', () => {{\n  it('halves', () => {{\n    equal(half(5), 2);\n  }});\n"
            "  it('keeps zero', () => {\n    equal(half(0), 0);\n  });\n});\n"
        ),
    }


_REQUIRES = "const { half } = require('./calc');"
_EXPECTS = "const equal = (a, b) => expect(a).toBe(b);"
NODE_PROJECTS = {
    "node:test": javascript(
        "node --test",
        f"{_REQUIRES} const {{ describe, it }} = require('node:test'); const {{ equal }} = require('node:assert');",
        "module.exports =",
    ),
    "jest": javascript("jest --ci", f"{_REQUIRES} {_EXPECTS}", "module.exports ="),
    "vitest": javascript(
        "vitest",
        f"import {{ half }} from './calc'; import {{ describe, it, expect }} from 'vitest'; {_EXPECTS}",
        "export",
    ),
}


def installed(find, *arguments):
    try:
        return find(*arguments)
    except pinned.NotInstalled as reason:
        pytest.skip(str(reason))


def init(mosaic, repo, files, **present):
    """The set-up stands in for the download of the runner."""
    commit_files(repo, files)
    mosaic.configure(projects={"app": {"repo": str(repo), **present}})
    proposal = mosaic("init", "--yes", cwd=repo)
    assert proposal["check"]["ok"], proposal["check"]["log"]
    assert "land" not in proposal["entry"]


def node_project(mosaic, repo, runner):
    modules = installed(pinned.test_runners)
    mosaic.environment["PATH"] = f"{installed(pinned.node).parent}:/usr/bin:/bin"
    setup = f"mkdir node_modules && ln -s {modules}/* {modules}/.bin node_modules"
    init(mosaic, repo, NODE_PROJECTS[runner], setup=setup, sandbox={"readOnly": [str(modules)]})


def changed_behaviour(mosaic, repo, breaks, mends):
    """Returns the tests that the red check names, and the evidence once the test expects the new behaviour."""
    makes(mosaic, repo, "t", breaks)
    failing = mosaic("check", "t", status=1)["failing"]
    mosaic.run("exec", "t", "--", "sh", "-c", f"{mends} && git commit -qam Mend")
    evidence = mosaic("evidence", "t")
    assert (evidence["verdict"], evidence["tests"][0]["byAssertion"]) == ("changes-behaviour", True)
    return [name.rpartition("::")[2] for name in failing], [test["name"] for test in evidence["tests"]]


@pytest.mark.parametrize("runner", NODE_PROJECTS)
def test_each_runner_for_javascript(mosaic, repo, runner):
    node_project(mosaic, repo, runner)
    edits = replaces("calc.js", "a >> 1", "(a + 1) >> 1"), replaces("calc.test.js", "(5), 2", "(5), 3")
    assert changed_behaviour(mosaic, repo, *edits) == (["halves"], ["calc.test.js::calc::halves"])


def test_pytest(mosaic, repo):
    setup = (
        f"mkdir -p .venv/bin && ln -s {Path(sys.executable).resolve()} .venv/bin/python && echo '*' > .venv/.gitignore"
    )
    init(mosaic, repo, CALC | {"conftest.py": ""}, setup=setup, sandbox=SANDBOX)
    edits = replaces("calc.py", "a // 2", "(a + 1) // 2"), replaces("tests/test_half.py", "== 2", "== 3")
    assert changed_behaviour(mosaic, repo, *edits) == (["test_half"], ["tests/test_half.py::test_half"])


def test_go(mosaic, repo):
    go = installed(pinned.from_conda_forge, "go").resolve()
    mosaic.environment["PATH"] = f"{go.parent}:/usr/bin:/bin"
    files = {
        "go.mod": "module example.org/app\n\ngo 1.21\n",
        "calc/calc.go": "package calc\n\nfunc Half(a int) int { return a / 2 }\n",
        "calc/calc_test.go": (
            'package calc\n\nimport "testing"\n\nfunc TestHalf(t *testing.T) {\n\tt.Run("odd", func(t *testing.T) {\n'
            '\t\tif Half(5) != 2 {\n\t\t\tt.Error("wrong")\n\t\t}\n\t})\n}\n'
        ),
    }
    warm = "mkdir w && echo 'package w' > w/w_test.go && go test ./w && rm -r w"
    init(mosaic, repo, files, prepare={"run": warm, "files": ["go.mod"]})
    edits = replaces("calc/calc.go", "a / 2", "(a + 1) / 2"), replaces("calc/calc_test.go", "!= 2", "!= 3")
    assert changed_behaviour(mosaic, repo, *edits) == (["TestHalf"], ["calc::TestHalf"])


def test_a_dependency_lands_and_a_change_to_what_the_check_runs_waits(mosaic, repo):
    node_project(mosaic, repo, "node:test")
    makes(mosaic, repo, "needs", replaces("package.json", '{"scripts"', '{"dependencies": {}, "scripts"'))
    makes(mosaic, repo, "skips", replaces("calc.test.js", "it('halves'", "it.skip('halves'"), appends("calc.js", "//"))
    assert (mosaic("land", "needs")[0]["state"], findings(mosaic("evidence", "skips"))) == (
        "landed",
        {"halves": "skipped"},
    )
    makes(mosaic, repo, "quiet", replaces("package.json", "node --test", "true"))
    mosaic("land", "quiet", "--no-wait")
    assert "protected files: 'package.json'" in landing_in(mosaic, "quiet", "needs-approval")["why"]
