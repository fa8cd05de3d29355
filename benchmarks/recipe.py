"""What each part of our recipe gains: short runs without it, scored on validation, as lines of JSON.

    python -m benchmarks.recipe --data FOLDER [FOLDER ...] [--steps 200] [--only PART ...]

Runs have one core each, and as many go side by side as there are cores. `another seed` shows the noise.
"""

import argparse
import json
import os
import queue
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ntsumm
from ntsumm.data.corpus import is_prepared
from ntsumm.evaluation.rouge import HEADLINE
from ntsumm.training.metrics import read_records

WITHOUT = {
    "nothing": "",
    "another seed": "train.seed=1",
    "skimmer": "model.skimmer=0",
    "match_features": "model.match_features=0 model.sentence_features=0 model.selective_read=0",
    "sentence_features": "model.sentence_features=0",
    "selective_read": "model.selective_read=0",
    "rereading": "model.rereading_size=0 model.sentence_features=0",
    "selector": "model.selector=0 decode.selector_bonus=0",
    "repetition": "model.repetition=0",
    "temporal": "model.temporal=0",
    "positions": "model.positions=0",
    "muon": "train.optimizer=adamw",
    "word_vectors": "train.word_vectors=0",
    "match_validation": "train.match_validation=0",
    "further parts": "model.temporal=0 model.positions=0 model.repetition=0 model.rereading_size=0 "
    "model.sentence_features=0",
    "float32": "model.precision=bfloat16",
}
# One search serves all runs, so that each compiles and decodes once.
COMMON = (
    "model.temporal=1 model.positions=400 model.repetition=1 model.rereading_size=64 "
    "model.sentence_features=1 model.precision=float32 "
    "train.batch_size=16 train.learning_rate=0.01 train.skimmer_articles=1000 train.cpu_devices=1 "
    "rl.steps=0 data.shapes=1 "
    "validation.every=1000000 validation.examples=320 decode.extract=0 decode.selector_bonus=6 "
    "decode.splice_penalty=0 decode.length_penalty=1 decode.block_ngrams=4"
)


def measure(corpus: Path, settings: str, core: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as run:
        command = [sys.executable, "-m", "ntsumm", "train", "fast", "--data", corpus, "--run", run]
        done = subprocess.run(
            ["taskset", "-c", str(core), *command, "--set", *settings.split()], capture_output=True, text=True
        )
        if done.returncode:
            raise SystemExit(done.stderr[-2000:])
        *training, validation = read_records(Path(run))
    return {
        "rouge": round(statistics.mean(validation[metric] for metric in HEADLINE), 2),
        "loss": round(validation["loss"], 3),
        "examples_per_s": round(statistics.median(record["examples_per_second"] for record in training)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, nargs="+", required=True)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--only", nargs="+", choices=WITHOUT, default=list(WITHOUT))
    options, cores = parser.parse_args(), queue.SimpleQueue()
    for core in os.sched_getaffinity(0):
        cores.put(core)

    def report(data: Path, corpus: Path, part: str) -> None:
        core = cores.get()
        try:
            found = measure(corpus, f"{COMMON} train.steps={options.steps} {WITHOUT[part]}", core)
        finally:
            cores.put(core)
        print(json.dumps({"data": data.name, "without": part} | found), flush=True)

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(cores.qsize()) as pool:
        corpora = {data: data if is_prepared(data) else Path(scratch, data.name) for data in options.data}
        for data, corpus in corpora.items():
            if corpus != data:
                ntsumm.prepare(data, corpus)
        jobs = [pool.submit(report, *pair, part) for pair in corpora.items() for part in options.only]
        for job in jobs:
            job.result()


if __name__ == "__main__":
    main()
