#!/usr/bin/env python3
"""Train every row of both papers' tables on the same data, steps and seed, and write OUT/tables.md.

    python launch/tables.py --data DATA --out OUT [--small] [--set key=value ...]

Run it again to resume. Copies with different --rows can run side by side; the last writes the table.
"""

import argparse
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from ntsumm.data.corpus import Corpus, is_prepared
from ntsumm.data.readers import read_predictions
from ntsumm.evaluation.baselines import lead_baseline
from ntsumm.evaluation.rouge import HEADLINE, METRICS, words
from ntsumm.evaluation.scores import repeated_trigrams, rouge_scores
from ntsumm.evaluation.statistics import intervals
from ntsumm.training.presets import load_config

FULL = {"train.steps": 233_000, "validation.patience": 0}
# AdamW, since Adagrad learns little in so few steps.
SMALL = FULL | {
    "data.source_length": 200,
    "data.target_length": 64,
    "data.shapes": 1,
    "model.vocab_size": 20_000,
    "model.output_vocab_size": 2000,
    "model.embedding_size": 64,
    "model.encoder_size": 64,
    "model.decoder_size": 96,
    "model.attention_size": 48,
    "model.output_size": 96,
    "model.document_size": 64,
    "loss.coverage_from": 0.7,
    "train.steps": 1200,
    "train.batch_size": 24,
    "train.optimizer": "adamw",
    "train.learning_rate": 6e-3,
    "train.warmup": 0.05,
    "train.decay": 0.2,
    "rl.batch_size": 24,
    "rl.learning_rate": 5e-4,
    "validation.every": 600,
    "validation.examples": 256,
}
# The RL rows leave `chang_improved` this share of the steps before its end, and spend them on RL.
RL_SHARE = 0.1
RL_ROWS = {f"rl_{estimator}": estimator for estimator in ("greedy", "self_critical", "leave_one_out")}
# Each row, and the row that it claims to improve on.
ROWS = {
    "pointer_generator": None,
    "pointer_coverage": "pointer_generator",
    "chang_storing": "pointer_generator",
    "chang_improved": "chang_storing",
    **dict.fromkeys(RL_ROWS, "chang_improved"),
    "netsumm_0": "pointer_generator",
    "netsumm_50": "netsumm_0",
    "netsumm_100": "netsumm_0",
    "netsumm_warmup": "netsumm_50",
}
SHOWN = [METRICS.index(metric) for metric in HEADLINE]


def command(*arguments: Any) -> None:
    """In a process of its own, which gives all its memory back."""
    if status := subprocess.run([sys.executable, "-m", "ntsumm", *map(str, arguments)]).returncode:
        raise SystemExit(status)


def make_row(row: str, corpus: Path, out: Path, settings: dict[str, Any]) -> None:
    def train(preset: str, run: str, *options: Any) -> None:
        assignments = [f"{name}={value}" for name, value in settings.items()]
        command("train", preset, "--data", corpus, "--run", out / run, "--set", *assignments, *options)

    steps, fork = load_config("chang_improved", settings).train.steps, out / "before_rl"
    rl_steps = max(1, round(RL_SHARE * steps))
    if row in ("chang_improved", *RL_ROWS):
        with FileLock(out / "before_rl.lock"):
            if not fork.exists():
                train("chang_improved", "chang_improved", "--steps", steps - rl_steps)
                command("export", "--run", out / "chang_improved", "--checkpoint", "latest", "--out", fork)
    if row in RL_ROWS:
        stage = ("train.steps=0", f"rl.steps={rl_steps}", f"rl.estimator={RL_ROWS[row]}")
        train("chang_rl", row, *stage, "--init-from", fork)
    else:
        train(row, row)
    command(
        "summarize",
        corpus,
        "--split",
        "test",
        "--run",
        out / row,
        "--output",
        out / f"{row}.jsonl",
        "--overwrite",
    )


def tables(corpus: Path, out: Path) -> str:
    documents = list(Corpus(corpus).texts.read("test"))
    summaries = dict([lead_baseline(documents)])
    summaries |= {row: [summary for _, summary in read_predictions(out / f"{row}.jsonl")] for row in ROWS}

    def measures(texts: list[str]) -> np.ndarray:
        counts = [(len(written), repeated_trigrams(written)) for written in map(words, texts)]
        return np.concatenate([rouge_scores(texts, documents)[:, SHOWN], counts], 1)

    def cells(values_NxM: np.ndarray, sign: str = "") -> str:
        pairs = zip(values_NxM.mean(0), intervals(values_NxM, 0), strict=True)
        return " | ".join(f"{mean:{sign}.2f} ± {(high - low) / 2:.2f}" for mean, (low, high) in pairs)

    found = {row: measures(texts) for row, texts in summaries.items()}
    columns = "ROUGE-1 | ROUGE-2 | ROUGE-Lsum | Words | Repeated trigrams |"
    lines = [f"| Row | {columns}", "|---|" + "--:|" * 5]
    lines += [f"| `{row}` | {cells(values)} |" for row, values in found.items()]
    lines += ["", f"| Row | Less | {columns}", "|---|---|" + "--:|" * 5]
    for row, base in (*ROWS.items(), ("rl_greedy", "rl_self_critical")):
        if base:
            lines.append(f"| `{row}` | `{base}` | {cells(found[row] - found[base], '+')} |")
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", required=True, help="a corpus with a test split")
    parser.add_argument("--out", type=Path, required=True, help="a folder for the runs and the table")
    parser.add_argument("--small", action="store_true", help="sizes for a CPU")
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE", help="overrides for every row")
    parser.add_argument("--rows", nargs="+", choices=list(ROWS), default=list(ROWS), metavar="ROW")
    options = parser.parse_args()
    settings = (SMALL if options.small else FULL) | dict(pair.partition("=")[::2] for pair in options.set)
    out = options.out
    corpus = Path(options.data) if is_prepared(options.data) else out / "corpus"
    out.mkdir(parents=True, exist_ok=True)
    with FileLock(out / "corpus.lock"):
        if not is_prepared(corpus):
            command("prepare", "--data", options.data, "--out", corpus)
    if "test" not in Corpus(corpus).texts.splits:
        parser.error(f"{options.data} has no test split")
    for row in options.rows:
        if not (out / f"{row}.jsonl").exists():
            make_row(row, corpus, out, settings)
    if all((out / f"{row}.jsonl").exists() for row in ROWS):
        (out / "tables.md").write_text(text := tables(corpus, out), encoding="utf-8")
        print(text)


if __name__ == "__main__":
    main()
