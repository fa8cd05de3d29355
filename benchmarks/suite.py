"""Time every feature through its interfaces. Each part prints one line of JSON.

    python -m benchmarks.suite --data FOLDER [--run TRAINED_FAST_RUN] [--only PART ...]

FOLDER has train, validation and test splits. Without --run, a `fast` model is first trained a little.
"""

import argparse
import functools
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import ntsumm
from benchmarks import release
from benchmarks.measuring import CHECKOUT, apart, hardware, last_json_line, peak_gib, seconds
from ntsumm.cli import process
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
    def __init__(self, data: Path, scratch: Path, run: Path | None, corpus: Path | None, rounds: int) -> None:
        self.rounds = rounds
        self.data, self.scratch, self._run, self._corpus = data, scratch, run, corpus

    @functools.cached_property
    def corpus(self) -> Path:
        """Prepared by the release, so that both can read it."""
        if self._corpus is None:
            command = [sys.executable, "-m", "ntsumm", "prepare", "--json", "--data", self.data]
            last_json_line([*command, "--out", self.scratch / "corpus"], self.release)
        return self._corpus or self.scratch / "corpus"

    @functools.cached_property
    def run(self) -> Path:
        if self._run is None:
            self.loop()
        return self._run or self.scratch / "run"

    def step(self, preset: str, settings: dict[str, Any], *rest: Any) -> dict[str, float]:
        return apart("benchmarks.steps", "step_cost", self.corpus, preset, settings, *rest)

    @functools.cached_property
    def release(self) -> Path:
        return release.unpack(release.RELEASE, self.scratch / "release")

    def against_release(self, measure: Any, *arguments: Any) -> dict[str, float]:
        return release.in_turn(functools.partial(measure, *arguments), self.release, self.rounds)

    def peer(self) -> dict[str, Any]:
        shard = open_source(self.data).files("train")[0]
        return last_json_line(
            [sys.executable, "-m", "benchmarks.peer", "--data", shard, "--rounds", self.rounds, "--json"]
        )

    def steps(self) -> dict[str, Any]:
        kinds = {
            "fast": ("fast", {}, 40),
            "fast_rl": ("fast", {"train.steps": 0}, 20),
            "chang_improved": ("chang_improved", ONE_SHAPE, 3),
            "netsumm_50": ("netsumm_50", ONE_SHAPE, 3),
        }
        return {
            name: self.against_release(release.examples_per_second, self.corpus, *kind)
            for name, kind in kinds.items()
        }

    def start(self) -> dict[str, Any]:
        return {
            "seconds_to_tenth_step": self.against_release(release.seconds_to_tenth_step, self.corpus),
            "seconds_of_compilation": self.against_release(release.seconds_of_compilation, self.corpus),
        }

    def shipped(self) -> dict[str, Any]:
        """On raw articles, beside sumy's LexRank, which the `benchmark` extra installs."""
        raw = (
            document.article
            for document in open_source(self.data).read("train")
            if not document.article.islower()
        )
        path = self.scratch / "articles.json"
        path.write_text(json.dumps(list(itertools.islice(raw, 1000))))
        return self.against_release(release.articles_per_second, path) | {
            "sumy": apart("benchmarks.suite", "time_sumy", path)
        }

    def warm(self) -> dict[str, Any]:
        return apart("benchmarks.suite", "time_warm", self.data)

    def long(self) -> dict[str, Any]:
        return apart("benchmarks.suite", "time_long", self.data, self.run)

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
        """The shipped model on one article, with an empty compilation cache and then with that one."""
        article = self.scratch / "article.txt"
        article.write_text(next(open_source(self.data).read("test")).article, encoding="utf-8")
        environment = release.with_cache(str(self.scratch / "cache"))

        def timed(*arguments: Any, repeats: int = 5) -> float:
            options = {"capture_output": True, "check": True, "env": environment, "cwd": CHECKOUT}
            return seconds(lambda: subprocess.run([sys.executable, *arguments], **options), repeats)

        return {
            "import_jax_seconds": timed("-c", "import jax"),
            "first_seconds": timed("-m", "ntsumm", "summarize", article, repeats=1),
            "second_seconds": timed("-m", "ntsumm", "summarize", article),
            "help_seconds": timed("-m", "ntsumm", "--help"),
        }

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
    process.set_up()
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


def time_sumy(articles: str) -> float:
    """Articles a second. Patterns split the text: that is quicker than sumy's way, and needs no download."""
    from sumy.parsers.plaintext import PlaintextParser
    from sumy.summarizers.lex_rank import LexRankSummarizer

    tokenizer = SimpleNamespace(
        to_sentences=re.compile(r"(?<=[.!?])\s+").split, to_words=re.compile(r"\w+").findall
    )
    texts, lex_rank = json.loads(Path(articles).read_text()), LexRankSummarizer()
    return len(texts) / seconds(
        lambda: [lex_rank(PlaintextParser.from_string(text, tokenizer).document, 3) for text in texts]
    )


def time_warm(data: str) -> dict[str, float]:
    """From Python, with nothing set. The slowest call is over texts of 30 lengths that it has not met."""
    model = ntsumm.load()
    articles = [document.article for document in itertools.islice(open_source(data).read("test"), 1000)]
    results = {"warm_up_seconds": seconds(model.warm_up)}
    texts = [article[: 100 * (i + 1)] for i, article in enumerate(articles[:30])]
    results["slowest_single_seconds"] = max(
        seconds(functools.partial(model.summarize, text)) for text in texts
    )
    for count in (10, 1000):
        results[f"seconds_for_{count}"] = seconds(functools.partial(model.summarize, articles[:count]))
    results["seconds_for_100_at_150_words"] = seconds(lambda: model.summarize(articles[:100], words=150))
    return results


def time_long(data: str, run: str) -> dict[str, float]:
    """A model with a skimmer, on one document at a time. The longer ones are articles laid end to end."""
    model, articles = ntsumm.load(run), (document.article for document in open_source(data).read("test"))
    model.warm_up()

    def document(words: int) -> str:
        parts: list[str] = []
        while words > 0:
            parts.append(" ".join(next(articles).split(" ")[:words]))
            words -= len(parts[-1].split())
        return "\n\n".join(parts)

    results = {}
    # 345 words are about 400 tokens.
    for words, count in ((345, 21), (10_000, 11), (100_000, 3), (1_000_000, 1)):
        times = sorted(seconds(functools.partial(model.summarize, document(words))) for _ in range(count))
        results[f"seconds_for_{words}_words"] = times[count // 2]
    return results | {"peak_gib": peak_gib()}


def main() -> None:
    parts = ["peer", "steps", "start", "shipped", "command", "warm", "long"]
    parts += ["loop", "rl", "rl_full_size", "presets", "scoring", "prepare", "tenfold"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--run", type=Path, help="a trained `fast` run")
    parser.add_argument("--corpus", type=Path, help="the data, already prepared by the release")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--rounds", type=int, default=1, help="of each comparison; the median counts")
    options = parser.parse_args()
    print(json.dumps({"hardware": hardware()}))
    with tempfile.TemporaryDirectory() as scratch:
        run, corpus = (path and path.resolve() for path in (options.run, options.corpus))
        suite = Suite(options.data.resolve(), Path(scratch), run, corpus, options.rounds)
        for part in options.only:
            rounded = json.loads(
                json.dumps(getattr(suite, part)()), parse_float=lambda text: round(float(text), 3)
            )
            print(json.dumps({part: rounded}), flush=True)


if __name__ == "__main__":
    main()
