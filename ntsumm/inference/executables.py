"""Each program, compiled for the shapes that it is called with.

Where JAX has a compilation cache, whole executables are kept in it too. JAX's own entries are found by
their traced code, and importing Flax and tracing take longer than all the rest of a short command.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import uuid
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import jax
from jax.experimental import serialize_executable

from ntsumm import parallel
from ntsumm.config import Decode, Model
from ntsumm.inference.requests import Replicated, Request
from ntsumm.model.kernels.backend import accelerated, at_precision, hardware
from ntsumm.storage import staged

_PACKAGE = Path(__file__).parent.parent
_TRACED_CODE = ("model/**/*.py", "decoding/*.py", "inference/*.py", "parallel.py", "ids.py", "config.py")


_slot = parallel.slots(24)


class Program(NamedTuple):
    name: str  # Of a function in `programs`.
    model: Model
    decode: Decode | None = None


def start(program: Program, weights: Replicated, request: Request) -> Any:
    """The results are on the devices, which may still be working on them."""
    arguments = (weights, parallel.own_rows(request))
    leaves, structure = jax.tree.flatten(arguments)
    shapes = tuple(jax.ShapeDtypeStruct(x.shape, jax.dtypes.canonicalize_dtype(x.dtype)) for x in leaves)
    if (slot := _slot(program, structure, shapes)) == []:
        slot.append(_executable(program, arguments, f"{structure} {shapes}"))
    return slot[0](*arguments)


def _executable(program: Program, arguments: tuple, form: str) -> Any:
    path = _path(program, form)
    if path and path.is_file():
        with contextlib.suppress(Exception):  # Whatever is wrong with it, compiling again mends it.
            return serialize_executable.deserialize_and_load(*pickle.loads(path.read_bytes()))

    from ntsumm.inference import programs

    settings = (program.model, program.decode) if program.decode else (program.model,)
    function = functools.partial(getattr(programs, program.name), *settings)
    # An executable that JAX found in its own cache loses its kernels when it is stored again. Under a new
    # name, it finds none.
    name = f"{program.name}_{uuid.uuid4().hex}" if path else program.name
    spread = parallel.over_rows(at_precision(_precision(program), function), name)
    if jax.process_count() > 1:
        return spread
    executable = spread.lower(*arguments).compile()
    if path:
        # A cache may be read-only or full, and not every device's programs can be stored.
        with contextlib.suppress(OSError, ValueError, jax.errors.JaxRuntimeError), staged(path) as draft:
            draft.write_bytes(pickle.dumps(serialize_executable.serialize(executable)))
    return executable


def _precision(program: Program) -> str:
    """On a CPU only search is worth rounding for. Scores and traces are read to many digits."""
    precision = program.model.precision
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
