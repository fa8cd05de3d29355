"""ROUGE on the device, equal to rouge-score's on the same words, and the reward that is made of it.

Shapes: B articles, K hypotheses, L steps, S source tokens, C words of a summary, R words of a reference,
P words of one token.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ntsumm.config import RL
from ntsumm.errors import UserError
from ntsumm.ids import END, PAD, Kind
from ntsumm.training.splices import Text, splices

# A token's first number is its `Kind` or a stem. Stems are above these.
NOTHING, UNMATCHED = Kind.MARK.value, Kind.WORD.value


class Words(NamedTuple):
    """A text's stems, padded with NOTHING, and the number of the sentence that each is in."""

    stems: Array
    sentences: Array


class Judging(NamedTuple):
    """What the reward needs to know of a batch."""

    source_stems_BxSxP: Array
    reference: Words  # BxR, not cut to the target length.


class Samples(NamedTuple):
    """What a reward function is given. Tokens are copy ids, so equal words of one article have equal ids."""

    tokens_BxKxL: Array  # With END where it was reached, then PAD.
    lengths_BxK: Array  # Without END.
    source_BxS: Array
    reference_BxT: Array
    rouge: dict[str, Array]  # BxK F1 from 0 to 1, under rouge1, rouge2, rougeL and rougeLsum.


Reward = Callable[[Samples], Array]


class Earned(NamedTuple):
    """A reward in two parts: what only the whole summary earns, and what each token adds."""

    whole_BxK: Array
    by_token_BxKxL: Array

    def total(self) -> Array:
        """BxK."""
        return self.whole_BxK + self.by_token_BxKxL.sum(-1)

    def credit(self, discount: float) -> Array:
        """BxKxL: G_t = whole + Σ_{u≥t} discount^(u−t) r_u. A token gets no credit for those before it."""
        steps_L = jnp.arange(self.by_token_BxKxL.shape[-1])
        weights_LxL = jnp.tril(discount ** jnp.abs(steps_L[:, None] - steps_L))
        return self.whole_BxK[..., None] + jnp.matmul(self.by_token_BxKxL, weights_LxL, precision="highest")


def compact(stems_N: Array, width: int) -> Words:
    """Drop what ROUGE does not count."""
    (places,) = jnp.nonzero(stems_N > NOTHING, size=width, fill_value=len(stems_N))
    sentences_N = jnp.cumsum(stems_N == Kind.STOP)
    return Words(
        stems_N.at[places].get(mode="fill", fill_value=NOTHING), sentences_N.at[places].get(mode="clip")
    )


def _f1(hits_C: Array, written_C: Array, wanted: Array) -> Array:
    return jnp.pad(2 * jnp.cumsum(hits_C) / jnp.maximum(written_C + wanted, 1), (1, 0))


def _clipped_hits(same_CxC: Array, found_CxR: Array) -> Array:
    """C flags that sum to Σ min(count here, count there): the i-th copy hits if there are i to find."""
    copy_number_C = jnp.tril(same_CxC).sum(1)
    return copy_number_C <= found_CxR.sum(1)


def _lcs_marks(match_RxC: Array, summary: Words, reference: Words, rows: Array) -> Array:
    """R flags: the reference's words that lie in the LCS of their sentence with some sentence of the summary.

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

    _, exits_RxC = lax.fori_loop(0, rows, fill, (jnp.zeros(C, int), jnp.zeros((R, C), int)))
    last_columns = jnp.where(jnp.roll(opens_C, -1), columns, -1)

    def trace_back(back: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        (pointers_C, marks_R), i = carry, rows - 1 - back
        at_C = exits_RxC[i, pointers_C]
        hits_C = match_RxC[i, at_C] & (pointers_C >= 0)
        pointers_C = jnp.where((pointers_C < 0) | (hits_C & opens_C[at_C]), -1, at_C - hits_C)
        return jnp.where(opens_R[i], last_columns, pointers_C), marks_R.at[i].set(hits_C.any())

    return lax.fori_loop(0, rows, trace_back, (last_columns, jnp.zeros(R, bool)))[1]


def rouge(summary: Words, reference: Words, longest: Array) -> dict[str, Array]:
    """C + 1 values of each score: F1 against one reference as the summary's words add up, from none to all.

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
    union_R = _lcs_marks(match_CxR.T, summary, reference, longest)
    marks_R = _lcs_marks(match_CxR.T, flat_summary, flat_reference, longest)
    return {
        "rouge1": _f1(_clipped_hits(same_CxC, match_CxR), written_C, wanted),
        "rouge2": _f1(
            jnp.pad(bigram_hits, (1, 0)), jnp.maximum(written_C - 1, 0), jnp.maximum(wanted - 1, 0)
        ),
        "rougeL": _f1(_clipped_hits(same_CxC, match_CxR & marks_R), written_C, wanted),
        "rougeLsum": _f1(_clipped_hits(same_CxC, match_CxR & union_R), written_C, wanted),
    }


