"""The decoder: an LSTM, its two attentions, the output layer and the copy gate, for any number of steps.

Shapes: B articles, K hypotheses, T steps, S source tokens, E embedding, C encoder state, D decoder state,
A attention width, G LSTM gates, Z topics.
"""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax

from ntsumm.config import Model
from ntsumm.model import matching
from ntsumm.model.attention import Earlier, History, SelfAttention, SourceAttention
from ntsumm.model.copy import Output
from ntsumm.model.encoder import Encoded
from ntsumm.model.initial import constant
from ntsumm.model.kernels.products import batch_matmul
from ntsumm.model.kernels.recurrence import Carry
from ntsumm.model.layers import dropout, fold, linear
from ntsumm.model.lstm import LSTM
from ntsumm.model.topics import Posterior


class Memory(NamedTuple):
    """The encoded articles: fixed while decoding."""

    source: Encoded
    keys_BxSxA: Array
    selective_reads_BxSxE: Array | None  # What a word's embedding gains when it is copied from here.
    input_ids_BxS: Array
    bridge: Carry
    theta_BxZ: Array  # Z is 0 without topics.
    posterior: Posterior | None

    @property
    def active_B(self) -> Array:
        """False for filler rows."""
        return self.source.real_BxS[:, 0]


class Recurrent(NamedTuple):
    hidden_BxKxD: Array
    cell_BxKxD: Array
    context_BxKxC: Array | None
    history: History


class State(NamedTuple):
    """What each hypothesis has done so far. Every array but `position` starts with BxK."""

    position: Array
    recurrent: Recurrent
    earlier: Earlier | None


def context_of(log_attention_BxKxTxS: Array, states_BxSxC: Array) -> Array:
    """BxKxTxC: the encoder's states, weighted by attention."""
    return batch_matmul(jnp.exp(log_attention_BxKxTxS), states_BxSxC)


