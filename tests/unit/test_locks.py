"""The lock files install on any machine, whichever packages its registry serves."""

import json

import pytest

from tests.support.checkout import CHECKOUT


@pytest.fixture(params=["harnesses", "runners"])
def packages(request):
    packages = json.loads((CHECKOUT / "fixtures" / request.param / "package-lock.json").read_text())["packages"]
    return {path: entry for path, entry in packages.items() if path}


def test_every_package_has_a_version_and_a_checksum(packages):
    """npm writes a bare entry for an optional package that its registry lacks, and dies on it where one has it."""
    assert [path for path, entry in packages.items() if not {"version", "integrity"} <= entry.keys()] == []


def test_every_dependency_is_locked(packages):
    locked = {path.rpartition("node_modules/")[2] for path in packages}
    kinds = ("dependencies", "optionalDependencies")
    assert {name for entry in packages.values() for kind in kinds for name in entry.get(kind, ())} - locked == set()


def test_no_package_is_tied_to_a_registry(packages):
    assert [path for path, entry in packages.items() if "resolved" in entry] == []
