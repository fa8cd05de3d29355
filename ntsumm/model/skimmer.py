"""The skimmer: for every word of a document, how likely a summary is to hold it, and the bigram it ends.

It looks at one sentence at a time, so a document of any length goes through it in stretches.
Shapes: N words, M sentences, H hashed features, E their width, D hidden width.
"""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ntsumm.ids import HASHED, NUMERIC, WORDS_PER_SENTENCE, Skimmable
from ntsumm.model.initial import drawn, normal
from ntsumm.model.layers import linear

EMBEDDING_SIZE, HIDDEN_SIZE = 8, 48
# Few of a document's words and bigrams are in its summary.
PRIOR_LOGITS = (-1.0, -3.0)


class Skimmer(nn.Module):
    rows: int

    def setup(self) -> None:
        self.embedding = self.param("embedding", normal(0.02), (self.rows, EMBEDDING_SIZE))
        self.word = linear(HIDDEN_SIZE, hashed=HASHED * EMBEDDING_SIZE, numeric=NUMERIC)
        self.sentence = linear(HIDDEN_SIZE, x=HIDDEN_SIZE)
        self.context = linear(HIDDEN_SIZE, x=HIDDEN_SIZE)
        self.again = linear(HIDDEN_SIZE, False, x=HIDDEN_SIZE)
        self.output = linear(2, x=HIDDEN_SIZE)

    def __call__(self, words: Skimmable, kept_HxN: Any = 1.0) -> Array:
        """2xN logits, for words and for bigrams. `kept_HxN` weighs each hashed feature, for dropout."""
        hashed_HxN, numeric_FxN, sentences_N = words
        N = len(sentences_N)
        # Each kind of feature has a hash function of its own into the one table.
        multipliers_Hx1 = (0x9E3779B1 + 2 * 0x3C6EF37 * np.arange(HASHED, dtype=np.uint32))[:, None]
        rows_HxN = (hashed_HxN * multipliers_Hx1 >> 8) % self.rows
        embedded_HxNxE = jnp.take(self.embedding, rows_HxN, 0, mode="clip") * jnp.asarray(kept_HxN)[..., None]
        words_NxD = nn.relu(
            self.word(hashed=embedded_HxNxE.swapaxes(0, 1).reshape(N, -1), numeric=numeric_FxN.T)
        )

        def summed(x: Array) -> Array:
            return jax.ops.segment_sum(x, sentences_N, N // WORDS_PER_SENTENCE, indices_are_sorted=True)

        means_MxD = summed(words_NxD) / jnp.sqrt(1 + 16 * summed(jnp.ones((N, 1))))
        around_NxD = jnp.take(
            self.context(x=nn.relu(self.sentence(x=means_MxD))), sentences_N, 0, mode="clip"
        )
        return (
            self.output(x=nn.relu(self.again(x=words_NxD) + around_NxD)) + np.array(PRIOR_LOGITS, np.float32)
        ).T


def initial_skimmer(rows: int, seed: int) -> dict[str, Any]:
    N = WORDS_PER_SENTENCE
    words = Skimmable(
        np.zeros((HASHED, N), np.uint32), np.zeros((NUMERIC, N), np.float32), np.zeros(N, np.int32)
    )
    return drawn(lambda key: Skimmer(rows).init(key, words), seed)["params"]


def skimmer_shapes(rows: int) -> dict[str, Any]:
    """As it is saved: two networks, along a first axis."""
    return jax.tree.map(lambda x: jax.ShapeDtypeStruct((2, *x.shape), x.dtype), initial_skimmer(rows, 0))
