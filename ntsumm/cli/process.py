"""Settings of the whole process, which the command may change and a library call may not."""

import ctypes
import glob
import importlib.util
import os
import platform
import re
import warnings
from pathlib import Path
from typing import Any

# Products go to cuBLAS, and each step of a scan is launched as one CUDA graph. Capturing whole loops too
# needs a recent CUDA and has crashed XLA, so that is left to the user.
GPU_FLAGS = {"xla_gpu_enable_triton_gemm": "false", "xla_gpu_graph_min_graph_size": "1"}
# XLA would use only half of an AVX-512 register. A CPU without any ignores this.
CPU_FLAGS = {"xla_cpu_prefer_vector_width": "512"}
BRIEF_FLAGS = {"xla_backend_optimization_level": "0"}
CACHE_BYTES = 2**30
_DAMAGED_ENTRY = re.compile(r"Error reading persistent compilation cache entry for '(.*?)'")


def set_up(cpu_devices: int = 2, brief: bool = False) -> None:
    """Call before JAX is imported, since it reads these variables then. The user's own values stand.

    One CPU device for each core runs a small model's scans faster than one device for all cores. A `brief`
    command runs each program once on one document, so compiling it well would take longer than it saves.
    """
    flags = os.environ.get("XLA_FLAGS", "")
    if "device_count" not in flags:
        os.environ.setdefault("JAX_NUM_CPU_DEVICES", str(1 if brief else min(cpu_devices, _cores())))
    if cpu_devices > 1 and not brief:
        _keep_freed_memory()
    ours = (
        GPU_FLAGS
        if _has_cuda()
        else {}
        if importlib.util.find_spec("libtpu")
        else BRIEF_FLAGS
        if brief
        else CPU_FLAGS
    )
    unset = [f"--{name}={value}" for name, value in ours.items() if name not in flags]
    if unset:
        os.environ["XLA_FLAGS"] = " ".join([*unset, flags]).strip()
    # Only the first process would write to a cache. With it, that one skips what the others wait for.
    if not os.environ.get("NTSUMM_COORDINATOR"):
        _cache_compilations()


def _cores() -> int:
    import loky  # It knows a container's limits, and takes a while to import.

    return loky.cpu_count()


def _has_cuda() -> bool:
    return os.environ.get("JAX_PLATFORMS") != "cpu" and any(
        importlib.util.find_spec(f"jax_cuda{version}_plugin") for version in (12, 13)
    )


def _cache_compilations() -> None:
    """Never in a run folder, since a compiled program is code."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "ntsumm")
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache))
    os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(CACHE_BYTES))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.1")
    show = warnings.showwarning

    def repair(message: Warning | str, *rest: Any, **options: Any) -> None:
        """JAX warns of an entry that was cut short, and compiles again, but replaces no file."""
        if damaged := _DAMAGED_ENTRY.match(str(message)):
            for entry in Path(os.environ["JAX_COMPILATION_CACHE_DIR"]).glob(
                f"{glob.escape(damaged[1])}-*-cache"
            ):
                entry.unlink(missing_ok=True)
        else:
            show(message, *rest, **options)

    warnings.showwarning = repair


def _keep_freed_memory() -> None:
    """Have glibc reuse large blocks. It would hand XLA's scratch memory back to the system after each step,
    and faulting the pages in again takes a quarter of a small model's time on a CPU. A large model gains
    little, and would pay with half as much memory again.
    """
    if platform.libc_ver()[0] == "glibc" and "MALLOC_ARENA_MAX" not in os.environ:
        trim_threshold, mmap_max, arena_max = -1, -4, -8  # From malloc.h.
        for option, value in ((arena_max, 1), (mmap_max, 0), (trim_threshold, 2**31 - 1)):
            ctypes.CDLL(None).mallopt(option, value)
