"""Count the places where a summary joins what its article does not. ROUGE rewards them, and readers do not.

Texts are copy ids in which every stop is EDGE.
Shapes: L tokens of a summary, N of article and reference, P of a phrase.
"""

import jax.numpy as jnp
from jax import Array

from ntsumm.ids import END, PAD, START

EDGE = START
# With shorter phrases, a model learns to change sentences at a pair such as "of the".
PHRASE = 4
# A sentence that starts late or ends early is seldom false, and is how a summary gets short.
AT_EDGE = 0.35


def _back(x: Array, steps: int, fill: int = EDGE) -> Array:
    """What stood `steps` earlier. A text begins as a sentence does."""
    return jnp.pad(x, (steps, 0), constant_values=fill)[: len(x)]


def splices(tokens_L: Array, known_N: Array) -> Array:
    """L: 1 for a token that ends a phrase which `known_N` lacks, or which repeats.

    A phrase reaches back no further than the last stop, so whole sentences can follow in any order. One that
    opens or closes a sentence counts less. An END in mid-sentence counts as much as a splice.
    """
    held_LxN, opening_L = tokens_L[:, None] == known_N, jnp.zeros(len(tokens_L), bool)
    for steps in range(1, PHRASE):
        held_LxN &= (_back(tokens_L, steps)[:, None] == _back(known_N, steps)) | opening_L[:, None]
        opening_L |= _back(tokens_L, steps) == EDGE
    new_L = ~held_LxN.any(1) * jnp.where(opening_L | (tokens_L == EDGE), AT_EDGE, 1)
    phrases_PxL = jnp.stack([_back(tokens_L, steps, PAD) for steps in range(PHRASE)])
    repeated_L = jnp.tril((phrases_PxL[:, :, None] == phrases_PxL[:, None]).all(0), -1).any(1)
    # A closing quote may follow the stop.
    unfinished_L = (_back(tokens_L, 1) != EDGE) & (_back(tokens_L, 2) != EDGE)
    counts_L = jnp.where(tokens_L == END, (PHRASE - 1) * unfinished_L, jnp.maximum(new_L, repeated_L))
    return counts_L * (tokens_L != PAD)
