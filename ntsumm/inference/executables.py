"""Each program, compiled for the shapes that it is called with.

Where JAX has a compilation cache, whole executables are kept in it too. JAX's own entries are found by
their traced code, and importing Flax and tracing take longer than all the rest of a short command.
"""

import contextlib
import dataclasses
import functools
import hashlib
import math
import os
import pickle
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import jax
from jax.experimental import serialize_executable

from ntsumm import parallel
from ntsumm.config import Decode, Model
from ntsumm.ids import Skimmable
from ntsumm.inference.requests import Replicated, Request
from ntsumm.model.kernels.backend import accelerated, at_precision, hardware
from ntsumm.storage import staged

_PACKAGE = Path(__file__).parent.parent
_TRACED_CODE = ("model/**/*.py", "decoding/*.py", "inference/*.py", "parallel.py", "ids.py", "config.py")


_slot = parallel.slots(24)


class Program(NamedTuple):
    name: str  # Of a function in `programs`.
    model: Model | None = None
    decode: Decode | None = None


def start(program: Program, weights: Replicated, request: Request) -> Any:
    """The results are on the devices, which may still be working on them."""
    return _run(_as_traced(program), weights, parallel.own_rows(request))


def _as_traced(program: Program) -> Program:
    """Without the settings that its code does not depend on, so that changing those compiles nothing."""
    untraced: dict[str, Any] = {"min_length": 0, "usual_length": 1, "extract": False, "batch_size": 1}
    return program._replace(
        model=program.model and dataclasses.replace(program.model, dropout=0.0),
        decode=program.decode and dataclasses.replace(program.decode, **untraced),
    )


def start_skimming(params: Any, words: Skimmable) -> Any:
    """Likewise, but on one device of this process, which the others need not keep step with."""
    return _run(Program("skim"), params, words)


def _run(program: Program, *arguments: Any) -> Any:
    leaves, structure = jax.tree.flatten(arguments)
    shapes = tuple(jax.ShapeDtypeStruct(x.shape, jax.dtypes.canonicalize_dtype(x.dtype)) for x in leaves)
    if (slot := _slot(program, structure, shapes)) == []:
        slot.append(_executable(program, arguments, f"{structure} {shapes}"))
    return slot[0](*arguments)


def _executable(program: Program, arguments: tuple, form: str) -> Any:
    path = _path(program, form)
    if path and path.is_file():
        with contextlib.suppress(Exception):  # Whatever is wrong with it, compiling again mends it.
            devices = jax.local_devices()[: None if program.model else 1]
            code, takes, gives = pickle.loads(path.read_bytes())
            return serialize_executable.deserialize_and_load(code, takes, gives, execution_devices=devices)

    from ntsumm.inference import programs

    settings = filter(None, (program.model, program.decode))
    function = at_precision(
        _precision(program), functools.partial(getattr(programs, program.name), *settings)
    )
    compiled_on_call: Any = parallel.over_rows(function) if program.model else jax.jit(function)
    if not path:
        return compiled_on_call
    with _kept_from_jaxs_cache():
        executable = compiled_on_call.lower(*arguments).compile()
    # A cache may be read-only or full, and not every device's programs can be stored.
    with contextlib.suppress(OSError, ValueError, jax.errors.JaxRuntimeError), staged(path) as draft:
        draft.write_bytes(pickle.dumps(serialize_executable.serialize(executable)))
    return executable


@contextlib.contextmanager
def _kept_from_jaxs_cache() -> Iterator[None]:
    """An executable that JAX has read from its own cache loses its kernels when it is stored again."""
    name = "jax_persistent_cache_min_compile_time_secs"
    usual = jax.config.values[name]
    jax.config.update(name, math.inf)
    try:
        yield
    finally:
        jax.config.update(name, usual)


def _precision(program: Program) -> str:
    """On a CPU only search is worth rounding for. Scores and traces are read to many digits."""
    precision = program.model.precision if program.model else "float32"
    return "float32" if precision == "auto" and program.name != "search" and not accelerated() else precision


def _path(program: Program, form: str) -> Path | None:
    """Named as JAX's own entries are, so that its limit on the cache's size covers them."""
    folder = jax.config.values["jax_compilation_cache_dir"]
    if (
        not (folder and jax.config.values["jax_enable_compilation_cache"])
        or "://" in folder
        or jax.process_count() > 1
    ):
        return None
    key = hashlib.sha256(f"{program} {form} {_environment()}".encode()).hexdigest()
    return Path(folder, f"ntsumm_{program.name}-{key}-cache")


@functools.cache
def _environment() -> str:
    """All else that an executable depends on."""
    code = [
        hashlib.sha256(path.read_bytes()).hexdigest()
        for files in _TRACED_CODE
        for path in sorted(_PACKAGE.glob(files))
    ]
    versions = [
        jax.__version__,
        jax.lib.__version__,
        metadata.version("flax"),
        jax.devices()[0].client.platform_version,
    ]
    settings = {name: value for name, value in os.environ.items() if name.startswith(("XLA_", "JAX_"))}
    return str(
        (
            code,
            versions,
            sorted(settings.items()),
            jax.config.values["jax_enable_x64"],
            jax.device_count(),
            hardware(),
        )
    )
