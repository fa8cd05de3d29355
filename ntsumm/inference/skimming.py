"""Whole documents through the skimmer, to what the pointer-generator reads of each.

Shapes: N words, M sentences, S tokens that are read, H hints.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ntsumm.config import Config
from ntsumm.data.features import Features, coded, token_codes
from ntsumm.data.passages import Passage, parts_of, passages
from ntsumm.data.ranking import Ranking
from ntsumm.data.stretches import Piece, packed
from ntsumm.inference import executables
from ntsumm.text.blocks import Role
from ntsumm.text.structure import Reading, Sentence, Skim, read_sentences, split
from ntsumm.text.tokens import TOKEN, Token, normalize

STRETCH = 4096
MOST_CHUNKS, LONGEST_CHUNK = 200_000, 40


class _ChunkCodes(dict[str, bytes]):
    """The codes of each run of text between spaces, so that the tokenizer meets few of them."""

    def __missing__(self, chunk: str) -> bytes:
        codes = token_codes(map(normalize, TOKEN.findall(chunk))).tobytes()
        if len(self) >= MOST_CHUNKS:
            self.clear()
        if len(chunk) <= LONGEST_CHUNK:
            self[chunk] = codes
        return codes


_chunk_codes = _ChunkCodes()


def skim(
    params: Any,
    documents: Iterable[tuple[np.ndarray, np.ndarray | None]],
    config: Config,
    eager: bool = False,
) -> Iterator[tuple[Ranking, list[Passage]]]:
    """Each document is the codes of one or more tokens, and its sentences' lengths if they are known.

    If `eager`, the device is given all its work now, rather than as results are asked for.
    """
    waiting: dict[int, tuple[np.ndarray, Features, np.ndarray]] = {}

    def numbered() -> Iterator[tuple[int, Features]]:
        for number, (codes, tokens_M) in enumerate(documents):
            features = Features(coded(codes, tokens_M), config.data.longest)
            waiting[number] = codes, features, np.empty((2, len(features)), np.float32)
            yield number, features

    def finished(begun: Iterable[tuple[Any, list[Piece]]]) -> Iterator[tuple[Ranking, list[Passage]]]:
        # The device has the next stretch in hand while this works through the last one's results.
        for (found, pieces), _ in itertools.pairwise(itertools.chain(begun, [(None, [])])):
            for number, words, places in pieces:
                _, features, logits_2xN = waiting[number]
                logits_2xN[:, words] = np.asarray(found)[:, places]
                if words.stop == len(features):
                    yield passages(*waiting.pop(number), config)

    begun = (
        (executables.start_skimming(params, words), pieces) for words, pieces in packed(numbered(), STRETCH)
    )
    return finished(list(begun) if eager else begun)


def read_skimmed(params: Any, texts: Sequence[str], config: Config) -> list[Reading]:
    found = list(map(_coded_sentences, texts))
    skimmed = skim(params, ((codes, tokens_M) for _, codes, tokens_M in found if len(codes)), config)
    return [
        _reading(text, sentences, len(codes), *next(skimmed)) if len(codes) else read_sentences(text, [])
        for text, (sentences, codes, _) in zip(texts, found, strict=True)
    ]


def _coded_sentences(text: str) -> tuple[list[Sentence], np.ndarray, np.ndarray]:
    """The sentences that have a token, all their tokens' codes, and the count in each."""
    sentences, codes, look_up = [], [], _chunk_codes.__getitem__
    for sentence in split(text):
        if sentence.role != Role.OMITTED and (found := b"".join(map(look_up, sentence.text.split()))):
            sentences.append(sentence)
            codes.append(found + look_up(sentence.stop))
    return sentences, np.frombuffer(b"".join(codes), np.uint32), np.fromiter(map(len, codes), int) // 4


def _reading(
    text: str, sentences: list[Sentence], tokens: int, ranking: Ranking, found: list[Passage]
) -> Reading:
    parts = []
    for passage in found:
        if len(passage.sentences):
            part = read_sentences(text, [sentences[i] for i in passage.sentences], len(passage.tokens_S))
            parts.append(part._replace(truncated=len(part.tokens) < tokens, hints_SxH=passage.hints_SxH))
    return _joined(parts)._replace(
        truncated=sum(len(part.tokens) for part in parts) < tokens, skim=Skim(sentences, *ranking, parts)
    )


def _joined(parts: list[Reading]) -> Reading:
    first, *others = parts
    for part in others:
        count = first.sentence_numbers[-1] + 1
        part = part._replace(sentence_numbers=[count + number for number in part.sentence_numbers])
        lists = ("tokens", "sentence_numbers", "quotable", "kinds")
        first = first._replace(**{name: getattr(first, name) + getattr(part, name) for name in lists})
    return first


def shares(summary: list[Token], article: Reading) -> list[list[int]]:
    """For each of an article's parts, the places of the tokens of a summary that it is to write."""
    codes = [
        token_codes(token.word for token in text) for text in (summary, *(x.tokens for x in article.parts))
    ]
    parts = parts_of(codes[0], codes[1:])
    return [np.flatnonzero(parts == part).tolist() for part in range(len(article.parts))]


def in_parts(
    articles: list[Reading], summaries: list[list[Token]]
) -> tuple[list[Reading], list[list[Token]]]:
    """Pairs as the pointer-generator is trained on them."""
    pairs = zip(summaries, articles, strict=True)
    targets = [
        [summary[at] for at in places] for summary, article in pairs for places in shares(summary, article)
    ]
    return [part for article in articles for part in article.parts], targets
