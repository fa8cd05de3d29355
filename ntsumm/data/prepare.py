"""Turn any source into a prepared corpus, streaming."""

import contextlib
import functools
import hashlib
import heapq
import io
import json
from array import array
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from ntsumm.data.corpus import (
    FILES,
    FORMAT,
    MANIFEST,
    TOKEN_TYPE,
    Corpus,
    DamagedCorpus,
    checksum,
    digest_of,
    is_prepared,
    manifest_of,
    training_digest,
)
from ntsumm.data.lexicon import Lexicon, WordCounts
from ntsumm.data.readers import Columns, Document, Source
from ntsumm.data.report import listed
from ntsumm.data.sampling import evenly_spaced
from ntsumm.data.workers import tokenized
from ntsumm.errors import UserError
from ntsumm.progress import counted, say
from ntsumm.storage import require_vacant, staged, write_json

CARVED_SHARE = 0.05
MOST_CARVED = 1000
PASSED_OVER = "train past data.most_text"
# Ends the digest of data with a split column.
# The first release ignored that column, so its digests lack this.
BY_SPLIT_COLUMN = " by split column"


def source_digest(source: Source, columns: Columns) -> str:
    """Changes with the data's contents and with which file is in which split, but not with their folder."""
    files, splits = source.files(), [split for split in source.parts if split]
    options = columns if columns.encoding else columns[:3]
    contents = digest_of(files, [options, splits, None if files else source.name])
    sizes = [len(source.files(split)) for split in splits]
    return f"{contents} {sizes}" + BY_SPLIT_COLUMN * bool(source.labelled)


def prepared_from(folder: Path, digest: str) -> Corpus | None:
    """The corpus in a folder, if it was prepared from the data with this `source_digest`.

    A damaged one is removed, to be written again, unless its manifest shows that it is of other data.
    """
    try:
        # A manifest may hold the first part of the digest alone.
        ours = is_prepared(folder) and digest.startswith(manifest_of(folder)["source_digest"])
        return Corpus(folder) if ours else None
    except DamagedCorpus as damage:
        parts = [folder / name for name in (*FILES, "text", MANIFEST)]
        if stranger := next((path for path in folder.rglob("*") if path not in parts), None):
            raise UserError(f"{damage}, in a new folder or after moving out {stranger}") from damage
        say(f"{str(damage).rpartition(';')[0]}; preparing the corpus again")
        for path in filter(Path.exists, parts):
            path.rmdir() if path.is_dir() else path.unlink()
        if folder.resolve() != Path.cwd():
            with contextlib.suppress(OSError):  # A link or a mount stays.
                folder.rmdir()
        return None


def write_corpus(source: Source, digest: str, out: Path, most_text: int = 0) -> Corpus:
    """Prepare a source in a new or empty folder. `digest` is its `source_digest`. See `data.most_text`."""
    require_vacant(out)
    for member in source.members:
        if member.splits and "train" not in member.splits:
            raise UserError(f"{member.name} has no train split, only {' and '.join(member.splits)}")
    with staged(out.absolute()) as folder:
        (folder / "text").mkdir(parents=True)
        with (folder / "tokens.bin").open("w+b") as tokens:
            writer = _Writer(source, folder, tokens, most_text)
            manifest = writer.write()
        digests = {"source_digest": digest, "digest": training_digest(folder)}
        checksums = {name: checksum(folder / name) for name in FILES if (folder / name).exists()}
        write_json(folder / MANIFEST, {"format": FORMAT, **digests, **manifest, "checksums": checksums})
    return Corpus(out)


class _Encoded(NamedTuple):
    key: int  # Equal for the same article, and as good as random.
    document: Document
    article: np.ndarray
    summaries: list[np.ndarray]