def rewards(
    config: RL,
    own_reward: Reward | None,
    vocabulary_stems_VxP: Array,
    judging: Judging,
    tokens_BxKxL: Array,
    source_BxS: Array,
    reference_BxT: Array,
) -> Earned:
    """The user's reward, or the weighted mean of ROUGE scores; less the splice penalty."""
    B, K, L = tokens_BxKxL.shape
    V = len(vocabulary_stems_VxP)

    def stems_of(ids: Array) -> Array:
        """The shape of `ids`, which starts with B, and then P."""
        copied = jax.vmap(lambda stems, places: stems[places])(judging.source_stems_BxSxP, (ids - V).clip(0))
        return jnp.where(ids[..., None] < V, jnp.asarray(vocabulary_stems_VxP)[ids.clip(max=V - 1)], copied)

    longest = (judging.reference.stems != NOTHING).sum(1).max()

    def judge(stems_LxP: Array, reference: Words) -> dict[str, Array]:
        # Room for a quarter more words than tokens; in real text, punctuation leaves fewer.
        by_word = rouge(compact(stems_LxP.ravel(), L + L // 4 + 2), reference, longest)
        words_L = jnp.cumsum((stems_LxP > NOTHING).sum(1))
        return {name: running.at[words_L].get(mode="clip") for name, running in by_word.items()}

    def as_text(ids: Array, stems: Array) -> Text:
        return Text(ids, stems[..., 0].clip(max=UNMATCHED))

    stems_BxKxLxP = stems_of(tokens_BxKxL)
    running = jax.vmap(jax.vmap(judge, (0, None)))(stems_BxKxLxP, judging.reference)
    if own_reward is None:
        weights = {name: weight for name in running if (weight := getattr(config, name))}
        mean_BxKxL = sum(weight * running[name] for name, weight in weights.items()) / sum(weights.values())
        earned = Earned(jnp.zeros((B, K)), jnp.diff(mean_BxKxL, prepend=0))
    else:
        lengths_BxK = ((tokens_BxKxL != PAD) & (tokens_BxKxL != END)).sum(-1)
        scores = {name: values[..., -1] for name, values in running.items()}
        rewards_BxK = own_reward(Samples(tokens_BxKxL, lengths_BxK, source_BxS, reference_BxT, scores))
        if jnp.shape(rewards_BxK) != (B, K):
            raise UserError(
                f"the reward must have shape {(B, K)}, as lengths_BxK has, not {jnp.shape(rewards_BxK)}"
            )
        earned = Earned(jnp.asarray(rewards_BxK, jnp.float32), jnp.zeros((B, K, L)))
    if config.splice_penalty:
        splices_BxKxL = jax.vmap(jax.vmap(splices, (0, None, None)))(
            as_text(tokens_BxKxL, stems_BxKxLxP),
            as_text(source_BxS, judging.source_stems_BxSxP),
            as_text(reference_BxT, stems_of(reference_BxT)),
        )
        earned = Earned(earned.whole_BxK, earned.by_token_BxKxL - config.splice_penalty * splices_BxKxL)
    return earned
