"""Everything that needs a GPU, on made-up text, with no network. `launch/gpu_check.sh` runs it."""

import argparse
import json
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import ntsumm
from benchmarks.measuring import apart, last_json_line, seconds
from ntsumm.training.presets import load_config

PRECISIONS = ("float32", "bfloat16")
TOLERANCES = {"float32": 1e-3, "bfloat16": 5e-2}
SOURCE, TARGET, TEST_SPLIT = 400, 56, 11_490
FULL = {"train.batch_size": 512, "rl.batch_size": 256, "decode.batch_size": 256, "model.unroll": 4}
TINY = {f"model.{name}_size": 16 for name in ("embedding", "encoder", "decoder", "attention", "output")} | {
    "model.vocab_size": 300,
    **dict.fromkeys(FULL, 4),
}
COMMON = {"data.shapes": 1, "decode.min_length": TARGET, "decode.max_length": TARGET, "loss.coverage_from": 0}


def made_up_pairs(count: int) -> list[dict[str, str]]:
    """Zipf's law for the words, and summaries that are a stretch of their article."""
    numbers = np.exp(np.random.default_rng(0).uniform(0, np.log(80_000), (count, SOURCE))).astype(int)
    articles = [[f"w{number}" for number in row] for row in numbers]
    return [{"article": " ".join(words), "summary": " ".join(words[: TARGET - 2])} for words in articles]


def platform() -> str:
    import jax

    return jax.default_backend()


def agreement(corpus_folder: str, settings: dict[str, Any]) -> dict[str, Any]:
    """The gradient of a model with every part on, here in each precision, against the CPU's in float32."""
    import jax
    from jax.flatten_util import ravel_pytree

    from ntsumm.data.corpus import Corpus
    from ntsumm.model.kernels.backend import matmul_precision
    from ntsumm.model.network import initial_params
    from ntsumm.training.feed import Feed
    from ntsumm.training.fit import fit_to_data
    from ntsumm.training.objective import loss_and_sums

    parts = ("temporal", "self_attention", "match_features", "selector", "repetition")
    parts += ("selective_read", "sentence_features")
    everything = {f"model.{part}": True for part in parts} | {"model.rereading_size": 16, "model.unroll": 1}
    config = load_config("netsumm_warmup", settings | TINY | everything | {"train.curriculum": ()})
    corpus = Corpus(corpus_folder)
    vocabulary = corpus.vocabulary(config)
    feed = Feed(fit_to_data(config, corpus, vocabulary), corpus, vocabulary)
    inputs = jax.device_get((initial_params(feed.config.model, 0), *jax.tree.map(lambda x: x[0], feed(0))))

    def gradient(device: Any, precision: str) -> np.ndarray:
        def loss(params: Any, batch: Any, step_inputs: Any) -> Any:
            return loss_and_sums(params, feed.objective(False), batch, step_inputs)[0]

        with matmul_precision(precision):
            return np.asarray(ravel_pytree(jax.jit(jax.grad(loss))(*jax.device_put(inputs, device)))[0])

    expected, device = gradient(jax.devices("cpu")[0], "float32"), jax.devices()[0]
    errors = {
        name: float(np.linalg.norm(gradient(device, name) - expected) / np.linalg.norm(expected))
        for name in PRECISIONS
    }
    return {"device": device.device_kind, "relative_error": errors}


def beam(folder: str, settings: dict[str, Any]) -> dict[str, float]:
    from benchmarks.measuring import write_untrained

    with tempfile.TemporaryDirectory() as run:
        write_untrained(folder, "pointer_coverage", settings, run)
        model = ntsumm.load(run)
    articles = [pair["article"] for pair in made_up_pairs(4 * model.config.decode.batch_size)]
    model.summarize(articles[: len(articles) // 4])
    rate = len(articles) / seconds(lambda: model.summarize(articles))
    return {"articles_per_s": rate, "test_split_seconds": TEST_SPLIT / rate}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a folder for the results and the profile")
    parser.add_argument("--tiny", action="store_true", help="sizes for trying the script on a CPU")
    parser.add_argument("--torch-python", default=sys.executable, help="a Python that has PyTorch")
    options = parser.parse_args()
    out, settings = options.out.resolve(), COMMON | (TINY if options.tiny else FULL)
    out.mkdir(parents=True, exist_ok=True)

    def record(name: str, result: Any) -> Any:
        """At once, so that a run which is cut short leaves what it had."""
        with (out / "results.jsonl").open("a") as file:
            for stream in (file, sys.stdout):
                print(json.dumps({name: result}), file=stream, flush=True)
        return result

    with tempfile.TemporaryDirectory() as folder:
        pairs, corpus = Path(folder, "pairs.jsonl"), f"{folder}/corpus"
        pairs.write_text(
            "".join(json.dumps(pair) + "\n" for pair in made_up_pairs(100 if options.tiny else 3000))
        )
        ntsumm.prepare(pairs, corpus)
        if apart("benchmarks.accelerator", "platform") == "cpu" and not options.tiny:
            raise SystemExit("JAX sees no accelerator; install its CUDA or TPU build, or pass --tiny")
        jobs: dict[str, tuple] = {}
        for precision in reversed(PRECISIONS):
            sizes = settings | {"model.precision": precision}
            step = ("benchmarks.steps", "step_cost", corpus, "pointer_coverage")
            jobs[f"train_{precision}"] = (*step, sizes, 10, None, out / f"profile_{precision}")
            jobs[f"rl_{precision}"] = (*step, sizes | {"train.steps": 0, "rl.steps": 100}, 3)
            jobs[f"beam_{precision}"] = ("benchmarks.accelerator", "beam", corpus, sizes)
        # Compiling takes most of the time, so an untimed round, side by side, fills the cache first.
        with ThreadPoolExecutor(max(1, (os.cpu_count() or 1) // 2)) as pool:
            agreeing = pool.submit(apart, "benchmarks.accelerator", "agreement", corpus, COMMON)
            for job in () if options.tiny else jobs.values():
                pool.submit(apart, *job)
        found = record("agreement", agreeing.result())
        for name, job in jobs.items():
            record(name, apart(*job))
    config = load_config("pointer_coverage", settings)
    model = config.model
    widths = (model.vocab_size, model.embedding_size, model.encoder_size, model.attention_size)
    baseline = [
        options.torch_python,
        "benchmarks/torch_baseline.py",
        config.train.batch_size,
        SOURCE,
        TARGET,
        *widths,
        5,
    ]
    if not all(found["relative_error"][name] < TOLERANCES[name] for name in PRECISIONS):
        raise SystemExit("the device's gradients do not agree with the CPU's")
    record("pytorch", last_json_line(baseline))


if __name__ == "__main__":
    main()