class Decoder(nn.Module):
    config: Model

    def setup(self) -> None:
        config = self.config
        E, C, D = config.embedding_size, 2 * config.encoder_size, config.decoder_size
        self.lstm = LSTM(E, D, config.unroll)
        if config.feed_context:
            self.feed = linear(4 * D, False, x=C)
        self.attention = SourceAttention(config)
        if config.selective_read:
            self.selective_read = linear(E, False, x=C)
        if config.self_attention:
            self.self_attention = SelfAttention(D)
        shared = {"context": C, "own_context": D * config.self_attention, "state": D}
        self.gate = linear(1, True, **shared, word=E * config.gate_reads_word)
        theta = config.topics * config.topics_in_output
        self.output_inputs = {**shared, "word": E * config.output_reads_word, "theta": theta}
        if config.output != "none":
            self.projection = linear(config.output_size, True, **self.output_inputs)
        width = sum(self.output_inputs.values()) if config.output == "none" else config.output_size
        self.vocabulary = linear(config.output_vocab_size, x=width)
        # Not learned: a stage of training sets it, and it is kept with the weights that were trained at it.
        self.sharpness = self.param("sharpness", constant(1), ())

    def project(self, states_BxSxC: Array) -> tuple[Array, Array | None]:
        """What all steps need of the encoder's states: attention's keys, and the selective reads."""
        reads_BxSxE = self.selective_read(x=states_BxSxC) if self.config.selective_read else None
        return self.attention.keys(states_BxSxC), reads_BxSxE

    def start(self, memory: Memory, K: int, max_steps: int) -> State:
        (B, S, C), D = memory.source.states_BxSxC.shape, self.config.decoder_size
        hidden, cell = (jnp.broadcast_to(x[:, None], (B, K, D)) for x in memory.bridge)
        context = jnp.zeros((B, K, C)) if self.config.feed_context else None
        empty = jnp.zeros((B, K, max_steps, D))
        earlier = Earlier(empty, empty) if self.config.self_attention else None
        return State(jnp.int32(0), Recurrent(hidden, cell, context, self.attention.start(B, K, S)), earlier)

    def __call__(
        self, memory: Memory, state: State, tokens_BxKxT: Array, words_BxKxTxE: Array, keys_B: Array | None
    ) -> tuple[State, Output]:
        config, T = self.config, tokens_BxKxT.shape[2]
        source, written = memory.source, state.recurrent.history.written
        if memory.selective_reads_BxSxE is not None and written is not None:
            origins_BxKxTxS = matching.copied_from(source.copy_ids_BxS, written, tokens_BxKxT)
            words_BxKxTxE += batch_matmul(origins_BxKxTxS, memory.selective_reads_BxSxE)
        if T == 1:
            recurrent, results = self._step(
                memory, state.recurrent, tokens_BxKxT, self.lstm.input(x=words_BxKxTxE)
            )
        elif config.coverage or config.feed_context:
            # Each step waits for the last one's attention. Flax makes weights on first use, which cannot be
            # within a scan, so `Network.__call__` takes one step.
            steps = (tokens_BxKxT, self.lstm.input(x=words_BxKxTxE))
            recurrent, results = lax.scan(
                lambda carry, step: self._step(memory, carry, *step),
                state.recurrent,
                jax.tree.map(lambda x: jnp.moveaxis(x, 2, 0)[:, :, :, None], steps),
                unroll=config.unroll,
            )
            results = jax.tree.map(lambda x: jnp.moveaxis(x[:, :, :, 0], 0, 2), results)
        else:
            recurrent, results = self._all_steps(memory, state.recurrent, tokens_BxKxT, words_BxKxTxE)
        states_BxKxTxD, log_attention_BxKxTxS, log_plain_attention_BxKxTxS, context_BxKxTxC = results
        if context_BxKxTxC is None:
            context_BxKxTxC = context_of(log_attention_BxKxTxS, source.states_BxSxC)

        inputs = {"context": context_BxKxTxC, "state": states_BxKxTxD}
        earlier, self_attention_BxKxTxL = state.earlier, None
        if earlier is not None:
            earlier, inputs["own_context"], self_attention_BxKxTxL = self.self_attention(
                earlier, state.position, states_BxKxTxD
            )
        inputs = {
            name: dropout(x, config.dropout, fold(keys_B, i)) for i, (name, x) in enumerate(inputs.items())
        }
        inputs |= {"word": words_BxKxTxE, "theta": memory.theta_BxZ[:, None, None]}
        sharpness = lax.stop_gradient(self.sharpness)
        output = Output(
            sharpness * self._features(inputs),
            self.vocabulary.kernels["x"],
            sharpness * self.vocabulary.bias,
            sharpness * self.gate(**inputs)[..., 0],
            log_attention_BxKxTxS,
            memory.source.copy_ids_BxS,
            log_plain_attention_BxKxTxS,
            self_attention_BxKxTxL,
        )
        return State(state.position + T, recurrent, earlier), output

    def _step(self, memory: Memory, before: Recurrent, tokens_BxKx1: Array, gates_BxKx1xG: Array) -> tuple:
        gates_BxKxG = gates_BxKx1xG[:, :, 0]
        if before.context_BxKxC is not None:
            gates_BxKxG += self.feed(x=before.context_BxKxC)
        carry = self.lstm.step(gates_BxKxG, (before.hidden_BxKxD, before.cell_BxKxD))
        return self._attend(memory, before.history, tokens_BxKx1, carry[0][:, :, None], carry)

    def _all_steps(
        self, memory: Memory, before: Recurrent, tokens_BxKxT: Array, words_BxKxTxE: Array
    ) -> tuple:
        B, K, T, E = words_BxKxTxE.shape
        first = (before.hidden_BxKxD.reshape(B * K, -1), before.cell_BxKxD.reshape(B * K, -1))
        states, (hidden, cell) = self.lstm(words_BxKxTxE.reshape(B * K, T, E), first)
        last = (hidden.reshape(B, K, -1), cell.reshape(B, K, -1))
        return self._attend(memory, before.history, tokens_BxKxT, states.reshape(B, K, T, -1), last)

    def _attend(
        self, memory: Memory, history: History, tokens_BxKxT: Array, states_BxKxTxD: Array, last: Carry
    ) -> tuple[Recurrent, tuple]:
        """What the next step needs; and decoder states, both log attentions and, if it is fed, context."""
        history, log_attention, log_plain_attention = self.attention(
            memory.source,
            memory.keys_BxSxA,
            history,
            tokens_BxKxT,
            lax.stop_gradient(self.sharpness),
            state=states_BxKxTxD,
            theta=memory.theta_BxZ[:, None, None],
        )
        context = context_of(log_attention, memory.source.states_BxSxC) if self.config.feed_context else None
        after = Recurrent(*last, None if context is None else context[:, :, 0], history)
        return after, (states_BxKxTxD, log_attention, log_plain_attention, context)

    def _features(self, inputs: dict[str, Array]) -> Array:
        """What the vocabulary's softmax reads."""
        if self.config.output == "none":
            leading = inputs["state"].shape[:-1]
            read = [(inputs[name], width) for name, width in self.output_inputs.items() if width]
            return jnp.concatenate([jnp.broadcast_to(x, (*leading, width)) for x, width in read], -1)
        projected = self.projection(**inputs)
        return jnp.tanh(projected) if self.config.output == "tanh" else projected

    def topic_logits(self) -> Array:
        """ZxV: how each dimension of θ moves the vocabulary's logits, to first order."""
        kernel_FxV = self.vocabulary.kernels["x"]
        if self.config.output == "none":
            return kernel_FxV[-self.config.topics :]
        return self.projection.kernels["theta"] @ kernel_FxV