class _Writer:
    """The first pass writes forms and settles the splits; the second counts words and numbers them."""

    def __init__(self, source: Source, folder: Path, tokens: IO[bytes], most_text: int) -> None:
        self.source, self.folder, self.tokens, self.most_text = source, folder, tokens, most_text
        self.lexicon = Lexicon()
        self.lengths, self.keys = array("q"), array("q")
        self.dropped: Counter[str] = Counter()
        self.overlap: Counter[str] = Counter()

    def write(self) -> dict[str, Any]:
        held = {
            split: self._hold_out(split) for split in ("validation", "test") if split in self.source.splits
        }
        validation_keys, test_keys = (set(held.get(split, [])) for split in ("validation", "test"))
        self.overlap["articles in validation and test"] = len(validation_keys & test_keys)
        first_train = len(self.keys)
        lowest = self._read_train({"validation": validation_keys, "test": test_keys})
        keys = np.array(self.keys)
        is_validation = np.arange(len(keys)) < first_train
        carved = not validation_keys
        if carved:
            is_validation = self._carve(lowest, keys)
        if is_validation.all():
            raise UserError(
                f"{self.source.name} has too few pairs: one article for training and one for validation "
                f"are the least (dropped: {listed(self.dropped)})"
            )
        self._number_words(is_validation)
        pairs = {"train": int((~is_validation).sum()), "validation": int(is_validation.sum())}
        pairs |= {"test": len(held["test"])} if "test" in held else {}
        return {
            "pairs": pairs,
            "dropped": +self.dropped,
            "overlap": +self.overlap,
            "validation_carved": carved,
            "most_text": self.most_text,
        }

    def _documents(self, split: str) -> Iterator[Document]:
        if split != "train":
            yield from self.source.read(split)
            return
        share = self.most_text * 10**6 // len(self.source.members)
        for member in self.source.members:
            read = functools.partial(member.read, split if member.splits else None)
            for document in evenly_spaced(read, share) if share else read():
                if document is None:
                    self.dropped[PASSED_OVER] += 1
                else:
                    yield document

    def _encode(self, split: str) -> Iterator[_Encoded]:
        documents = counted(self._documents(split), f"preparing {split}")
        for document, (article, *summaries) in tokenized(documents, self.lexicon):
            summaries = [summary for summary in summaries if len(summary)]
            if not (len(article) and summaries):
                self.dropped[f"{split} with an empty {'summary' if len(article) else 'article'}"] += 1
                continue
            key = hashlib.blake2b(self.lexicon.signature(article), digest_size=7).digest()
            yield _Encoded(int.from_bytes(key), document, article, summaries)

    def _append(self, encoded: _Encoded) -> None:
        """Each alternative reference makes a pair."""
        for summary in encoded.summaries:
            self.tokens.write(encoded.article.tobytes() + summary.tobytes())
            self.lengths.extend((len(encoded.article), len(summary)))
            self.keys.append(encoded.key)

    def _text_file(self, split: str) -> IO[str]:
        return (self.folder / "text" / f"{split}.jsonl").open("w", encoding="utf-8")

    def _hold_out(self, split: str) -> list[int]:
        keys = []
        with self._text_file(split) as texts:
            for encoded in self._encode(split):
                print(json.dumps(encoded.document._asdict()), file=texts)
                keys.append(encoded.key)
                if split == "validation":
                    self._append(encoded)
        return keys

    def _read_train(self, held: dict[str, set[int]]) -> dict[int, Document]:
        """Gives the articles with the lowest keys, from which a validation split can be carved."""
        lowest: dict[int, Document] = {}
        heap: list[int] = []
        for encoded in self._encode("train"):
            if leaks := [split for split, keys in held.items() if encoded.key in keys]:
                self.dropped["train with a held-out article"] += 1
                self.overlap.update(f"articles in train and {split}" for split in leaks)
                continue
            self._append(encoded)
            if encoded.key not in lowest:
                lowest[encoded.key] = encoded.document
                heapq.heappush(heap, -encoded.key)
                if len(heap) > MOST_CARVED:
                    del lowest[-heapq.heappop(heap)]
        return lowest

    def _carve(self, lowest: dict[int, Document], keys: np.ndarray) -> np.ndarray:
        """By the articles' keys, so that the order of rows does not matter and repeats stay together."""
        chosen = sorted(lowest)[: max(1, round(CARVED_SHARE * len(np.unique(keys))))]
        with self._text_file("validation") as texts:
            texts.writelines(json.dumps(lowest[key]._asdict()) + "\n" for key in chosen)
        return np.isin(keys, chosen)

    def _number_words(self, is_validation: np.ndarray) -> None:
        counts = WordCounts(self.lexicon)
        offsets = np.concatenate([[0], np.cumsum(self.lengths)])
        for pair, held_out in enumerate(is_validation):
            start, middle, end = offsets[2 * pair : 2 * pair + 3].tolist()
            self.tokens.seek(start * TOKEN_TYPE.itemsize)
            stored = self.tokens.read((end - start) * TOKEN_TYPE.itemsize)
            forms = np.frombuffer(stored, np.intc).astype(np.intp)  # Indexing would convert it each time.
            if not held_out:
                counts.add(forms, middle - start)
            self.tokens.seek(start * TOKEN_TYPE.itemsize)
            self.tokens.write(counts.word_of_form[forms].astype(TOKEN_TYPE).tobytes())
        arrays = {
            "offsets": offsets,
            "train": np.flatnonzero(~is_validation),
            "validation": np.flatnonzero(is_validation),
            "word_pairs": counts.pairs,
            "ranking": counts.ranking(),
        }
        for name, values in arrays.items():
            # By way of memory, since NumPy's own error for a full disk does not say so.
            np.save(stored_array := io.BytesIO(), values)
            (self.folder / f"{name}.npy").write_bytes(stored_array.getvalue())
        write_json(self.folder / "words.json", counts.spellings())
