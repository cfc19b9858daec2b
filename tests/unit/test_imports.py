"""import-linter holds the layers. This holds what it cannot: that no files import each other in a circle."""

import graphlib

import grimp


def test_no_files_import_each_other_in_a_circle():
    graph = grimp.build_graph("adapters", "launcher", "sandbox", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(graphlib.TopologicalSorter(imports).static_order())  # This names the circle, if there is one.
    assert order.index("launcher.engine.runs.run") < order.index("launcher.engine.runs.sequence")
