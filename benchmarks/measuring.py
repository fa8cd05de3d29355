"""What the benchmarks share: clocks, fresh processes, and models that need no training."""

import json
import os
import platform
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).parent.parent


def seconds(work: Callable[[], Any], repeats: int = 1) -> float:
    """The median over repeats."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return sorted(times)[repeats // 2]


def peak_gib() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2 ** (30 if sys.platform == "darwin" else 20)


def last_json_line(command: list[Any], checkout: Path = CHECKOUT) -> Any:
    done = subprocess.run(list(map(str, command)), cwd=checkout, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{' '.join(map(str, command))[:200]} failed:\n{done.stderr[-3000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def apart(module: str, function: str, *arguments: Any, checkout: Path = CHECKOUT) -> Any:
    """Call a function in a fresh process, which has its own devices and its own peak of memory."""
    call = f"import json, sys, {module} as m; print(json.dumps(m.{function}(*json.loads(sys.argv[1]))))"
    return last_json_line([sys.executable, "-c", call, json.dumps(arguments, default=str)], checkout)


def python_with(folder: Path, base: Callable[[], str], installs: Sequence[list[str]]) -> Path:
    """That of a peer's own environment, which is made on first use."""
    python, ready = folder / "bin" / "python", folder / "ready"
    if not ready.exists():
        print(f"installing a peer in {folder}", file=sys.stderr)
        subprocess.run([base(), "-m", "venv", folder], check=True)
        for packages in installs:
            subprocess.run(
                [python, "-m", "pip", "install", "--quiet", *packages], stdout=sys.stderr, check=True
            )
        ready.touch()
    return python


def cpu_info() -> str:
    path = Path("/proc/cpuinfo")
    return path.read_text() if path.exists() else ""


def hardware() -> str:
    lines = cpu_info().splitlines()
    name = next(
        (line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.machine()
    )
    return f"{name}, {os.cpu_count()} cores"


def filled_vocabulary(corpus: Any, config: Any) -> Any:
    """The corpus's words, with fillers up to the config's size, so that the model has its full size."""
    from ntsumm.text.vocabulary import Vocabulary

    words = corpus.vocabulary(config).spellings
    return Vocabulary((*words, *(f"filler_{i}" for i in range(config.model.vocab_size - len(words)))))


def write_untrained(corpus_folder: str, preset: str, settings: dict[str, Any], out: str) -> None:
    """An exported run with fresh weights."""
    from ntsumm.data.corpus import Corpus
    from ntsumm.model.network import initial_params
    from ntsumm.runs.folder import Run
    from ntsumm.runs.state import by_path
    from ntsumm.training.fit import fit_to_data
    from ntsumm.training.presets import load_config

    corpus, config = Corpus(corpus_folder), load_config(preset, settings)
    vocabulary = filled_vocabulary(corpus, config)
    config = fit_to_data(config, corpus, vocabulary)
    Run(Path(out), config, vocabulary, "", None, False).write_exported(
        by_path(initial_params(config.model, 0))
    )
