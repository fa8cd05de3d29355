"""The time, memory and arithmetic of one training step."""

import os
import time
from typing import Any

import jax
import numpy as np

from benchmarks.measuring import filled_vocabulary, peak_gib, seconds
from ntsumm import parallel
from ntsumm.cli import process
from ntsumm.config import Model, freeze
from ntsumm.data.corpus import Corpus
from ntsumm.model.network import initial_params
from ntsumm.runs.folder import Run
from ntsumm.runs.state import shaped_like
from ntsumm.training.feed import Feed
from ntsumm.training.fit import fit_to_data
from ntsumm.training.inheritance import with_parts_of
from ntsumm.training.optimizer import fresh_state
from ntsumm.training.presets import load_config
from ntsumm.training.skimmer_fit import fit_skimmer
from ntsumm.training.step import Step, gradient_program


def matmul_gflops() -> float:
    size = 3072
    matrix, product = jax.numpy.ones((size, size)), jax.jit(lambda x: x @ x)
    product(matrix).block_until_ready()
    return 2 * size**3 / seconds(lambda: product(matrix).block_until_ready(), 5) / 1e9


def counted_flops(model: Model, source_B: np.ndarray, target_B: np.ndarray) -> float:
    """Of the products that real tokens need, forward and backward: no padding, no recomputation."""
    E, H, D, A = model.embedding_size, model.encoder_size, model.decoder_size, model.attention_size
    C = 2 * H
    reads = C + D + D * model.self_attention + E * model.output_reads_word
    width = reads if model.output == "none" else model.output_size
    per_source = 2 * 4 * H * (E + H) + C * A + C * 2 * model.document_size * bool(model.topics)
    per_target = 4 * D * (E + D + C * model.feed_context) + D * A + width * model.output_vocab_size
    per_target += reads * width * (model.output != "none") + 2 * D * D * model.self_attention
    pairs = source_B * target_B * (A + C) + target_B**2 * D * model.self_attention
    return 6.0 * (source_B * per_source + target_B * per_target + pairs).sum()


def step_cost(
    corpus_folder: str,
    preset: str,
    settings: dict[str, Any],
    steps: int = 4,
    run: str | None = None,
    profile: str | None = None,
) -> dict[str, float]:
    """Of the config's first stage, at full lengths, with a `run`'s weights or fresh ones."""
    config = load_config(preset, {"train.curriculum": (), **settings})
    process.set_up(config.train.cpu_devices)
    jax.config.update("jax_num_cpu_devices", int(os.environ.get("JAX_NUM_CPU_DEVICES", 1)))
    corpus, trained = Corpus(corpus_folder), run and Run.open(run)
    vocabulary = trained.vocabulary if trained else filled_vocabulary(corpus, config)
    if trained:
        config = freeze(
            with_parts_of(trained.config, config, ()), {"model.skimmer": trained.config.model.skimmer}
        )
    config = fit_to_data(config, corpus, vocabulary)
    params = initial_params(config.model, 0)
    state = parallel.replicate(
        fresh_state(config.train, shaped_like(params, trained.model().weights) if trained else params)
    )
    del params
    skimmer = (
        fit_skimmer(freeze(config, {"train.skimmer_articles": 2}), corpus) if config.model.skimmer else None
    )
    feed = Feed(config, corpus, vocabulary, skimmer)
    step, inputs = Step(config, feed.objective), [feed(i) for i in range(steps)]
    one_of_each_shape = {str(jax.tree.map(np.shape, pair)): pair for pair in inputs}.values()
    for pair in [*one_of_each_shape] * 2:  # To compile, and then to let the heap settle.
        state, _ = jax.block_until_ready(step(state, *pair))
    start = time.perf_counter()
    for pair in inputs:
        state, _ = step(state, *pair)
    jax.block_until_ready(state)
    elapsed = time.perf_counter() - start
    peak = (jax.local_devices()[0].memory_stats() or {}).get("peak_bytes_in_use", 0) / 2**30 or peak_gib()
    if profile:
        with jax.profiler.trace(profile):
            state, _ = jax.block_until_ready(step(state, *inputs[0]))
    lengths = [
        [np.count_nonzero(ids, -1) for ids in (batch.articles.input_ids_BxS, batch.targets_BxT)]
        for batch, _ in inputs
    ]
    gradient = gradient_program(feed.objective(is_rl=config.train.steps == 0))
    scratch = gradient.lower(state.params, *inputs[0]).compile().memory_analysis().temp_size_in_bytes
    return {
        "step_seconds": elapsed / steps,
        "examples_per_s": sum(np.count_nonzero(source) for source, _ in lengths) / elapsed,
        "gflops": sum(counted_flops(config.model, *pair) for pair in lengths) / elapsed / 1e9,
        "peak_gib": peak,
        "scratch_gib": scratch * jax.local_device_count() / 2**30,
    }
