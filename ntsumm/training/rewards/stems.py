"""Tokens to the stems that ROUGE counts, so that the reward on the device matches the reported score.

Shapes: B articles, S source tokens, P words of one token.
"""

from collections.abc import Sequence

import numpy as np

from ntsumm.data.encode import padded
from ntsumm.evaluation import rouge
from ntsumm.ids import SPECIAL_WORDS, UNK, Kind
from ntsumm.text.tokens import normalize
from ntsumm.training.rewards.reward import RewardInputs
from ntsumm.training.rewards.running_rouge import NOTHING, UNMATCHED, Words

# "1,250,000" is one token and three words to ROUGE. Any further words of a token count as part of its third.
PIECES = 3


class Stems:
    """Numbers stems on first sight: stemming a whole corpus's words would hold up the start."""

    def __init__(self, spellings: Sequence[str], kinds: np.ndarray) -> None:
        self.spellings, self.kinds = spellings, kinds
        self.numbers: dict[str, int] = {}
        self.table = np.zeros((len(spellings), PIECES), np.int32)
        self.filled = np.zeros(len(spellings), bool)

    def _of_word(self, word: str) -> list[int]:
        pieces = rouge.words(word)
        pieces[PIECES - 1 :] = filter(None, [" ".join(pieces[PIECES - 1 :])])
        numbers = [self.numbers.setdefault(piece, UNMATCHED + 1 + len(self.numbers)) for piece in pieces]
        return (numbers + [NOTHING] * PIECES)[:PIECES]

    def of_vocabulary(self, words: Sequence[str]) -> np.ndarray:
        """VxP. `<unk>` is a word that matches nothing, so it costs precision, as it would in print."""
        special = [[UNMATCHED * (i == UNK)] + [NOTHING] * (PIECES - 1) for i in range(len(SPECIAL_WORDS))]
        return np.array(special + [self._of_word(word) for word in words[len(SPECIAL_WORDS) :]], np.int32)

    def _of_text(self, words: np.ndarray) -> np.ndarray:
        for word in words[~self.filled[words]]:
            self.table[word] = self._of_word(normalize(self.spellings[word]))
        self.filled[words] = True
        return self.table[words]

    def reward_inputs(
        self,
        articles: Sequence[np.ndarray],
        summaries: Sequence[np.ndarray],
        S: int,
        R: int,
        B: int | None = None,
    ) -> RewardInputs:
        """From texts in the corpus's own word numbers."""
        source = padded([self._of_text(article[:S]).ravel() for article in articles], S * PIECES, B)
        references = [self._of_text(summary) for summary in summaries]
        stems = padded([text[text > NOTHING] for text in references], R, B)
        numbers = (np.cumsum(self.kinds[summary] == Kind.STOP) for summary in summaries)
        sentences = [n.repeat((text > NOTHING).sum(1)) for n, text in zip(numbers, references, strict=True)]
        return RewardInputs(source.reshape(-1, S, PIECES), Words(stems, padded(sentences, R, B)))  # type: ignore[arg-type]
