"""What can be checked of GPU and TPU without having one."""

import functools

import jax
import numpy as np
import pytest
from jax import lax
from support import EVERYTHING, search_inputs, tiny

import ntsumm
from ntsumm import parallel
from ntsumm.config import with_search
from ntsumm.data.corpus import Corpus
from ntsumm.inference import programs
from ntsumm.model.kernels.backend import matmul_precision
from ntsumm.model.network import initial_params, param_shapes
from ntsumm.training import plan, presets
from ntsumm.training.feed import Feed
from ntsumm.training.fit import fit_to_data
from ntsumm.training.step import fresh_state, make_step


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
    config, last_phase = with_search(feed.config, "guided"), plan.phases(feed.config)[-1]
    params = param_shapes(config.model)
    state = jax.eval_shape(lambda p: jax.tree.map(lambda x: x[None], fresh_state(config.train, p)), params)
    batch, step_inputs = feed(last_phase.start)
    step = make_step(feed.objective(last_phase.is_rl))
    search = parallel.spread(functools.partial(programs.search, config.model, config.decode))
    for program, arguments in (
        (step, (state, batch, step_inputs)),
        (search, search_inputs(config.model, state.params, batch.articles)),
    ):
        with matmul_precision("bfloat16"):
            text = jax.jit(program).trace(*arguments).lower(lowering_platforms=("cuda", "tpu")).as_text()
        assert "bf16" in text and "stablehlo.while" in text and "callback" not in text


@pytest.fixture
def real_rounding(monkeypatch):
    """XLA on a CPU keeps float32 factors whatever is asked, so round them here as an accelerator would."""
    bind = lax.dot_general_p.bind

    def rounded(*factors, precision, **options):
        if precision == lax.DotAlgorithmPreset.BF16_BF16_F32:
            factors = [lax.reduce_precision(x, exponent_bits=8, mantissa_bits=7) for x in factors]
        return bind(*factors, precision=precision, **options)

    monkeypatch.setattr(lax.dot_general_p, "bind", rounded)
    jax.clear_caches()
    yield
    jax.clear_caches()


def test_bfloat16_products_stay_close_to_float32(feed_for, real_rounding):
    results = []
    for precision in ("float32", "bfloat16"):
        feed = feed_for(tiny("fast", EVERYTHING, {"model.precision": precision}))
        state = parallel.replicate(fresh_state(feed.config.train, initial_params(feed.config.model, 0)))
        state, sums = parallel.unreplicate(make_step(feed.objective(False))(state, *feed(0)))
        assert all(x.dtype == np.float32 for x in jax.tree.leaves(state.params))
        results.append([sums["loss"], sums["gradient_norm"]])
    assert not np.allclose(*results, rtol=1e-5)
    np.testing.assert_allclose(*results, rtol=0.01)
