"""Time every feature through its interfaces. Each part prints one line of JSON.

    python -m benchmarks.suite --data FOLDER [--run TRAINED_FAST_RUN] [--only PART ...]

FOLDER has train, validation and test splits. Without --run, a `fast` model is first trained a little.
"""

import argparse
import functools
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import ntsumm
from benchmarks.measuring import apart, hardware, peak_gib, seconds
from ntsumm.data.readers import open_source
from ntsumm.evaluation.baselines import lead
from ntsumm.evaluation.scores import rouge_scores

ESTIMATORS = ("self_critical", "greedy", "leave_one_out")
PAPER_PRESETS = (
    "chang_storing",
    "chang_improved",
    "netsumm_0",
    "netsumm_50",
    "netsumm_100",
    "netsumm_warmup",
)
ONE_SHAPE = {"data.shapes": 1}


class Suite:
    def __init__(self, data: Path, scratch: Path, run: Path | None, corpus: Path | None) -> None:
        self.data, self.scratch, self._run, self._corpus = data, scratch, run, corpus

    @functools.cached_property
    def corpus(self) -> Path:
        if self._corpus is None:
            ntsumm.prepare(self.data, self.scratch / "corpus")
        return self._corpus or self.scratch / "corpus"

    @functools.cached_property
    def run(self) -> Path:
        if self._run is None:
            self.loop()
        return self._run or self.scratch / "run"

    def step(self, preset: str, settings: dict[str, Any], *rest: Any) -> dict[str, float]:
        return apart("benchmarks.steps", "step_cost", self.corpus, preset, settings, *rest)

    def fast(self) -> dict[str, Any]:
        return self.step("fast", {}, 40)

    def presets(self) -> dict[str, Any]:
        rate = apart("benchmarks.steps", "matmul_gflops")
        costs = {name: self.step(name, {}, 8) for name in PAPER_PRESETS}
        return {"matmul_gflops": rate} | {
            name: cost | {"share": cost["gflops"] / rate} for name, cost in costs.items()
        }

    def rl(self) -> dict[str, Any]:
        """A trained `fast` model, with 32 articles in every kind of step."""
        rl = {"train.steps": 0, "rl.batch_size": 32}
        costs = {name: self.step("fast", rl | {"rl.estimator": name}, 8, self.run) for name in ESTIMATORS}
        return {"ml": self.step("fast", {}, 20, self.run)} | costs

    def rl_full_size(self) -> dict[str, Any]:
        """Chang et al.'s model with fresh weights, whose rollouts all run to the length limit."""
        costs = {name: self.step("chang_rl", {"rl.estimator": name}, 1) for name in ESTIMATORS}
        return {"ml": self.step("chang_improved", ONE_SHAPE, 2)} | costs

    def loop(self) -> dict[str, Any]:
        return self._loop_once

    @functools.cached_property
    def _loop_once(self) -> dict[str, Any]:
        """It also trains the run that other parts use."""
        return apart("benchmarks.suite", "time_loop", self.corpus, self.scratch / "run")

    def scoring(self) -> dict[str, Any]:
        from rouge_score.rouge_scorer import RougeScorer

        from ntsumm.evaluation.rouge import METRICS

        documents = list(open_source(self.data).read("test"))
        summaries = [lead(document.article, 3) for document in documents]
        # Ours would split a text that is all on one line, so each gets a second line with no words.
        summaries = [summary + "\n-" for summary in summaries]
        documents = [
            document._replace(references=(document.references[0] + "\n-",)) for document in documents
        ]
        scorer, ours, theirs = RougeScorer(METRICS, use_stemmer=True), [], []
        our_time = seconds(lambda: ours.extend(rouge_scores(summaries, documents).tolist()))
        pairs = [
            (document.references[0], summary) for document, summary in zip(documents, summaries, strict=True)
        ]
        their_time = seconds(
            lambda: theirs.extend([100 * s.fmeasure for s in scorer.score(*pair).values()] for pair in pairs)
        )
        differ = [pair for pair, a, b in zip(pairs, ours, theirs, strict=True) if a != b]
        return {
            "count": len(pairs),
            "seconds": our_time,
            "rouge_score_seconds": their_time,
            "differ": len(differ),
            "differ_in_ascii": sum("".join(pair).isascii() for pair in differ),
        }

    def prepare(self) -> dict[str, Any]:
        """The training split once, and ten times over."""
        shards = open_source(self.data).files("train")
        results = {}
        for copies in (1, 10):
            with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
                Path(folder, "text").mkdir()
                for copy, shard in itertools.product(range(copies), shards):
                    Path(folder, "text", f"train-{copy}-{shard.name}").symlink_to(shard)
                results[f"x{copies}"] = apart(
                    "benchmarks.suite", "time_prepare", f"{folder}/text", f"{folder}/out"
                )
        return results

    def command(self) -> dict[str, Any]:
        article = self.scratch / "article.txt"
        article.write_text(next(open_source(self.data).read("test")).article, encoding="utf-8")

        def timed(*arguments: Any) -> float:
            call = functools.partial(
                subprocess.run, [sys.executable, *arguments], capture_output=True, check=True
            )
            call()
            return seconds(call, 3)

        return {
            "import_seconds": timed("-c", "import jax, flax, orbax.checkpoint"),
            "summarize_seconds": timed("-m", "ntsumm", "summarize", article, "--run", self.run),
            "help_seconds": timed("-m", "ntsumm", "--help"),
        }

    def summarize(self) -> dict[str, Any]:
        return apart("benchmarks.suite", "time_summarize", self.data, self.run)

    def tenfold(self) -> dict[str, Any]:
        sizes = {
            "source": [{"data.source_length": length} for length in (120, 1200)],
            "batch": [{"train.batch_size": size} for size in (32, 320)],
        }
        return {
            name: [self.step("fast", ONE_SHAPE | size, 10) for size in pair] for name, pair in sizes.items()
        }


