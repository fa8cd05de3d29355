"""The weights' first values. NumPy draws them: compiling JAX's draws takes longer than many steps."""

import contextvars
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

_generator: contextvars.ContextVar[np.random.Generator | None] = contextvars.ContextVar(
    "generator", default=None
)


def normal(deviation: float) -> Callable:
    def initializer(key: jax.Array, shape: tuple[int, ...]) -> Any:
        generator = _generator.get()
        noise = generator.standard_normal(shape, np.float32) if generator else jax.random.normal(key, shape)
        return deviation * noise

    return initializer


def constant(value: Any) -> Callable:
    return lambda _, shape: np.full(shape, value, np.float32)


def drawn(initialize: Callable[[jax.Array], Any], seed: int) -> Any:
    """What a module's `init` gives, if it uses only the initializers above. It is traced, and never run."""
    found, token = [], _generator.set(np.random.default_rng(seed))
    try:
        jax.eval_shape(lambda: found.append(initialize(jax.random.key(0))))
    finally:
        _generator.reset(token)
    return found[0]
