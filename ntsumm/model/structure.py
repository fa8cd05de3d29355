"""What an LSTM over words cannot see: what the article repeats, and how its sentences relate.

Shapes: B articles, S source tokens, N sentences, E embedding, C encoder state, F width of the second reading.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax

from ntsumm.config import Model
from ntsumm.ids import PAD, Articles, Kind
from ntsumm.model.initial import normal
from ntsumm.model.kernels.products import batch_matmul
from ntsumm.model.layers import linear
from ntsumm.model.lstm import LSTM, read_both_ways

LONGEST_PHRASE = 3
# Counts above these are not told apart.
MOST_OTHERS, MOST_EARLIER = 7, 3
MOST_SENTENCES = 32


@jax.vmap
def occurrences(keys_S: Array) -> tuple[Array, Array, Array]:
    """BxS each: where a position's key first stands, at how many others it does, and how many are earlier."""
    S = len(keys_S)
    sorted_S, order_S = lax.sort_key_val(keys_S, jnp.arange(S))
    start_S = lax.cummax(jnp.where(sorted_S != jnp.roll(sorted_S, 1), jnp.arange(S), 0))
    count_S = jnp.zeros(S, int).at[start_S].add(1)[start_S]
    found_Sx3 = jnp.stack([order_S[start_S], count_S - 1, jnp.arange(S) - start_S], 1)
    first_S, others_S, earlier_S = jnp.zeros_like(found_Sx3).at[order_S].set(found_Sx3, unique_indices=True).T
    return first_S, others_S, earlier_S


class Repetition(nn.Module):
    """An embedding of how often the article holds the word, pair and triple that end at each position.

    It tells an article's subject from its other names, even if all are unknown words.
    """

    size: int

    def setup(self) -> None:
        shape = (LONGEST_PHRASE, MOST_OTHERS + 1, MOST_EARLIER + 1, self.size)
        self.embedding = self.param("embedding", normal(0.05), shape)

    def __call__(self, copy_ids_BxS: Array) -> Array:
        """BxSxE."""
        S, phrases = copy_ids_BxS.shape[1], [occurrences(copy_ids_BxS)]
        while len(phrases) < LONGEST_PHRASE:
            # A phrase is a shorter one and a word, each known by where it first stands.
            shorter_BxS = jnp.pad(phrases[-1][0][:, :-1], ((0, 0), (1, 0)), constant_values=S)
            phrases.append(occurrences(shorter_BxS * S + phrases[0][0]))
        embedded = [
            table[others.clip(max=MOST_OTHERS), earlier.clip(max=MOST_EARLIER)]
            for table, (_, others, earlier) in zip(jnp.asarray(self.embedding), phrases, strict=True)
        ]
        return sum(embedded[1:], embedded[0])


def sentence_members(articles: Articles, stop_id: int) -> Array:
    """BxSxN: 1 where a token is in a sentence. Sentences past the last that is told apart join it."""
    input_ids_BxS = articles.input_ids_BxS
    stops_BxS = input_ids_BxS == stop_id if stop_id else articles.kinds_BxS == Kind.STOP
    numbers_BxS = (jnp.cumsum(stops_BxS, 1) - stops_BxS).clip(max=MOST_SENTENCES - 1)
    return nn.one_hot(numbers_BxS, MOST_SENTENCES) * (input_ids_BxS != PAD)[..., None]


class SentenceEncoder(nn.Module):
    """Adds to each state what an LSTM over sentences makes of its sentence, and the word's other mentions."""

    config: Model

    def setup(self) -> None:
        C, F = 2 * self.config.encoder_size, self.config.rereading_size
        self.forward, self.backward = (LSTM(C, F, self.config.unroll) for _ in range(2))
        self.word = linear(F, x=C)
        self.sentence = linear(F, False, x=2 * F)
        self.mentions = linear(F, False, x=F)
        self.output = linear(C, False, x=F)

    def __call__(self, states_BxSxC: Array, copy_ids_BxS: Array, members_BxSxN: Array) -> Array:
        """BxSxC."""
        sizes_BxN = members_BxSxN.sum(1)
        pooled_BxNxC = batch_matmul(members_BxSxN.mT, states_BxSxC) / jnp.maximum(sizes_BxN, 1)[..., None]
        sentences_BxNx2F, _ = read_both_ways(self.forward, self.backward, pooled_BxNxC, sizes_BxN > 0)
        words_BxSxF = self.word(x=states_BxSxC)
        first_BxS, others_BxS, _ = occurrences(copy_ids_BxS)
        summed = jax.vmap(lambda words, first: jnp.zeros_like(words).at[first].add(words)[first])
        mentions_BxSxF = summed(words_BxSxF, first_BxS) / (1 + others_BxS[..., None])
        around_BxSxF = batch_matmul(members_BxSxN, self.sentence(x=sentences_BxNx2F)) + self.mentions(
            x=mentions_BxSxF
        )
        return states_BxSxC + self.output(x=nn.relu(words_BxSxF + around_BxSxF))
