"""Matrix products, in the forms that are fast on each kind of device.

XLA on a CPU does not round factors to bfloat16 when asked, so that is done here, in the gradient too.
Shapes: B articles, N rows, F features in, G features out.
"""

import functools

import jax
import jax.numpy as jnp
from jax import Array, lax

from ntsumm.model.kernels.backend import accelerated, rounds_by_hand


def factor(x: Array) -> Array:
    """As a product would round it. A loop's constant is better rounded once, before the loop."""
    if x.dtype == jnp.bfloat16 or not rounds_by_hand():
        return x
    # XLA multiplies in float32 after all if it may choose the factor's layout. A flat one has only one.
    # Whatever is fused with the flattening may lose its vectorization, hence the inner barrier.
    rounded = lax.optimization_barrier(x.astype(jnp.bfloat16))
    return lax.optimization_barrier(rounded.ravel()).reshape(x.shape)


def matmul(x: Array, weights_FxG: Array) -> Array:
    """…xF to …xG."""
    if weights_FxG.shape[1] == 1:
        return (x * weights_FxG[:, 0]).sum(-1, keepdims=True)
    return product("nf,fg->ng", x.reshape(-1, x.shape[-1]), weights_FxG).reshape(*x.shape[:-1], -1)


def batch_matmul(x: Array, y_BxFxG: Array, transposed: bool = False) -> Array:
    """Bx…xF to Bx…xG, with a matrix for each article, which may be given `transposed`."""
    subscripts = "bnf,bgf->bng" if transposed else "bnf,bfg->bng"
    return product(subscripts, x.reshape(len(x), -1, x.shape[-1]), y_BxFxG).reshape(*x.shape[:-1], -1)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def product(subscripts: str, x: Array, y: Array) -> Array:
    """`einsum` of two arrays, summed in float32. Each subscript stands in at least two of the three."""
    first, second, result = subscripts.replace("->", ",").split(",")
    sizes = dict(zip(first + second, x.shape + y.shape, strict=True))
    (summed,), (row,) = set(first) - set(result), set(first) - set(second)
    if sizes[summed] == 1 or (sizes[row] == 1 and accelerated()):
        # As a plain sum it can be fused. As a product it would leave the matrix units idle.
        x, y = (_spread(array, names, result + summed) for array, names in ((x, first), (y, second)))
        return (x * y).sum(-1)
    if sizes[row] == 1:
        # A CPU takes ten times as long over one row as over two.
        doubled = lax.optimization_barrier(jnp.concatenate([x, x], first.index(row)))
        return lax.slice_in_dim(product(subscripts, doubled, y), 0, 1, axis=result.index(row))
    return jnp.einsum(subscripts, factor(x), factor(y), preferred_element_type=jnp.float32)


def _spread(x: Array, names: str, wanted: str) -> Array:
    """With the `wanted` axes in their order, each of length 1 where `x` lacks it."""
    ordered = x.transpose([names.index(name) for name in wanted if name in names]).astype(jnp.float32)
    return jnp.expand_dims(ordered, [i for i, name in enumerate(wanted) if name not in names])


def _gradient(subscripts: str, factors: tuple[Array, Array], d_result: Array) -> tuple[Array, Array]:
    """Autodiff would leave these two products in float32."""
    first, second, result = subscripts.replace("->", ",").split(",")
    x, y = factors
    d_x, d_y = (
        product(f"{result},{second}->{first}", d_result, y),
        product(f"{first},{result}->{second}", x, d_result),
    )
    return d_x.astype(x.dtype), d_y.astype(y.dtype)


product.defvjp(lambda subscripts, x, y: (product(subscripts, x, y), (x, y)), _gradient)
