"""ntsumm against OpenNMT-py, in turn, on the same rows at the same sizes.

    python -m benchmarks.peer --data SHARD.parquet --json

Both go through their real training loop and their real decoding command, batching included, after a warm-up.
"""

import argparse
import collections
import itertools
import json
import os
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.measuring import apart, cpu_info, hardware, last_json_line, peak_gib, python_with, seconds
from ntsumm.cli import process

BATCH, OUTPUT_LENGTH = 16, 56
# Those of benchmarks/opennmt.py. Both models feed the context to the decoder.
EQUAL_SIZES = {
    "model.encoder_size": 128,
    "model.attention_size": 256,
    "loss.coverage_from": 0,
    "decode.min_length": OUTPUT_LENGTH,
    "decode.max_length": OUTPUT_LENGTH,
    "decode.batch_size": BATCH,
}
PEER_PACKAGES = (
    ["torch==2.13.0"],
    ["--no-deps", "OpenNMT-py==3.5.1"],
    ["numpy", "pyarrow", "configargparse", "pyyaml", "pyonmttok>=1.37,<2"],
    ["sacrebleu", "rapidfuzz", "pyahocorasick", "six"],
)


def old_python() -> str:
    """OpenNMT-py's tokenizer has no build for later ones."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv", "versions")
    for candidate in ("python3.11", *map(str, pyenv.glob("3.11.*/bin/python"))):
        if (
            shutil.which(candidate)
            and not subprocess.run([candidate, "-c", ""], capture_output=True).returncode
        ):
            return candidate
    raise SystemExit("OpenNMT-py needs Python 3.11; put python3.11 on the PATH")


def first_documents(data: str, count: int) -> list[Any]:
    from ntsumm.data.readers import open_source

    return list(itertools.islice(open_source(data).read(), count))


def set_up_ours(data: str, steps: int, folder: str) -> None:
    import ntsumm
    from benchmarks.measuring import write_untrained

    *train, validation = first_documents(data, steps * BATCH + 1)
    Path(folder, "text").mkdir()
    for split, documents in (("train", train), ("validation", [validation])):
        lines = (json.dumps(document._asdict()) + "\n" for document in documents)
        Path(folder, "text", f"{split}.jsonl").write_text("".join(lines))
    ntsumm.prepare(f"{folder}/text", f"{folder}/corpus")
    write_untrained(f"{folder}/corpus", "pointer_coverage", EQUAL_SIZES, f"{folder}/model")


def train_ours(folder: str, steps: int, precision: str) -> dict[str, float]:
    """The first pass over the rows compiles every shape, and the second is timed."""
    process.set_up(1)
    import ntsumm

    with tempfile.TemporaryDirectory() as run:
        settings = EQUAL_SIZES | {
            "train.log_every": steps,
            "model.precision": precision,
            "validation.every": 10**6,
        }
        ntsumm.train(
            "pointer_coverage",
            f"{folder}/corpus",
            run,
            init_from=f"{folder}/model",
            steps=2 * steps,
            settings=settings,
        )
        records = map(json.loads, Path(run, "metrics.jsonl").read_text().splitlines())
        second_pass = [record for record in records if record["split"] == "train"][1]
    return {"train_examples_per_s": second_pass["examples_per_second"], "train_peak_gib": peak_gib()}


def decode_ours(folder: str, data: str, count: int, precision: str) -> dict[str, float]:
    process.set_up()
    import ntsumm

    model = ntsumm.load(f"{folder}/model", settings={"model.precision": precision})
    # A summary's least length follows a short article's, so those are repeated to make up the length.
    texts = [document.article for document in first_documents(data, count)]
    articles = [" ".join([text] * -(-3 * OUTPUT_LENGTH // len(text.split()))) for text in texts]
    model.summarize(articles)
    return {"beam_articles_per_s": count / seconds(lambda: model.summarize(articles))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="Parquet, with article and highlights")
    parser.add_argument(
        "--env", type=Path, default=Path.home() / ".cache" / "ntsumm-peer", help="for OpenNMT-py"
    )
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--articles", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=1, help="the median of this many turns each")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    data = options.data.resolve()
    # OpenNMT-py warms up on one more batch.
    peer = [python_with(options.env.absolute(), old_python, PEER_PACKAGES), "benchmarks/opennmt.py", data]
    peer += ["--steps", options.steps, "--articles", options.articles]
    rounds: dict[str, list[dict[str, float]]] = collections.defaultdict(list)
    # Without the instructions for it, PyTorch emulates bfloat16, and takes many times as long.
    precisions = ("float32", "auto")[: 1 + ("avx512_bf16" in cpu_info())]
    with tempfile.TemporaryDirectory() as folder:
        apart("benchmarks.peer", "set_up_ours", data, options.steps + 1, folder)
        for _, precision in itertools.product(range(options.rounds), precisions):
            rounds[f"opennmt_{precision}"].append(
                last_json_line(peer + ["--bfloat16"] * (precision == "auto"))
            )
            training = apart("benchmarks.peer", "train_ours", folder, options.steps + 1, precision)
            decoding = apart("benchmarks.peer", "decode_ours", folder, data, options.articles, precision)
            rounds[f"ours_{precision}"].append(training | decoding)
    result: dict[str, Any] = {
        system: {name: round(statistics.median(run[name] for run in runs), 2) for name in runs[0]}
        for system, runs in rounds.items()
    }
    measures = {"train": "train_examples_per_s", "beam": "beam_articles_per_s", "memory": "train_peak_gib"}
    for what, name in measures.items():
        # The peer counts at its best, in whichever precision that is.
        best = (min if what == "memory" else max)(result[f"opennmt_{kind}"][name] for kind in precisions)
        result[f"{what}_ratio"] = round(result[f"ours_{precisions[-1]}"][name] / best, 2)
        result[f"{what}_ratio_float32"] = round(
            result["ours_float32"][name] / result["opennmt_float32"][name], 2
        )
    print(json.dumps(result | {"hardware": hardware()}, indent=None if options.json else 2))


if __name__ == "__main__":
    main()
