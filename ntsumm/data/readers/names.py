"""What a file's name says: its extension, its split and its place among shards."""

import re
from pathlib import Path

SPLITS = ("train", "validation", "test")
VERSION = re.compile(r"\d+\.\d+\.\d+")

_SPLIT_OF_WORD = {
    "train": "train",
    "training": "train",
    "validation": "validation",
    "valid": "validation",
    "val": "validation",
    "dev": "validation",
    "test": "test",
    "testing": "test",
}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_ENDING = re.compile(r"(?:\.(\w+)(-\d+-of-\d+)?)?(?:\.gz(?:ip)?)?$", re.IGNORECASE)


def extension(path: Path) -> str:
    """`jsonl` for `a.JSONL.gz`, `tfrecord` for `a.tfrecord-00000-of-00002`."""
    return (_ending(path)[1] or "").lower()


def stem(path: Path) -> str:
    """The name without its extension. A shard keeps its number."""
    ending = _ending(path)
    return path.name[: ending.start()] + (ending[2] or "")


def _ending(path: Path) -> re.Match[str]:
    match = _ENDING.search(path.name)
    assert match  # every part of the pattern is optional
    return match


def split_called(word: str) -> str | None:
    return _SPLIT_OF_WORD.get(word.lower())


def splits_named_in(name: str) -> set[str]:
    return {split for word in _WORD.findall(name) if (split := split_called(word))}


def natural_order(path: Path) -> tuple[list[str | int], str]:
    """A sort key that puts `part2` before `part10`."""
    text = path.as_posix()
    pieces = re.split(r"([0-9]+)", text.lower())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], text
