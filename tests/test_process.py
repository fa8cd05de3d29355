"""What the command sets for its whole process, and a library call leaves alone."""

import os
import subprocess
import sys

PLAIN = {name: value for name, value in os.environ.items() if not name.startswith(("JAX_", "XLA_"))}
COMPILE = """
from ntsumm.cli import process
process.set_up()
import jax
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
jax.jit(jax.numpy.tanh)(1.0)
print(jax.config.values["jax_compilation_cache_max_size"])
"""


def python(code, home, **variables):
    environment = PLAIN | {"JAX_PLATFORMS": "cpu", "XDG_CACHE_HOME": str(home)} | variables
    return subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=True
    )


def test_the_cache_is_bounded_and_an_entry_that_was_cut_short_is_replaced(tmp_path):
    assert int(python(COMPILE, tmp_path).stdout) == 2**30
    (entry,) = tmp_path.rglob("*tanh*-cache")
    entry.write_bytes(entry.read_bytes()[:100])
    assert python(COMPILE, tmp_path).stderr == ""
    assert entry.stat().st_size > 100


def test_several_processes_get_no_cache(tmp_path):
    python(COMPILE, tmp_path, NTSUMM_COORDINATOR="127.0.0.1:1")
    assert not list(tmp_path.iterdir())


def test_loading_a_model_changes_nothing_in_the_process(tmp_path):
    code = """
import ctypes, os, sys, jax, ntsumm
before = dict(os.environ), dict(jax.config.values)
opened, ctypes.CDLL.__init__ = [], lambda self, name, *rest, init=ctypes.CDLL.__init__, **options: (
    opened.append(name), init(self, name, *rest, **options))[1]
ntsumm.load()
assert before[0] == os.environ and before[1].items() <= jax.config.values.items()
assert jax.device_count() == 1 and None not in opened
assert "flax" not in sys.modules  # A stored executable needs none of it.
"""
    python(code, tmp_path)
