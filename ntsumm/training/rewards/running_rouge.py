"""ROUGE on the device, after each word of a summary. It equals rouge-score's on the same words.

Shapes: N stems and gaps of a text, C words of a summary, R words of a reference.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

# No word, and a word that matches none. Stems are above these.
NOTHING, UNMATCHED = 0, 1


class Words(NamedTuple):
    """A text's stems, padded with NOTHING, and the number of the sentence that each is in: C or R."""

    stems: Array
    sentences: Array


def compact(stems_N: Array, sentences_N: Array, width: int) -> Words:
    """The first `width` of the stems that ROUGE counts."""
    (places,) = jnp.nonzero(stems_N > NOTHING, size=width, fill_value=len(stems_N))
    return Words(
        stems_N.at[places].get(mode="fill", fill_value=NOTHING), sentences_N.at[places].get(mode="clip")
    )


def _f1(hits_C: Array, written_C: Array, wanted: Array) -> Array:
    return jnp.pad(2 * jnp.cumsum(hits_C) / jnp.maximum(written_C + wanted, 1), (1, 0))


def _clipped_hits(same_CxC: Array, found_CxR: Array) -> Array:
    """C flags that sum to Σ min(count here, count there): the i-th copy hits if there are i to find."""
    copy_number_C = jnp.tril(same_CxC).sum(1)
    return copy_number_C <= found_CxR.sum(1)


def _lcs(match_RxC: Array, summary: Words, reference: Words, rows: Array) -> tuple[Array, Array]:
    """The table's last row (C), and R flags: the reference's words that lie in the LCS of their sentence with
    some sentence of the summary.

    All pairs of sentences share one table, which starts afresh at each sentence's edge. A row is a running
    maximum. The way back takes ties as rouge-score does, with one pointer for each summary sentence.
    """
    R, C = match_RxC.shape
    columns = jnp.arange(C)
    opens_C = jnp.diff(summary.sentences, prepend=-1) != 0
    opens_R = jnp.diff(reference.sentences, prepend=-1) != 0
    lift_C = summary.sentences * (C + 1)  # Keeps a running maximum from crossing into the next sentence.

    def left_of(row_C: Array) -> Array:
        return jnp.where(opens_C, 0, jnp.roll(row_C, 1))

    def fill(i: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        above_C = jnp.where(opens_R[i], 0, carry[0])
        row_C = lax.cummax(jnp.where(match_RxC[i], left_of(above_C) + 1, above_C) + lift_C) - lift_C
        # The way back goes left along a row until it meets a match or can go up at no loss.
        leaves_C = match_RxC[i] | (left_of(row_C) <= above_C)
        return row_C, carry[1].at[i].set(lax.cummax(jnp.where(leaves_C, columns, 0)))

    last_C, exits_RxC = lax.fori_loop(0, rows, fill, (jnp.zeros(C, int), jnp.zeros((R, C), int)))
    last_columns = jnp.where(jnp.roll(opens_C, -1), columns, -1)

    def trace_back(back: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        (pointers_C, marks_R), i = carry, rows - 1 - back
        at_C = exits_RxC[i, pointers_C]
        hits_C = match_RxC[i, at_C] & (pointers_C >= 0)
        pointers_C = jnp.where((pointers_C < 0) | (hits_C & opens_C[at_C]), -1, at_C - hits_C)
        return jnp.where(opens_R[i], last_columns, pointers_C), marks_R.at[i].set(hits_C.any())

    return last_C, lax.fori_loop(0, rows, trace_back, (last_columns, jnp.zeros(R, bool)))[1]


def rouge(summary: Words, reference: Words, longest: Array) -> tuple[dict[str, Array], dict[str, Array]]:
    """Each F1 against one reference, and C + 1 running values of it, each from the words so far alone.

    A score that goes unused is never computed.
    `longest` bounds the reference's length. It is common to a batch, so that the loops over it stay simple.
    """
    real_C = summary.stems != NOTHING
    written_C, wanted = jnp.cumsum(real_C), (reference.stems != NOTHING).sum()
    same_CxC = summary.stems[:, None] == summary.stems
    match_CxR = (summary.stems[:, None] == reference.stems) & real_C[:, None]
    bigram_hits = _clipped_hits(
        same_CxC[:-1, :-1] & same_CxC[1:, 1:], match_CxR[:-1, :-1] & match_CxR[1:, 1:]
    )
    flat_summary, flat_reference = (Words(text.stems, 0 * text.sentences) for text in (summary, reference))
    _, union_R = _lcs(match_CxR.T, summary, reference, longest)
    lcs_C, _ = _lcs(match_CxR.T, flat_summary, flat_reference, longest)
    rouge1 = _f1(_clipped_hits(same_CxC, match_CxR), written_C, wanted)
    bigrams_C, wanted_bigrams = jnp.maximum(written_C - 1, 0), jnp.maximum(wanted - 1, 0)
    running = {
        "rouge1": rouge1,
        "rouge2": _f1(jnp.pad(bigram_hits, (1, 0)), bigrams_C, wanted_bigrams),
        "rougeL": _f1(jnp.diff(lcs_C, prepend=0), written_C, wanted),
        # Later words change which earlier ones ROUGE-Lsum counts. ROUGE-1 is close, and never looks ahead.
        "rougeLsum": rouge1,
    }
    union = _f1(_clipped_hits(same_CxC, match_CxR & union_R), written_C, wanted)[-1]
    return {name: values[-1] for name, values in running.items()} | {"rougeLsum": union}, running
