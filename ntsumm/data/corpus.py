"""A prepared corpus: every word of every pair as a number, so that it serves any vocabulary and lengths.

| file | holds |
|---|---|
| `ntsumm-corpus.json` | format version, digests, counts of pairs kept and dropped |
| `tokens.bin` | little-endian int32 word numbers: article 0, summary 0, article 1, … |
| `offsets.npy` | where each of those texts starts, and the end |
| `train.npy`, `validation.npy` | each split's pairs |
| `words.json`, `word_pairs.npy`, `ranking.npy` | spellings; training pairs that hold each; commonest first |
| `text/` | the validation and test splits as JSONL, for scoring |
"""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np

from ntsumm.config import Config
from ntsumm.data.readers import Columns, Source, open_source
from ntsumm.errors import UserError
from ntsumm.ids import SPECIAL_WORDS
from ntsumm.storage import Location, read_json, read_manifest
from ntsumm.text.tokens import normalize
from ntsumm.text.vocabulary import Vocabulary

FORMAT = 1
MANIFEST = "ntsumm-corpus.json"
TOKEN_TYPE = np.dtype("<i4")
TEXT_COLUMNS = Columns("article", "references", "id")


def is_prepared(data: Location) -> bool:
    return (Path(data) / MANIFEST).is_file()


class Corpus:
    """Pairs are numbered from 0. `train` and `validation` list them, and `*_lengths` are by pair."""

    def __init__(self, folder: Location) -> None:
        self.folder = Path(folder)
        self.manifest = read_manifest(self.folder / MANIFEST, FORMAT)
        try:
            self.offsets, self.train, self.validation, self.word_pairs, self.ranking = (
                np.load(self.folder / f"{name}.npy")
                for name in ("offsets", "train", "validation", "word_pairs", "ranking")
            )
            shape = (int(self.offsets[-1]),)
            self.tokens = np.asarray(np.memmap(self.folder / "tokens.bin", TOKEN_TYPE, "r", shape=shape))
        except (OSError, ValueError, EOFError) as error:
            raise UserError(f"the prepared corpus {folder} is damaged ({error}); prepare it again") from error
        self.article_lengths, self.summary_lengths = np.diff(self.offsets).reshape(-1, 2).T

    @property
    def texts(self) -> Source:
        return open_source(self.folder / "text", TEXT_COLUMNS)

    @cached_property
    def spellings(self) -> list[str]:
        return read_json(self.folder / "words.json")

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
        kept = common[: config.model.vocab_size - len(SPECIAL_WORDS)]
        return Vocabulary((*SPECIAL_WORDS, *(self.spellings[word] for word in kept)))

    def numbering(self, vocabulary: Vocabulary) -> np.ndarray:
        """For each word of the corpus, its number under `Vocabulary.number`."""
        return vocabulary.number(map(normalize, self.spellings), {})
