"""Tells a repository's tests, its runner's settings and its documents from its code. No I/O."""

import posixpath
import re
from collections.abc import Sequence
from enum import Enum, auto
from fnmatch import translate

from launcher.config.settings import Suite

_MODULES = """
    test_*.py *_test.py tests.py test.py *_test.go *.test.[cm][jt]s *.test.[jt]s *.test.[jt]sx *.spec.[cm][jt]s
    *.spec.[jt]s *.spec.[jt]sx test.[jt]s test.[cm]js *_test.rb *_spec.rb *_test.exs *.bats test_*.sh *_test.sh
"""
TESTS = f"{_MODULES} test tests __tests__ testdata __snapshots__ __mocks__ spec/**/*.rb"
SETTINGS = """
    conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml pyproject.toml setup.cfg tox.ini package.json
    jest.config.* jest.setup.* vitest.config.* vitest.setup.* vitest.workspace.* setupTests.* .mocharc.* .rspec
"""
_DOCUMENTS = """
    *.md *.mdx *.rst *.adoc docs/** doc/** LICENSE LICENSE.txt COPYING NOTICE AUTHORS README README.txt CHANGES
    CHANGES.txt CHANGELOG
"""


class Kind(Enum):
    MODULE = auto()
    """A file of tests, which can be run by itself."""
    SUPPORT = auto()
    """Any other file among the tests, such as a helper or data. Any test may depend on it."""
    SETTINGS = auto()
    DOCUMENT = auto()
    CODE = auto()

    @property
    def is_of_tests(self) -> bool:
        return self in (Kind.MODULE, Kind.SUPPORT)


class FileKinds:
    def __init__(self, suite: Suite | None) -> None:
        self._tests = _matcher(TESTS.split() if not suite or suite.files is None else suite.files)
        self._settings = _matcher(SETTINGS.split() if not suite or suite.settings is None else suite.settings)

    def of(self, path: str) -> Kind:
        if self._settings.match(f"/{path}/"):
            return Kind.SETTINGS
        if self._tests.match(f"/{path}/"):
            return Kind.MODULE if _IS_MODULE.match(f"/{path.rpartition('/')[2]}/") else Kind.SUPPORT
        return Kind.DOCUMENT if _IS_DOCUMENT.match(f"/{path}/") else Kind.CODE


def place_of(file: str) -> str:
    """Go runs and reports a package, and every other runner a file."""
    return (posixpath.dirname(file) or ".") if file.endswith(".go") else file


def _matcher(globs: Sequence[str]) -> re.Pattern[str]:
    """For a path between slashes. As in `.gitignore`, a folder covers all under it, and a name fits at any depth."""
    patterns = []
    for glob in globs:
        glob = glob.removeprefix("./").removesuffix("/")
        if "/" in glob:
            patterns += [translate(f"/{each}/*") for each in (glob, glob.replace("**/", ""))]
        else:
            name = translate(glob.replace("*", "\0")).removesuffix(r"\Z").removesuffix(r"\z").replace("\0", "[^/]*")
            patterns.append(f"(?s:.*)/{name}/")
    return re.compile("|".join(patterns) or "(?!)")


_IS_MODULE, _IS_DOCUMENT = _matcher(_MODULES.split()), _matcher(_DOCUMENTS.split())
