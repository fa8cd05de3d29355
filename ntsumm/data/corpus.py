"""A prepared corpus: every word of every pair as a number, so that it serves any vocabulary and lengths.

| file | holds |
|---|---|
| `ntsumm-corpus.json` | format version, checksums, counts of pairs kept and dropped |
| `tokens.bin` | little-endian int32 word numbers: article 0, summary 0, article 1, … |
| `offsets.npy` | where each of those texts starts, and the end |
| `train.npy`, `validation.npy` | each split's pairs |
| `words.json`, `word_pairs.npy`, `ranking.npy` | spellings; training pairs that hold each; commonest first |
| `text/` | the validation and test splits as JSONL, for scoring |
"""

import contextlib
import hashlib
import json
import os
import tokenize
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ntsumm.config import Config
from ntsumm.data.readers import Columns, Source, open_source
from ntsumm.errors import UserError
from ntsumm.ids import SPECIAL_WORDS
from ntsumm.storage import Location, read_manifest
from ntsumm.text.tokens import is_number, normalize
from ntsumm.text.vocabulary import Vocabulary

FORMAT = 2  # Format 1 has the same files, and took no account of an article's headings, lists and tables.
MANIFEST = "ntsumm-corpus.json"
COMMON_NUMBER = 0.25  # The share of pairs that hold it.
TOKEN_TYPE = np.dtype("<i4")
TEXT_COLUMNS = Columns("article", "references", "id")
_ARRAYS = ("offsets", "train", "validation", "word_pairs", "ranking")
FILES = (
    "tokens.bin",
    *(f"{name}.npy" for name in _ARRAYS),
    "words.json",
    "text/validation.jsonl",
    "text/test.jsonl",
)
_MANIFEST_TYPES = {
    **dict.fromkeys(("source_digest", "digest"), str),
    **dict.fromkeys(("pairs", "dropped", "overlap"), dict),
    "validation_carved": bool,
}


class DamagedCorpus(UserError):
    """One of a corpus's files is not as it was written."""


def is_prepared(data: Location) -> bool:
    return Path(os.path.expanduser(data), MANIFEST).is_file()


def digest_of(files: Iterable[Path], notes: Any = None) -> str:
    digest = hashlib.sha256(json.dumps(notes).encode())
    for path in files:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def training_digest(folder: Path) -> str:
    """What a run knows its data by."""
    return digest_of(folder / name for name in ("tokens.bin", "offsets.npy", "train.npy"))


def checksum(path: Path) -> int:
    """Quicker than a digest, which matters since every opening checks every byte."""
    value = 0
    with path.open("rb") as file:
        while block := file.read(1 << 18):
            value = zlib.crc32(block, value)
    return value


@contextlib.contextmanager
def _checking(path: Path) -> Iterator[Path]:
    """Whatever shows that `path` has the wrong content is reported as damage."""
    try:
        yield path
    except UserError:
        raise
    except (FileNotFoundError, ValueError, EOFError, LookupError, TypeError, tokenize.TokenError) as error:
        cause = "it is missing" if isinstance(error, FileNotFoundError) else "it is not as it was written"
        raise DamagedCorpus(f"{path} is damaged: {cause}; prepare the corpus again from its data") from error


def _require(condition: object) -> None:
    if not condition:
        raise ValueError


def manifest_of(folder: Path) -> dict[str, Any]:
    with _checking(folder / MANIFEST) as path:
        _require(isinstance(json.loads(path.read_bytes())["format"], int))
        manifest = read_manifest(path, FORMAT)
        _require(all(isinstance(manifest[key], kind) for key, kind in _MANIFEST_TYPES.items()))
        counts = [count for key in ("pairs", "dropped", "overlap") for count in manifest[key].values()]
        _require(all(isinstance(count, int) for count in counts))
        _require(manifest["pairs"]["train"] and manifest["pairs"]["validation"] and manifest["source_digest"])
        _require(isinstance(sums := manifest.get("checksums", {}), dict) and sums.keys() <= set(FILES))
    return manifest


