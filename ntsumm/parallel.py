"""The only file that knows pmap, devices and processes."""

import contextlib
import os
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

AXIS = "devices"


def split_cpu(devices: int) -> None:
    """Ask for several CPU devices: one for each core runs a small model's scans faster than one for all.

    A count that the user chose stands, and so does that of a JAX which has already started.
    """
    chosen = jax.config.values["jax_num_cpu_devices"] > 0 or "device_count" in os.environ.get("XLA_FLAGS", "")
    if not chosen:
        with contextlib.suppress(RuntimeError):
            jax.config.update("jax_num_cpu_devices", min(devices, os.cpu_count() or 1))


def device_count() -> int:
    return jax.device_count()


def describe_devices() -> str:
    return f"{jax.device_count()} × {jax.devices()[0].device_kind}"


def replicate(tree: Any) -> Any:
    # The mesh has pmap's axis name: under any other, the step would be compiled twice.
    sharding = NamedSharding(Mesh(np.array(jax.local_devices()), (AXIS,)), PartitionSpec(AXIS))
    return jax.tree.map(lambda x: jax.device_put(on_each_device(x), sharding), tree)


def on_each_device(x: Any) -> np.ndarray:
    return np.broadcast_to(x, (jax.local_device_count(), *np.shape(x)))


def unreplicate(tree: Any) -> Any:
    """A copy on the host, which outlives donation of the device's buffers."""
    return jax.tree.map(lambda x: np.array(x.addressable_shards[0].data)[0, ...], tree)


def local_rows(batch_size: int, multiple: int = 1) -> np.ndarray:
    """Local devices x rows: this process's places in a batch. Places from `batch_size` on are filler."""
    per_device = multiple * -(-batch_size // (jax.device_count() * multiple))
    places = np.arange(jax.device_count() * per_device)
    return places.reshape(jax.process_count(), jax.local_device_count(), per_device)[jax.process_index()]


def total(tree: Any) -> Any:
    """The sum over all devices, within `spread`."""
    return lax.psum(tree, AXIS)


def spread(function: Callable, donate_first: bool = False) -> Callable:
    """Run on every device. Each argument has a first axis of local devices."""
    return jax.pmap(function, AXIS, donate_argnums=(0,) if donate_first else ())


def over_rows(function: Callable) -> Callable:
    """Split `function(replicated, rows)` over all devices. Every process gives and gets all rows."""
    gathering = spread(lambda replicated, rows: lax.all_gather(function(replicated, rows), AXIS, tiled=True))

    def call(replicated: Any, rows: Any) -> Any:
        return unreplicate(gathering(replicated, jax.tree.map(lambda x: x[local_rows(len(x))], rows)))

    return call
