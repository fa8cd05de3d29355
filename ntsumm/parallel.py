"""The only file that knows pmap, and how many devices and processes there are."""

import contextlib
import functools
import itertools
import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from jax import lax
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ntsumm import progress
from ntsumm.errors import UserError

AXIS = "devices"
# How long a process outlives another that has died.
HEARTBEAT_SECONDS = 30
# More rows at a time outgrow a CPU's cache, and each then takes longer.
CPU_ROWS = 16


def join() -> None:
    """Meet the other processes, if NTSUMM_COORDINATOR says that there are any. Call before JAX computes."""
    if (coordinator := os.environ.get("NTSUMM_COORDINATOR")) and not jax.distributed.is_initialized():
        _join(coordinator)
    if not is_leader():
        progress.silence()


def _join(coordinator: str) -> None:
    """Meet the other processes at HOST:PORT, or, given "auto", wherever JAX finds them."""
    options: dict[str, Any] = {}
    if coordinator != "auto":
        count, index = (os.environ.get(f"NTSUMM_{name}", "") for name in ("PROCESSES", "PROCESS_ID"))
        if not (count.isdigit() and index.isdigit() and int(index) < int(count)):
            raise UserError(
                "NTSUMM_COORDINATOR needs NTSUMM_PROCESSES, and NTSUMM_PROCESS_ID from 0 to one less"
            )
        options = {
            "coordinator_address": coordinator,
            "coordinator_bind_address": coordinator,  # JAX would listen on every interface.
            "num_processes": int(count),
            "process_id": int(index),
            "cluster_detection_method": "deactivate",
        }
    elif _is_only_task_on_host() and not os.environ.get("JAX_LOCAL_DEVICE_IDS"):
        # Left to itself, JAX gives each task of Slurm or Open MPI one GPU. An empty list hides none.
        options = {"local_device_ids": []}
    # JAX would catch SIGTERM for itself. The training loop passes it on to all processes instead.
    jax.config.update("jax_enable_preemption_service", False)
    jax.distributed.initialize(
        **options, heartbeat_timeout_seconds=HEARTBEAT_SECONDS, shutdown_timeout_seconds=60
    )


def _is_only_task_on_host() -> bool:
    if neighbours := os.environ.get("OMPI_COMM_WORLD_LOCAL_SIZE"):
        return neighbours == "1"
    return os.environ.get("SLURM_NTASKS", "") == os.environ.get("SLURM_STEP_NUM_NODES")


def is_leader() -> bool:
    """The one process that writes."""
    return jax.process_index() == 0


_barriers = itertools.count()  # Each needs a name of its own.


def wait_for_all() -> None:
    """Wait for as long as the others live, which neither a collective nor the wait at exit would.

    The barrier is that of JAX's coordinator, which only Orbax offers in public.
    """
    if jax.process_count() > 1:
        from orbax.checkpoint import multihost

        everyone, week = set(range(jax.process_count())), 7 * 24 * 3600
        multihost.sync_global_processes(f"ntsumm-{next(_barriers)}", timeout=week, processes=everyone)


@contextlib.contextmanager
def leader_first() -> Iterator[None]:
    """The others enter the block once the leader has left it. All go on together, or all fail."""

    def all_succeeded(succeeded: bool) -> bool:
        if jax.process_count() == 1:
            return succeeded
        wait_for_all()
        return bool(multihost_utils.process_allgather(np.int32(succeeded)).all())

    if not is_leader() and not all_succeeded(True):
        raise UserError("the first process failed; its message has the cause")
    try:
        yield
    except BaseException:
        all_succeeded(False)
        raise
    if is_leader():
        all_succeeded(True)  # Now it is the others' turn.
    if not all_succeeded(True):
        raise UserError("another process failed; its message has the cause")


def from_leader(tree: Any) -> Any:
    """Host arrays that every process has worked out for itself, made the same to the bit."""
    return jax.device_get(multihost_utils.broadcast_one_to_all(tree)) if jax.process_count() > 1 else tree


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


def micro_batches(batch_size: int, least: int) -> int:
    """How many parts a device works through its share of a batch in."""
    on_cpu = jax.default_backend() == "cpu"
    return max(least, -(-batch_size // (jax.device_count() * CPU_ROWS)) * on_cpu)


def local_rows(batch_size: int, multiple: int = 1) -> np.ndarray:
    """Local devices x rows: this process's places in a batch. Places from `batch_size` on are filler."""
    per_device = multiple * -(-batch_size // (jax.device_count() * multiple))
    places = np.arange(jax.device_count() * per_device)
    return places.reshape(jax.process_count(), jax.local_device_count(), per_device)[jax.process_index()]


def total(tree: Any) -> Any:
    """The sum over all devices, within `spread`."""
    return lax.psum(tree, AXIS) if jax.device_count() > 1 else tree  # A sum of one would still copy.


def largest(value: Any) -> Any:
    """The maximum over all devices, within `spread`."""
    return lax.pmax(value, AXIS)


def spread(function: Callable, donate_first: bool = False) -> Callable:
    """Run on every device. Each argument has a first axis of local devices."""
    return jax.pmap(function, AXIS, donate_argnums=(0,) if donate_first else ())


def over_rows(function: Callable) -> Callable:
    """Split `function(replicated, rows)` over all devices. It takes `own_rows`, and gives all rows."""
    return spread(lambda replicated, rows: lax.all_gather(function(replicated, rows), AXIS, tiled=True))


def own_rows(tree: Any) -> Any:
    """Of a batch that every process has whole, the rows of this process's devices."""
    return jax.tree.map(lambda x: x[local_rows(len(x))], tree)


def compile_soon(program: Any, *arguments: Any) -> Future:
    """What `spread` gave, compiled for arguments like these on a thread of its own."""
    if jax.process_count() > 1:  # Processes tune a GPU's programs together, so each must wait for its turn.
        (ready := Future[Any]()).set_result(program)
        return ready
    compiler = ThreadPoolExecutor(1)
    compiling = compiler.submit(program.lower(*arguments).compile)
    compiler.shutdown(wait=False)
    return compiling


def slots(count: int) -> Callable[..., list[Any]]:
    """Gives a list for each key, to keep a compiled program in. Only the latest keys are remembered, since a
    program takes a thousand memory mappings, of which Linux allows a process 65,530.
    """
    return functools.lru_cache(count)(lambda *_: [])
