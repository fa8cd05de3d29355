"""Settings of the whole process, which the command may change and a library call may not."""

import os
from pathlib import Path


def cache_compilations() -> None:
    """Never in a run folder, since a compiled program is code. JAX reads these variables on import."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "ntsumm")
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.1")
