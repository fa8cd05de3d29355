"""What the model does differently on a CPU and on an accelerator."""

import contextlib
import functools
import platform
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax

# Part of what JAX keys its traces by.
_rounding_by_hand = jax.make_user_context(False)


def accelerated() -> bool:
    """A few computations have one form that is fast on a CPU, and another for GPUs and TPUs."""
    return jax.default_backend() != "cpu"


@functools.cache
def hardware() -> str:
    """The kind of device, and the instructions that the CPU has, where the system lists them."""
    info = Path("/proc/cpuinfo")
    flags = re.search(r"^(flags|Features).*", info.read_text(), re.MULTILINE) if info.exists() else None
    return f"{jax.devices()[0].device_kind} {flags[0] if flags else platform.processor()}"


def _gains_from_bfloat16() -> bool:
    if accelerated():
        # NVIDIA's cards have bfloat16 units from compute capability 8 on.
        return not str(getattr(jax.devices()[0], "compute_capability", "8")).startswith(("5.", "6.", "7."))
    return "avx512_bf16" in hardware()


@contextlib.contextmanager
def matmul_precision(precision: str) -> Iterator[None]:
    """Trace within this. Only the factors of products are rounded: sums, weights and states stay float32."""
    rounds = precision == "bfloat16" or (precision == "auto" and _gains_from_bfloat16())
    # Asked for bfloat16, XLA on a CPU either ignores it or takes a path that is many times slower.
    with (
        jax.default_matmul_precision("BF16_BF16_F32" if rounds and accelerated() else "float32"),
        _rounding_by_hand(rounds and not accelerated()),
    ):
        yield


def rounds_by_hand() -> bool:
    """Whether a product that is traced now has to round its own factors."""
    return _rounding_by_hand.value


def at_precision(precision: str, function: Callable) -> Callable:
    """The function, with all its products at one of the values of `model.precision`."""

    @functools.wraps(function)
    def traced(*arguments: Any) -> Any:
        with matmul_precision(precision):
            return function(*arguments)

    return traced