def time_loop(corpus: str, run: str) -> dict[str, float]:
    """One round of steps, validation and saving, after the first round has compiled everything."""
    from ntsumm.training.loop import Trainer
    from ntsumm.training.presets import load_config

    calls: list[tuple[float, float]] = []

    def timed(method: Any) -> Any:
        def call(*arguments: Any) -> None:
            start = time.perf_counter()
            method(*arguments)
            calls.append((start, time.perf_counter()))

        return call

    Trainer._validate, Trainer._save = timed(Trainer._validate), timed(Trainer._save)
    every = load_config("fast").validation.every
    ntsumm.train("fast", corpus, run, steps=2 * every)
    wall = calls[-1][1] - calls[1][1]
    return {"seconds": wall, "share_in_steps": 1 - sum(end - start for start, end in calls[2:]) / wall}


def time_prepare(data: str, out: str) -> dict[str, float]:
    wall = seconds(lambda: ntsumm.prepare(data, out))
    return {"seconds": wall, "cores": sum(os.times()[:4]) / wall, "peak_gib": peak_gib()}


def time_summarize(data: str, run: str) -> dict[str, float]:
    model = ntsumm.load(run)
    articles = [document.article for document in itertools.islice(open_source(data).read("test"), 1000)]
    results = {}
    for count, repeats in ((1, 9), (10, 3), (1000, 1)):
        model.summarize(articles[:count])
        results[f"seconds_for_{count}"] = seconds(
            functools.partial(model.summarize, articles[:count]), repeats
        )
    return results


def main() -> None:
    parts = [
        "fast",
        "loop",
        "rl",
        "rl_full_size",
        "presets",
        "scoring",
        "prepare",
        "command",
        "summarize",
        "tenfold",
    ]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--run", type=Path, help="a trained `fast` run")
    parser.add_argument("--corpus", type=Path, help="the data, already prepared")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    print(json.dumps({"hardware": hardware()}))
    with tempfile.TemporaryDirectory() as scratch:
        run, corpus = (path and path.resolve() for path in (options.run, options.corpus))
        suite = Suite(options.data.resolve(), Path(scratch), run, corpus)
        for part in options.only:
            rounded = json.loads(
                json.dumps(getattr(suite, part)()), parse_float=lambda text: round(float(text), 3)
            )
            print(json.dumps({part: rounded}), flush=True)


if __name__ == "__main__":
    main()
