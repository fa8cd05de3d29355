"""The tree's own rules."""

import ast
import graphlib
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
MAY_NOT_IMPORT = {
    "data": {"model", "decoding", "training", "summarizer", "run", "parallel"},
    "model": {"data", "decoding", "training", "summarizer", "run", "storage", "progress"},
    "decoding": {"data", "training", "summarizer", "run", "storage", "progress"},
    "summarizer": {"training", "plots"},
    "trace": {"model", "decoding", "training", "summarizer", "run", "plots"},
    "page": {"model", "decoding", "training", "summarizer", "run", "plots"},
    "evaluation": {"model", "decoding", "training", "summarizer"},
}


def test_imports_run_one_way():
    graph = graphlib.TopologicalSorter()
    for path in ROOT.glob("ntsumm/**/*.py"):
        # An import that is only for a type annotation is never run.
        code = re.sub(r"if TYPE_CHECKING:\n(    .*\n)+", "", path.read_text("utf-8"))
        imports = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.ImportFrom)]
        names = [f"{node.module}.{alias.name}".split(".") for node in imports for alias in node.names]
        used = {name[1] for name in names if name[0] == "ntsumm"}
        part = path.relative_to(ROOT / "ntsumm").parts[0].removesuffix(".py")
        assert not used & MAY_NOT_IMPORT.get(part, set()), path
        graph.add(part, *used - {part})
    graph.prepare()  # Raises if there is a cycle.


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
