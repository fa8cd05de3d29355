"""Tokenize a stream of documents on several cores, with the result that one core would give."""

import collections
import itertools
import uuid
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import loky
import numpy as np

from ntsumm.data.lexicon import Lexicon
from ntsumm.data.readers import Document
from ntsumm.text.sentences import with_stops
from ntsumm.text.structure import model_text

BLOCK_CHARS = 2_000_000
# Starting workers takes about as long as tokenizing this many blocks, so a small corpus goes without.
BLOCKS_ALONE = 3
# More than this would only wait for the process that reads and writes.
MOST_WORKERS = 4

# Each worker has its own copy of these, and so its own numbering of forms.
_lexicon = Lexicon()
_identity = uuid.uuid4()


class _Block(NamedTuple):
    worker: uuid.UUID
    new_forms: list[str]
    forms: np.ndarray
    lengths: list[int]


def _texts(document: Document) -> list[str]:
    return [model_text(document.article), *map(with_stops, document.references)]


def _work(block: list[Document]) -> _Block:
    known = len(_lexicon.forms)
    encoded = [_lexicon.encode(text) for document in block for text in _texts(document)]
    new_forms = list(itertools.islice(reversed(_lexicon.forms), len(_lexicon.forms) - known))[::-1]
    return _Block(_identity, new_forms, np.concatenate(encoded), list(map(len, encoded)))


def _blocks(documents: Iterable[Document]) -> Iterator[list[Document]]:
    block, size = [], 0
    for document in documents:
        block.append(document)
        size += 1 + len(document.article) + sum(map(len, document.references))
        if size >= BLOCK_CHARS:
            yield block
            block, size = [], 0
    if block:
        yield block


def tokenized(documents: Iterable[Document], lexicon: Lexicon) -> Iterator[tuple[Document, list[np.ndarray]]]:
    """Each document, in order, with the forms of its article and then of each reference."""
    blocks, count = _blocks(documents), min(loky.cpu_count(), MOST_WORKERS)
    for block in itertools.islice(blocks, BLOCKS_ALONE if count > 1 else None):
        yield from ((document, list(map(lexicon.encode, _texts(document)))) for document in block)
    if (first := next(blocks, None)) is None:
        return
    # For each worker, the number in `lexicon` of each of its own forms.
    ours_of: dict[uuid.UUID, np.ndarray] = collections.defaultdict(lambda: np.zeros(0, np.intc))

    def collect(block: list[Document], future: Any) -> Iterator[tuple[Document, list[np.ndarray]]]:
        done = future.result()
        new = np.fromiter(map(lexicon.number, done.new_forms), np.intc)
        ours_of[done.worker] = np.concatenate([ours_of[done.worker], new])
        texts = iter(np.split(ours_of[done.worker][done.forms], np.cumsum(done.lengths)))
        return ((document, list(itertools.islice(texts, 1 + len(document.references)))) for document in block)

    # Unlike `multiprocessing`, loky neither forks a process that may hold JAX nor reruns the user's script.
    with loky.ProcessPoolExecutor(count, timeout=30) as pool:
        waiting: collections.deque[tuple[list[Document], Any]] = collections.deque()
        for block in itertools.chain([first], blocks):
            waiting.append((block, pool.submit(_work, block)))
            if len(waiting) > 2 * count:
                yield from collect(*waiting.popleft())
        for pending in waiting:
            yield from collect(*pending)
