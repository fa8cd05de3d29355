import contextlib
import gc
import os
import re
import tempfile
import threading
from pathlib import Path

# Set before JAX is imported. Tests compile many tiny programs and run each briefly.
os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["JAX_NUM_CPU_DEVICES"] = "1"
os.environ["XLA_FLAGS"] = "--xla_backend_optimization_level=0 --xla_cpu_parallel_codegen_split_count=1"
os.environ["JAX_TRACEBACK_IN_LOCATIONS_LIMIT"] = "0"
os.environ["NO_GCE_CHECK"] = "true"  # Or gcsfs would ask for a cloud host's metadata.
os.environ.pop("NTSUMM_COORDINATOR", None)
if "PYTEST_XDIST_WORKER" not in os.environ:  # Workers share the cache of the process that starts them.
    _cache = tempfile.TemporaryDirectory(prefix="ntsumm-tests-", ignore_cleanup_errors=True)
    os.environ["JAX_COMPILATION_CACHE_DIR"] = _cache.name
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"

import jax
import pytest
from support import EVERYTHING, copy_task, tiny, write_jsonl

import ntsumm
from ntsumm.cli import main
from ntsumm.inference import executables
from ntsumm.training import step


@pytest.fixture(autouse=True)
def few_executables():
    """Each holds a thousand memory mappings, of which Linux allows a process 65,530."""
    yield
    maps = Path("/proc/self/maps")
    if maps.exists() and maps.read_bytes().count(b"\n") > 40_000:
        executables._slot.cache_clear()
        step._slot.cache_clear()
        jax.clear_caches()
        gc.collect()


@pytest.fixture(scope="session")
def copy_data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("copy")
    for seed, (split, count) in enumerate({"train": 400, "validation": 16, "test": 16}.items()):
        write_jsonl(folder / f"{split}.jsonl", copy_task(count, seed))
    return folder


@pytest.fixture(scope="session")
def trained(tmp_path_factory, copy_data):
    """A run with every part switched on. Tests only read it."""
    run = tmp_path_factory.mktemp("runs") / "trained"
    ntsumm.train(tiny("fast", EVERYTHING, {"train.steps": 200, "rl.steps": 4}), copy_data, run)
    return run


@pytest.fixture
def terminal(monkeypatch):
    """Opens a terminal of 80 columns as standard error. Afterwards, `shown()` is what was drawn on it."""
    pty = pytest.importorskip("pty")

    @contextlib.contextmanager
    def opened(kind="xterm"):
        (screen, device), drawn = pty.openpty(), bytearray()

        def read():
            with contextlib.suppress(OSError):  # Linux's way of saying that the other end has closed.
                while chunk := os.read(screen, 4096):
                    drawn.extend(chunk)

        reader = threading.Thread(target=read, daemon=True)
        reader.start()
        monkeypatch.setenv("TERM", kind)
        monkeypatch.setenv("COLUMNS", "80")
        with open(device, "w", encoding="utf-8") as file, contextlib.redirect_stderr(file):
            yield lambda: re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", drawn.decode())
        reader.join()
        os.close(screen)

    return opened


@pytest.fixture
def command(capsys):
    """Runs `ntsumm …`, and gives its status, output and messages."""

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run
