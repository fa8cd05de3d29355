#!/usr/bin/env python3
"""Train rows of both papers' tables on the same data and steps, score them, and write OUT/tables.md.

    python launch/tables.py --data DATA --out OUT [--small] [--rows ROW ...] [--seeds N] [--set key=value ...]

Run it again to resume, or to add rows or seeds. Copies with different --rows can run side by side.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from filelock import FileLock
from ntsumm.configs.chang_cpu import SMALL as SMALL_MODEL

from ntsumm.data.corpus import Corpus, is_prepared
from ntsumm.evaluation.rouge import HEADLINE

FULL = {"train.steps": 233_000, "validation.patience": 0}
SMALL = FULL | SMALL_MODEL | {"loss.coverage_from": 0.7, "rl.steps": 400}
# Each goes on from the first seed of `chang_improved`.
RL_ROWS = {f"rl_{estimator}": estimator for estimator in ("greedy", "self_critical", "leave_one_out")}
ROWS = (
    *("pointer_generator", "pointer_coverage", "chang_storing", "chang_improved", *RL_ROWS),
    *("netsumm_0", "netsumm_50", "netsumm_100", "netsumm_warmup"),
)


def command(*arguments: Any, keep: bool = False) -> str:
    """In a process of its own, which gives all its memory back."""
    line = [sys.executable, "-m", "ntsumm", *map(str, arguments)]
    done = subprocess.run(line, stdout=subprocess.PIPE if keep else sys.stderr, encoding="utf-8")
    if done.returncode:
        raise SystemExit(done.returncode)
    return done.stdout


def settings_of(row: str, settings: dict[str, Any]) -> dict[str, Any]:
    return settings | (
        {"train.steps": 0, "rl.estimator": RL_ROWS[row]} if row in RL_ROWS else {"rl.steps": 0}
    )


def trained(row: str, seed: int, corpus: Path, out: Path, settings: dict[str, Any]) -> Path:
    run, start = out / f"{row}-{seed}", [row]
    if row in RL_ROWS:
        start = ["chang_rl", "--init-from", trained("chang_improved", 0, corpus, out, settings)]
    assignments = [f"{name}={text(value)}" for name, value in settings_of(row, settings).items()]
    with FileLock(run.with_suffix(".lock")):
        command("train", *start, "--data", corpus, "--run", run, "--set", *assignments, f"train.seed={seed}")
    return run


def text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def scores_of(row: str, out: Path) -> dict[str, Any]:
    """As `evaluate` gives them for several runs; with none if the row has not been scored."""
    path = out / f"{row}.json"
    return json.loads(path.read_bytes()) if path.exists() else {"runs": []}


def line(row: str, scores: dict[str, Any]) -> str:
    runs = scores["runs"]
    cells = [f"{runs[0][name]:.2f}" for name in HEADLINE]
    for group in scores["seeds"]:
        cells = [f"{group['mean'][name]:.2f} ± {group['deviation'][name]:.2f}" for name in HEADLINE]
    style = [f"{sum(run[name] for run in runs) / len(runs):.1f}" for name in ("words", "repeated_trigrams")]
    return f"| `{row}` | {len(runs)} | {' | '.join([*cells, *style])} |\n"


def table(out: Path) -> str:
    head = "| Row | Seeds | ROUGE-1 | ROUGE-2 | ROUGE-Lsum | Words | Repeated trigrams, % |\n"
    lines = [line(row, scores) for row in ROWS if (scores := scores_of(row, out))["runs"]]
    return "".join([head, "|---|", "--:|" * 6, "\n", *lines])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", required=True, help="a corpus with a test split")
    parser.add_argument("--out", type=Path, required=True, help="a folder for the runs and the table")
    parser.add_argument("--small", action="store_true", help="sizes for a CPU")
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE", help="overrides for every row")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS, metavar="ROW")
    parser.add_argument("--seeds", type=int, choices=range(1, 100), default=1, metavar="N")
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
        if len(scores_of(row, out)["runs"]) < options.seeds:
            runs = [trained(row, seed, corpus, out, settings) for seed in range(options.seeds)]
            # The latest, since the best of an RL row that does harm would be its start.
            scoring = ("--data", corpus, "--checkpoint", "latest", "--json", "--run", *runs)
            scores = json.loads(command("evaluate", *scoring, keep=True))
            scores = scores if "runs" in scores else {"runs": [scores], "seeds": []}
            (out / f"{row}.json").write_text(json.dumps(scores), encoding="utf-8")
    (out / "tables.md").write_text(written := table(out), encoding="utf-8")
    print(written, end="")


if __name__ == "__main__":
    main()
