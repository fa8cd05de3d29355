"""What minutes buy: `fast --budget` from raw files and an empty cache, beside what a user would pick instead.

    python -m benchmarks.budgets --data FOLDER --out FOLDER [--minutes 5 20] [--t5-minutes 5] [--articles N]

It prints a line of JSON for each system, with its scores on the test split, and draws them in scores.png.
t5-small is fine-tuned on the same cores, and all its minutes go to steps: loading and tokenizing are free.
The output folder keeps runs and summaries. What it already has is not made again.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from benchmarks.measuring import hardware, last_json_line, python_with, seconds
from ntsumm.data.readers import Document, open_source
from ntsumm.evaluation.rouge import HEADLINE

COLOURS = {"fast": "#2b7fff", "t5-small": "#d9730d", "lexrank": "#444444", "lead": "#999999"}


def write(path: Path, documents: list[Document]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(document._asdict()) + "\n" for document in documents))
    return path


def train_fast(options: argparse.Namespace, minutes: float, folder: Path) -> dict[str, Any]:
    command = ["train", "fast", "--data", options.data, "--run", folder / "run", "--budget", minutes]
    command += ["--init-from", options.init_from] if options.init_from else []
    with tempfile.TemporaryDirectory() as cache:
        taken = seconds(
            lambda: subprocess.run(
                [sys.executable, "-m", "ntsumm", *map(str, command)],
                env=os.environ | {"JAX_COMPILATION_CACHE_DIR": cache},
                stdout=sys.stderr,
                check=True,
            )
        )
    return {"taken": round(taken / 60, 1)}


def train_t5(options: argparse.Namespace, minutes: float, folder: Path) -> dict[str, Any]:
    write(folder / "train.jsonl", list(open_source(options.data).read("train")))
    python = python_with(options.env.absolute(), lambda: sys.executable, [["torch", "transformers"]])
    return last_json_line([python, "benchmarks/t5.py", folder, minutes, options.test])


def result(options: argparse.Namespace, system: str, minutes: float | None = None) -> dict[str, Any]:
    found, scored = {"system": system, "minutes": minutes}, ["--baseline", system]
    if minutes:
        folder, train = options.out / f"{system}-{minutes:g}", train_fast if system == "fast" else train_t5
        if not (made := folder / "made.json").exists():
            made.write_text(json.dumps(train(options, minutes, folder) | {"hardware": hardware()}))
        found |= json.loads(made.read_text())
        scored = ["--run", folder / "run"] if system == "fast" else ["--predictions", folder / "t5.jsonl"]
    scores = last_json_line(
        [sys.executable, "-m", "ntsumm", "evaluate", "--json", "--data", options.test, *scored]
    )
    found |= {name: round(scores[name], 2) for name in (*HEADLINE, "words", "count")}
    print(json.dumps(found), flush=True)
    return found


def picture(results: list[dict[str, Any]], title: str) -> Figure:
    axes = (figure := Figure((6, 3.2), dpi=130, layout="constrained")).subplots()
    for system, colour in COLOURS.items():
        own = [row for row in results if row["system"] == system]
        if own and own[0]["minutes"]:
            points = ([row[name] for row in own] for name in ("minutes", "rouge1"))
            axes.plot(*points, "o-", color=colour, label=system)
        elif own:
            axes.axhline(own[0]["rouge1"], color=colour, linestyle="--", linewidth=1, label=system)
    axes.set(xlabel="Minutes of training", ylabel="ROUGE-1 on the test split", title=title, xlim=0)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", frameon=False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="with train and test splits")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--minutes", type=float, nargs="*", default=[])
    parser.add_argument("--t5-minutes", type=float, nargs="*", default=[])
    parser.add_argument("--init-from", help="a run for `fast` to fine-tune")
    parser.add_argument("--articles", type=int, help="score so many, evenly spaced, since t5-small is slow")
    parser.add_argument("--env", type=Path, default=Path.home() / ".cache/ntsumm-t5", help="for transformers")
    options = parser.parse_args()
    options.out, test = options.out.resolve(), list(open_source(options.data).read("test"))
    count = min(options.articles or len(test), len(test))
    options.test = write(options.out / "scored.jsonl", [test[i * len(test) // count] for i in range(count)])
    systems = [("fast", minutes) for minutes in options.minutes]
    systems += [("t5-small", minutes) for minutes in options.t5_minutes] + [("lexrank", None), ("lead", None)]
    results = [result(options, *system) for system in systems]
    picture(results, options.data.name).savefig(options.out / "scores.png")


if __name__ == "__main__":
    main()
