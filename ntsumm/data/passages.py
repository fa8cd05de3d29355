"""What the pointer-generator reads of a skimmed document: its best sentences, in order.

A long summary is written in parts, each from a passage of its own, so that its cost is linear in its length.
Shapes: N words, M sentences, S tokens of a passage, H hints, P parts, R sentences of a summary.
"""

from typing import NamedTuple

import numpy as np

from ntsumm.config import Config
from ntsumm.data.features import NUMBER, Coded, Features, bigrams, coded, words_among
from ntsumm.data.ranking import Ranking, ranked

# Passages end with sentences, so several cannot all be full.
FILLED = 0.9
# A part may take this much more than its share of a summary.
SLACK = 1.25


class Passage(NamedTuple):
    sentences: np.ndarray
    tokens_S: np.ndarray  # Their places in the document.
    hints_SxH: np.ndarray


def passages(
    codes: np.ndarray, features: Features, logits_2xN: np.ndarray, config: Config
) -> tuple[Ranking, list[Passage]]:
    """From the codes of all of a document's tokens. Each part has a passage, which may be empty."""
    tokens_M, S, P = features.text.tokens_M, config.data.source_length, config.data.parts
    room = S if P == 1 else int(FILLED * P * S)
    ranking = ranked(features, 1 / (1 + np.exp(-logits_2xN.clip(-30))), room)
    before_M = np.full(len(tokens_M), len(codes))  # The tokens of all better sentences.
    before_M[ranking.order] = np.cumsum(tokens_M[ranking.order]) - tokens_M[ranking.order]
    chosen = np.flatnonzero((before_M + tokens_M <= room) | (before_M == 0) | (len(codes) <= room))
    middles = np.cumsum(tokens_M[chosen]) - tokens_M[chosen] / 2
    part_of = (P * middles / tokens_M[chosen].sum()).astype(int)
    starts_M, words = np.cumsum(tokens_M) - tokens_M, np.cumsum(words_among(codes))

    def passage(sentences: np.ndarray) -> Passage:
        sizes = tokens_M[sentences]
        tokens_S = ((starts_M[sentences] - np.cumsum(sizes) + sizes).repeat(sizes) + np.arange(sizes.sum()))[
            :S
        ]
        # A mark has the logits of the word before it.
        word_S, bigram_S = logits_2xN[:, (words[tokens_S] - 1).clip(0)]
        rank_S = np.exp(-before_M[sentences] / (config.decode.usual_length or S)).repeat(sizes)[:S]
        hints = [
            word_S / 2 + 0.5,
            bigram_S / 2 + 1.5,
            2 * rank_S - 0.5,
            2 * tokens_S / len(codes) - 1,
            codes[tokens_S] >= NUMBER,
        ]
        return Passage(sentences, tokens_S.astype(np.int32), np.stack(hints, 1).astype(np.float16))

    return ranking, [passage(chosen[part_of == part]) for part in range(P)]


def parts_of(summary: np.ndarray, read: list[np.ndarray]) -> np.ndarray:
    """For each token of a summary, the part that is to write it. Both texts are given as their tokens' codes.

    A sentence goes to the passage that holds most of it and still has room.
    """
    P, usable = len(read), [len(codes) > 0 for codes in read]
    if P == 1 or not len(summary):
        return np.full(len(summary), np.argmax(usable))
    text = coded(summary)
    R = len(text.tokens_M)
    sentences_N, ours = np.arange(R).repeat(text.words_M), _ngrams(text)
    held_PxR = np.full((P, R), -np.inf)
    for part in np.flatnonzero(usable):
        found_N = sum(np.isin(x, y) for x, y in zip(ours, _ngrams(coded(read[part])), strict=True))
        held_PxR[part] = np.bincount(sentences_N, found_N, R) / text.words_M.clip(1)
    # Other things being equal, a summary follows its document's order.
    held_PxR -= 0.3 * np.abs((np.arange(P)[:, None] + 0.5) / P - (np.arange(R) + 0.5) / R)
    room_P, parts_R = np.full(P, SLACK * len(summary) / sum(usable)), np.zeros(R, int)
    for sentence in np.argsort(-held_PxR.max(0), kind="stable"):
        size = text.tokens_M[sentence]
        part = parts_R[sentence] = (held_PxR[:, sentence] - (size - room_P).clip(0)).argmax()
        room_P[part] -= size
    return parts_R.repeat(text.tokens_M)


def _ngrams(text: Coded) -> tuple[np.ndarray, np.ndarray]:
    return text.codes_N, bigrams(text.codes_N, text.words_M)
