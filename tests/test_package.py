"""The tree's own rules."""

import ast
import graphlib
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
# Each part imports only those after it. Parts that share a line do not know each other.
LAYERS = [
    {"__main__"},
    {"cli"},
    {"__init__", "plots", "functional"},
    {"training"},
    {"evaluation"},
    {"inference"},
    {"runs", "inspection", "decoding"},
    {"model", "data"},
    {"text", "parallel"},
    {"config", "storage", "progress"},
    {"ids", "errors"},
]
DEPTH = {part: depth for depth, parts in enumerate(LAYERS) for part in parts}
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.glob("ntsumm/**/*.py")
}


def imported_by(path):
    """The package's modules, also those imported in a function or for a type annotation."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
            yield from (name if name in MODULES else node.module for name in names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def part_of(module):
    return [*module.split("."), "__init__"][1]


def test_imports_run_one_way():
    graph = {module: set(imported_by(path)) & MODULES.keys() for module, path in MODULES.items()}
    graphlib.TopologicalSorter(graph).prepare()  # Raises if there is a cycle.
    for module, used in graph.items():
        ours, theirs = part_of(module), set(map(part_of, used))
        assert all(DEPTH[part] > DEPTH[ours] for part in theirs - {ours}), module
        if ours in ("model", "decoding"):
            assert not theirs & {"data", "text", "storage", "progress"}, module


def test_the_settings_page_is_current():
    written = subprocess.run(
        [sys.executable, ROOT / "docs" / "settings.py"], capture_output=True, check=True
    ).stdout
    assert written == (ROOT / "docs" / "settings.md").read_bytes()


def test_the_papers_page_names_real_functions_and_tests():
    references = re.findall(r"`([\w/]+\.py):(\w+)`", (ROOT / "docs" / "papers.md").read_text("utf-8"))
    assert len(references) > 20
    for file, name in references:
        path = ROOT / ("tests" if file.startswith("test_") else "ntsumm") / file
        assert re.search(rf"(def|class) {name}\b", path.read_text("utf-8")), (file, name)