class Corpus:
    """Pairs are numbered from 0. `train` and `validation` list them, and `*_lengths` are by pair."""

    def __init__(self, folder: Location) -> None:
        self.folder = Path(os.path.expanduser(folder))
        self.manifest = manifest_of(self.folder)
        for name, expected in self.manifest.get("checksums", {}).items():
            with _checking(self.folder / name) as path:
                _require(checksum(path) == expected)
        self.offsets, self.train, self.validation, self.word_pairs, self.ranking = map(self._array, _ARRAYS)
        with _checking(self.folder / "words.json") as path:
            self.spellings: list[str] = json.loads(path.read_bytes())
            _require(isinstance(self.spellings, list) and set(map(type, self.spellings)) == {str})
        self._check_arrays()
        with _checking(self.folder / "tokens.bin") as path:
            self.tokens = np.asarray(np.memmap(path, TOKEN_TYPE, "r"))
            _require(len(self.tokens) == self.offsets[-1])
            _require("checksums" in self.manifest or training_digest(self.folder) == self.manifest["digest"])
        if "checksums" not in self.manifest:  # The first release wrote none.
            self._check_texts()
        self.article_lengths, self.summary_lengths = np.diff(self.offsets).reshape(-1, 2).T

    def _array(self, name: str) -> np.ndarray:
        with _checking(self.folder / f"{name}.npy") as path, path.open("rb") as file:
            array = np.lib.format.read_array(file)
            _require(array.ndim == 1 and array.dtype.kind == "i" and len(array))
        return array

    def _check_arrays(self) -> None:
        """In an order that blames the one file that disagrees with the rest."""
        train, validation = (self.manifest["pairs"][split] for split in ("train", "validation"))
        words, pairs = len(self.ranking), np.arange(len(self.offsets) // 2)
        rising = self.offsets[0] == 0 and (np.diff(self.offsets) > 0).all()
        in_order = (np.diff(self.train) > 0).all() and np.isin(self.train, pairs).all()
        for name, whole in {
            "offsets.npy": rising and len(self.offsets) == 2 * (train + validation) + 1,
            "train.npy": in_order and len(self.train) == train,
            "validation.npy": np.array_equal(self.validation, pairs[~np.isin(pairs, self.train)]),
            "ranking.npy": np.array_equal(np.sort(self.ranking), np.arange(words))
            and words in (len(self.spellings), len(self.word_pairs)),
            "word_pairs.npy": len(self.word_pairs) == words and 0 < self.word_pairs.max() <= train,
            "words.json": len(self.spellings) == words,
        }.items():
            with _checking(self.folder / name):
                _require(whole)

    def _check_texts(self) -> None:
        for split in {"validation", "test"} & self.manifest["pairs"].keys():
            with _checking(self.folder / "text" / f"{split}.jsonl") as path, path.open("rb") as file:
                references = [len(json.loads(line)["references"]) for line in file]
                if split == "test":
                    _require(len(references) == self.manifest["pairs"]["test"])
                elif self.manifest["validation_carved"]:  # The repeats of an article are written once.
                    _require(
                        len(references) == len({self.article(pair).tobytes() for pair in self.validation})
                    )
                else:
                    _require(sum(references) >= len(self.validation))

    @property
    def texts(self) -> Source:
        return open_source(self.folder / "text", TEXT_COLUMNS)

    def article(self, pair: int) -> np.ndarray:
        """One word number for each token, of the whole text. Likewise `summary`."""
        return self.tokens[self.offsets[2 * pair] : self.offsets[2 * pair + 1]]

    def summary(self, pair: int) -> np.ndarray:
        return self.tokens[self.offsets[2 * pair + 1] : self.offsets[2 * pair + 2]]

    def read(self, texts: np.ndarray) -> Iterator[np.ndarray]:
        """Texts by their places in `offsets`. The memory map would bring in most of a large corpus."""
        with (self.folder / "tokens.bin").open("rb") as file:
            for start, end in zip(self.offsets[texts], self.offsets[texts + 1], strict=True):
                file.seek(start * TOKEN_TYPE.itemsize)
                yield np.fromfile(file, TOKEN_TYPE, end - start)

    def vocabulary(self, config: Config) -> Vocabulary:
        """The commonest words of the training split."""
        # Rare words must stay unknown even where there is room, or the model never learns to copy one.
        fewest_pairs = min(config.data.min_pairs, self.word_pairs.max())
        common = self.ranking[self.word_pairs[self.ranking] >= fewest_pairs]
        if config.data.copy_numbers:  # It would learn by heart which pair has which number.
            is_rare = self.word_pairs < COMMON_NUMBER * len(self.train)
            common = common[[not (is_rare[word] and is_number(self.spellings[word])) for word in common]]
        kept = common[: config.model.vocab_size - len(SPECIAL_WORDS)]
        return Vocabulary((*SPECIAL_WORDS, *(self.spellings[word] for word in kept)))

    def numbering(self, vocabulary: Vocabulary) -> np.ndarray:
        """For each word of the corpus, its number under `Vocabulary.number`."""
        return vocabulary.number(map(normalize, self.spellings), {})
