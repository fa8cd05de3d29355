"""What can be checked of GPU and TPU without having one."""

import functools
import re

import jax
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from support import EVERYTHING, random_pairs, random_params, search_inputs, tiny

import ntsumm
from ntsumm import parallel
from ntsumm.config import SEARCHES, freeze
from ntsumm.data.corpus import Corpus
from ntsumm.ids import PAD
from ntsumm.inference import programs
from ntsumm.model.kernels.backend import at_precision, matmul_precision
from ntsumm.model.network import bind, initial_params, param_shapes
from ntsumm.training import plan, presets
from ntsumm.training.feed import Feed
from ntsumm.training.fit import fit_to_data
from ntsumm.training.optimizer import fresh_state
from ntsumm.training.step import Step, gradient_program, update_program


@pytest.fixture(scope="module")
def feed_for(tmp_path_factory, copy_data):
    folder = tmp_path_factory.mktemp("corpus")
    ntsumm.prepare(copy_data, folder)

    def feed(config):
        vocabulary = Corpus(folder).vocabulary(config)
        return Feed(fit_to_data(config, Corpus(folder), vocabulary), Corpus(folder), vocabulary)

    return feed


@pytest.mark.parametrize("preset", presets.names())
def test_training_and_beam_search_lower_for_cuda_and_tpu(preset, feed_for, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")  # For the forms that an accelerator is given.
    feed = feed_for(tiny(preset, {"model.precision": "bfloat16", "model.unroll": 2}))
    config, last_phase = (
        freeze(feed.config, {"decode": SEARCHES["guided"]} if feed.config.model.selector else {}),
        plan.phases(feed.config)[-1],
    )
    params = param_shapes(config.model)
    state = jax.eval_shape(lambda p: jax.tree.map(lambda x: x[None], fresh_state(config.train, p)), params)
    batch, step_inputs = feed(last_phase.start)
    step, rate = gradient_program(feed.objective(last_phase.is_rl)), step_inputs.weights.learning_rate
    update = jax.jit(update_program(config)).trace(state, state.params, rate, rate)
    assert "callback" not in update.lower(lowering_platforms=("cuda", "tpu")).as_text()
    search = parallel.spread(functools.partial(programs.search, config.model, config.decode))
    for program, arguments in (
        (step, (state.params, batch, step_inputs)),
        (search, search_inputs(config.model, state.params, batch.articles)),
    ):
        with matmul_precision("bfloat16"):
            text = jax.jit(program).trace(*arguments).lower(lowering_platforms=("cuda", "tpu")).as_text()
        assert "bf16" in text and "stablehlo.while" in text and "callback" not in text


def test_bfloat16_products_stay_close_to_float32(feed_for):
    results = []
    for precision in ("float32", "bfloat16"):
        feed = feed_for(tiny("best", EVERYTHING, {"model.precision": precision}))
        state = parallel.replicate(fresh_state(feed.config.train, initial_params(feed.config.model, 0)))
        state, sums = parallel.unreplicate(Step(feed.config, feed.objective)(state, *feed(0)))
        assert all(x.dtype == np.float32 for x in jax.tree.leaves(state.params))
        results.append([sums["loss"], sums["gradient_norm"]])
    assert not np.allclose(*results, rtol=1e-5)
    np.testing.assert_allclose(*results, rtol=0.01)


@pytest.mark.parametrize("preset", ["fast", "pointer_coverage"])
def test_on_a_cpu_every_large_product_and_its_gradient_has_bfloat16_factors(preset):
    model = tiny(preset).model
    params, (articles, targets) = random_params(model), random_pairs(model)

    def total(params):
        network = bind(model, params)
        output = network.teacher_force(network.encode(articles), targets[:, None])
        return output.score(targets[:, None], targets[:, None] != PAD)[0]

    exact, rounded = (jax.jit(at_precision(name, jax.grad(total))) for name in ("float32", "bfloat16"))
    products = re.findall(r"stablehlo.dot_general.* : \((.*)\) -> (.*)", rounded.lower(params).as_text())
    # Additive attention's tanh, of 9 tokens by 18, is read once. Rounding it would only cost time.
    products = [(both, result) for both, result in products if "x9x18xf32" not in both or "x2x" not in result]
    assert len(products) > 20 and all(
        both.count("bf16") == 2 and "f32" in result for both, result in products
    )
    expected, found = (ravel_pytree(gradient(params))[0] for gradient in (exact, rounded))
    assert 0 < np.linalg.norm(found - expected) < 0.03 * np.linalg.norm(expected)
