"""import-linter holds the layers. These are the rules that it cannot hold."""

import graphlib
import re

import grimp

from launcher.forges.drivers import DRIVERS
from tests.support.checkout import CHECKOUT

LAUNCHER = CHECKOUT / "launcher"


def files_with(pattern):
    found = (path for path in LAUNCHER.rglob("*.py") if re.search(pattern, path.read_text()))
    return {str(path.relative_to(LAUNCHER)) for path in found}


def test_no_files_import_each_other_in_a_circle():
    graph = grimp.build_graph("adapters", "launcher", "sandbox", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(graphlib.TopologicalSorter(imports).static_order())  # This names the circle, if there is one.
    assert order.index("launcher.engine.runs.run") < order.index("launcher.engine.runs.sequence")


def test_only_the_machine_saves_a_landing():
    assert files_with(r"landings\.save\(") == {"features/landing/machine.py"}


def test_only_the_drivers_the_config_and_init_tell_one_forge_from_another():
    kinds = "|".join(DRIVERS)
    naming = files_with(rf'"({kinds})"|forges\.({kinds})\b')
    assert {name for name in naming if not name.startswith("forges/")} == {
        "config/settings.py",
        "features/onboarding/forge.py",
    }
