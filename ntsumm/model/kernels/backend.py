"""What the model does differently on a CPU and on an accelerator."""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import jax


def accelerated() -> bool:
    """A few computations have one form that is fast on a CPU, and another for GPUs and TPUs."""
    return jax.default_backend() != "cpu"


def matmul_precision(precision: str) -> AbstractContextManager[Any]:
    """Trace within this. Only the factors of products are rounded: sums, weights and states stay float32."""
    if precision == "auto":
        device = jax.devices()[0]
        # NVIDIA's cards have bfloat16 units from compute capability 8 on.
        capability = str(getattr(device, "compute_capability", "8"))
        gains = device.platform != "cpu" and not capability.startswith(("5.", "6.", "7."))
        precision = "bfloat16" if gains else "float32"
    return jax.default_matmul_precision("BF16_BF16_F32" if precision == "bfloat16" else "float32")


def at_precision(precision: str, function: Callable) -> Callable:
    """The function, with all its products at one of the values of `model.precision`."""

    @functools.wraps(function)
    def traced(*arguments: Any) -> Any:
        with matmul_precision(precision):
            return function(*arguments)

    return traced
