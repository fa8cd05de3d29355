"""The one pointer-generator, of which both papers' models and See et al.'s are settings.

`encode` reads articles, `start` opens K hypotheses for each, and `advance` takes any number of steps:
a whole summary in training, one token in decoding. `keys_B` holds a random key for each article;
without it there is no dropout, and θ is its mean.

Shapes: B articles, K hypotheses, T steps, S source tokens, Z topics.
"""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from ntsumm.config import Model
from ntsumm.ids import HINTS, SKIMMER, START, Articles
from ntsumm.model.copy import Output, look_up
from ntsumm.model.decoder import Decoder, Memory, State
from ntsumm.model.encoder import Encoder
from ntsumm.model.initial import drawn, normal
from ntsumm.model.kernels.products import factor
from ntsumm.model.layers import dropout, fold
from ntsumm.model.skimmer import skimmer_shapes
from ntsumm.model.topics import TopicModel, topic_word_ids

Params = dict[str, Any]
SOURCE_DROPOUT, THETA, TARGET_DROPOUT, OUTPUT_DROPOUT, ROLLOUT = range(5)


class Network(nn.Module):
    config: Model

    def setup(self) -> None:
        shape = (self.config.vocab_size, self.config.embedding_size)
        self.embedding = self.param("embedding", normal(0.2), shape)
        self.encoder = Encoder(self.config)
        self.decoder = Decoder(self.config)
        if self.config.topics:
            self.topics = TopicModel(self.config)

    def encode(
        self, articles: Articles, keys_B: Array | None = None, theta_BxZ: Array | None = None
    ) -> Memory:
        """A given `theta_BxZ` replaces the articles' own."""
        articles = jax.tree.map(jnp.asarray, articles)
        words = dropout(
            self._embed(articles.input_ids_BxS), self.config.dropout, fold(keys_B, SOURCE_DROPOUT)
        )
        source, bridge = self.encoder(words, articles)
        posterior = self.topics(source.states_BxSxC, source.real_BxS) if self.config.topics else None
        if posterior is None:
            theta_BxZ = jnp.zeros((len(words), 0))
        elif theta_BxZ is None:
            noise_keys_B = fold(keys_B, THETA)
            theta_BxZ = posterior.mean_BxZ if noise_keys_B is None else posterior.sample(noise_keys_B)
        projected = self.decoder.project(source.states_BxSxC)
        return Memory(source, *projected, articles.input_ids_BxS, bridge, theta_BxZ, posterior)

    def start(self, memory: Memory, K: int, max_steps: int) -> State:
        return self.decoder.start(memory, K, max_steps)

    def advance(
        self, memory: Memory, state: State, tokens_BxKxT: Array, keys_B: Array | None = None
    ) -> tuple[State, Output]:
        """Read copy ids, and give the distribution of the word after each."""
        words = self._embed(
            look_up(jnp.arange(self.config.output_vocab_size), memory.input_ids_BxS, tokens_BxKxT)
        )
        words = dropout(words, self.config.dropout, fold(keys_B, TARGET_DROPOUT))
        return self.decoder(memory, state, tokens_BxKxT, words, fold(keys_B, OUTPUT_DROPOUT))

    def teacher_force(self, memory: Memory, targets_BxKxT: Array, keys_B: Array | None = None) -> Output:
        """The distribution of each target, given those before it."""
        _, K, T = targets_BxKxT.shape
        inputs_BxKxT = jnp.pad(targets_BxKxT[..., :-1], ((0, 0), (0, 0), (1, 0)), constant_values=START)
        return self.advance(memory, self.start(memory, K, T), inputs_BxKxT, keys_B)[1]

    def topic_word_scores(self) -> tuple[Array, int]:
        """How strongly each topic (rows) raises each word (columns), and the id of the first word."""
        if ids := topic_word_ids(self.config):
            return self.topics.words, ids.start
        if self.config.topics_in_output:
            return self.decoder.topic_logits()[:, ids.start :], ids.start
        return jnp.zeros((self.config.topics, 0)), 0

    def __call__(self) -> None:
        """Use every weight once, for `init`."""
        ids = jnp.ones((1, 1), jnp.int32)
        self.teacher_force(self.encode(Articles(ids, ids, ids, jnp.zeros((1, 1, HINTS)))), ids[None])

    def _embed(self, ids: Array) -> Array:
        return jnp.take(self.embedding, ids, axis=0, mode="clip")


def bind(config: Model, params: Params) -> Network:
    """The network with its weights, whose methods can be called directly, under any JAX transform."""
    return Network(config).bind({"params": params})


def initial_params(config: Model, seed: int) -> Params:
    return drawn(Network(config).init, seed)["params"]


def with_sharpness(params: Params, sharpness: float | Array) -> Params:
    return {**params, "decoder": {**params["decoder"], "sharpness": jnp.asarray(sharpness, jnp.float32)}}


@functools.lru_cache(maxsize=8)
def _shapes(config: Model) -> Params:
    return jax.eval_shape(lambda: Network(config).init(jax.random.key(0))["params"])


def param_shapes(config: Model) -> Params:
    return jax.tree.map(lambda shape: shape, _shapes(config))  # A copy, which the caller may change.


def saved_shapes(config: Model) -> Params:
    """With the skimmer's, if there is one."""
    return param_shapes(config) | ({SKIMMER: skimmer_shapes(config.skimmer)} if config.skimmer else {})


def rounded(network: Network, memory: Memory) -> tuple[Network, Memory]:
    """With the factors that every step multiplies by rounded once. It is for decoding, not for gradients."""
    params, source = network.variables["params"], memory.source
    decoder = jax.tree.map(lambda x: factor(x) if x.ndim == 2 and x.shape[1] > 1 else x, params["decoder"])
    states, members, reads = jax.tree.map(
        factor, (source.states_BxSxC, source.members_BxSxN, memory.selective_reads_BxSxE)
    )
    source = source._replace(states_BxSxC=states, members_BxSxN=members)
    keys = factor(memory.keys_BxSxA) if network.config.attention == "dot" else memory.keys_BxSxA
    memory = memory._replace(source=source, keys_BxSxA=keys, selective_reads_BxSxE=reads)
    return bind(network.config, {**params, "decoder": decoder}), memory
