"""This checkout against an earlier commit of it, in turn, on the same JAX. `benchmarks.suite` runs these."""

import io
import os
import signal
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.measuring import CHECKOUT, apart, last_json_line, seconds

RELEASE = "e832a0f"
# Run in either checkout. The release tuned its process in `load`, which is now left to the command.
SUMMARIZE = """
import json, sys, time
import ntsumm.cli
if hasattr(ntsumm.cli, "__path__"):
    from ntsumm.cli import process
    process.set_up()
articles, model = json.load(open(sys.argv[1])), ntsumm.load()
model.summarize(articles[::5])
start = time.perf_counter()
model.summarize(articles)
print(json.dumps(len(articles) / (time.perf_counter() - start)))
"""


def unpack(commit: str, folder: Path) -> Path:
    archive = subprocess.run(["git", "archive", commit], cwd=CHECKOUT, capture_output=True, check=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return folder


def in_turn(measure: Callable[[Path], float], release: Path, rounds: int) -> dict[str, float]:
    """Medians, since a shared machine drifts."""
    pairs = [(measure(release), measure(CHECKOUT)) for _ in range(rounds)]
    theirs, ours = map(statistics.median, zip(*pairs, strict=True))
    return {"release": theirs, "ours": ours, "ratio": statistics.median(b / a for a, b in pairs)}


def examples_per_second(
    corpus: Path, preset: str, settings: dict[str, Any], steps: int, checkout: Path
) -> float:
    """RL starts from the shipped weights, since the length of its rollouts depends on them."""
    run = "shipped" if settings.get("train.steps") == 0 else None
    return apart("benchmarks.steps", "step_cost", corpus, preset, settings, steps, run, checkout=checkout)[
        "examples_per_s"
    ]


def articles_per_second(articles: Path, checkout: Path) -> float:
    return last_json_line([sys.executable, "-c", SUMMARIZE, articles], checkout)


def _train(corpus: Path, checkout: Path, cache: str, run: str, *settings: str) -> subprocess.Popen:
    command = [
        sys.executable,
        "-m",
        "ntsumm",
        "train",
        "fast",
        "--data",
        corpus,
        "--run",
        run,
        "--set",
        *settings,
    ]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return subprocess.Popen(command, cwd=checkout, env=with_cache(cache), **quiet)


def with_cache(folder: str) -> dict[str, str]:
    return os.environ | {"JAX_COMPILATION_CACHE_DIR": folder}


def seconds_to_tenth_step(corpus: Path, checkout: Path) -> float:
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryDirectory() as run:
        start, metrics = time.perf_counter(), Path(run, "metrics.jsonl")
        with _train(corpus, checkout, cache, run, "train.log_every=10") as process:
            while not (metrics.exists() and metrics.stat().st_size):
                if process.poll() is not None:
                    raise SystemExit(f"training failed in {checkout}")
                time.sleep(0.05)
            elapsed = time.perf_counter() - start
            process.send_signal(signal.SIGKILL)
        return elapsed


def seconds_of_compilation(corpus: Path, checkout: Path) -> float:
    """A run with every program and hardly any steps, with an empty cache, less the same with a full one."""
    settings = ("train.steps=12", "rl.steps=2", "validation.examples=64")

    def run_once(cache: str) -> None:
        with tempfile.TemporaryDirectory() as run:
            if _train(corpus, checkout, cache, run, *settings).wait():
                raise SystemExit(f"training failed in {checkout}")

    with tempfile.TemporaryDirectory() as cache:
        return seconds(lambda: run_once(cache)) - seconds(lambda: run_once(cache))
