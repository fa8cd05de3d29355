"""The embedded corpus: functions of the installed Python libraries, and their docstrings' summary lines."""

import ast
import contextlib
import functools
import gc
import hashlib
import importlib.util
import os
import re
import sysconfig
import textwrap
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_PACKAGES = ("jax", "flax", "optax", "orbax.checkpoint", "numpy", "rich", "absl", "ml_collections", "etils")
_SKIPPED = re.compile(
    r"(.*_)?tests?(_.*)?|testing|conftest|(site|dist)-packages|__pycache__|lib2to3|config-.*"
)
_SUMMARY_WORDS = range(3, 21)
_MIN_BODY_WORDS = 5
_MAX_BODY_CHARS = 2000
_VALIDATION_PAIRS = 500
# Larger families of near-duplicates stay in training, lest one of them fill the validation split.
_MAX_VALIDATION_FAMILY = 5

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_FIRST_SENTENCE_END = re.compile(r"(?<!e\.g\.)(?<!i\.e\.)(?<=[.!?]) (?=[A-Z])")


class _Pair(NamedTuple):
    id: str
    name: str
    body: str
    summary: str


def records(split: str) -> Iterator[dict[str, str]]:
    """Those of "train" or "validation"."""
    for pair in _corpus()[split]:
        yield {"id": pair.id, "article": f"{pair.name}\n{pair.body}", "summary": pair.summary}


@functools.cache
def _corpus() -> dict[str, list[_Pair]]:
    unique: dict[tuple[str, str], _Pair] = {}
    with _cycle_collector_paused():
        for module, path in _modules():
            for pair in _pairs(module, path):
                unique.setdefault((pair.name, pair.body), pair)
    pairs = list(unique.values())
    held_out: set[_Pair] = set()
    # Ordering by hash picks families evenly from all libraries, and the same ones on every run.
    for family in sorted(_families(pairs), key=lambda family: hashlib.sha256(family[0].id.encode()).digest()):
        if len(family) <= _MAX_VALIDATION_FAMILY and len(held_out) < _VALIDATION_PAIRS:
            held_out.update(family)
    return {
        "train": [pair for pair in pairs if pair not in held_out],
        "validation": [pair for pair in pairs if pair in held_out],
    }


@contextlib.contextmanager
def _cycle_collector_paused() -> Iterator[None]:
    """Syntax trees have no cycles, and searching them for some takes a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _families(pairs: list[_Pair]) -> list[list[_Pair]]:
    """Groups the pairs that are linked by the same name, or the same words in summary or body."""
    parents = list(range(len(pairs)))

    def root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    first_with: dict[tuple[int, str], int] = {}
    for index, pair in enumerate(pairs):
        for key in enumerate(map(_as_words, (pair.name, pair.summary, pair.body))):
            parents[root(index)] = root(first_with.setdefault(key, index))
    families: dict[int, list[_Pair]] = {}
    for index, pair in enumerate(pairs):
        families.setdefault(root(index), []).append(pair)
    return list(families.values())


def _modules() -> Iterator[tuple[str, Path]]:
    yield from _modules_under(Path(sysconfig.get_path("stdlib")), "")
    for package in _PACKAGES:
        # Asking for a dotted name would import its parent.
        top, *inner = package.split(".")
        spec = importlib.util.find_spec(top)
        for location in (spec and spec.submodule_search_locations) or []:
            yield from _modules_under(Path(location, *inner), f"{package}.")


def _modules_under(root: Path, prefix: str) -> Iterator[tuple[str, Path]]:
    for folder, subfolders, files in os.walk(root):
        subfolders[:] = sorted(name for name in subfolders if not _SKIPPED.fullmatch(name))
        for path in (Path(folder, name) for name in sorted(files)):
            if path.suffix == ".py" and not _SKIPPED.fullmatch(path.stem):
                yield prefix + ".".join(path.relative_to(root).with_suffix("").parts), path


def _pairs(module: str, path: Path) -> Iterator[_Pair]:
    try:
        code = path.read_text(encoding="utf-8")
        if '"""' not in code:
            return
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(code)
    except (OSError, ValueError, SyntaxError):  # the corpus does as well without one odd file
        return
    lines = code.split("\n")
    for function in _functions(tree.body):
        paragraph = " ".join((ast.get_docstring(function) or "").partition("\n\n")[0].split())
        summary = _FIRST_SENTENCE_END.split(paragraph, maxsplit=1)[0]
        if len(summary.split()) not in _SUMMARY_WORDS:
            continue
        body_lines = lines[function.body[0].end_lineno : function.end_lineno]
        body = textwrap.dedent("\n".join(body_lines)).strip()[:_MAX_BODY_CHARS]
        if len(_WORD.findall(body)) >= _MIN_BODY_WORDS:
            yield _Pair(
                f"{module}.{function.name}:{function.lineno}", _as_words(function.name), body, summary
            )


def _functions(statements: list[ast.stmt]) -> Iterator[ast.FunctionDef | ast.AsyncFunctionDef]:
    """Functions and methods. Nested ones are left out: their text is already in the outer body."""
    for statement in statements:
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
            yield statement
        elif isinstance(statement, ast.ClassDef | ast.If | ast.Try):
            yield from _functions(statement.body)


def _as_words(text: str) -> str:
    return " ".join(_WORD.findall(text)).lower()
