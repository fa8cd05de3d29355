"""The small layers that the rest of the model is made of."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from ntsumm.model.initial import constant, normal
from ntsumm.model.kernels.products import matmul

# The log of zero. It is finite, so that a row in which everything is masked gives no NaN.
MASKED = -1e9


class Linear(nn.Module):
    """W[x₁, x₂, …] + b, with a matrix for each named input.

    A model that gains an input therefore keeps the weights of the others, and inputs broadcast.
    """

    inputs: tuple[tuple[str, int], ...]
    size: int
    use_bias: bool = True

    def setup(self) -> None:
        init = normal(1 / math.sqrt(sum(size for _, size in self.inputs)))
        self.kernels = {name: self.param(name, init, (size, self.size)) for name, size in self.inputs}
        self.bias = self.param("bias", constant(0), (self.size,)) if self.use_bias else 0.0

    def __call__(self, **inputs: Array) -> Array:
        """…x`size`, from inputs of …x(their width). Those that it was not built to read are passed over."""
        return sum(
            (matmul(inputs[name], kernel) for name, kernel in self.kernels.items()), jnp.asarray(self.bias)
        )


def linear(size: int, use_bias: bool = True, /, **inputs: int) -> Linear:
    """A `Linear` over those of the named inputs whose width is not 0."""
    return Linear(tuple((name, width) for name, width in inputs.items() if width), size, use_bias)


def fold(keys_B: Array | None, purpose: int) -> Array | None:
    """Each example's own key for one purpose."""
    return None if keys_B is None else jax.vmap(lambda key: jax.random.fold_in(key, purpose))(keys_B)


def dropout(x: Array, rate: float | None, keys_B: Array | None) -> Array:
    """Bx…, with a key for each row, so that the mask does not depend on how a batch is split."""
    if keys_B is None or not rate:
        return x
    kept = jax.vmap(lambda key: jax.random.bernoulli(key, 1 - rate, x.shape[1:]))(keys_B)
    return jnp.where(kept, x / (1 - rate), 0)
