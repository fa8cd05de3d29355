"""`fast` against what a user would pick instead: t5-small, fine-tuned on the same cores for the same minutes.

    python -m benchmarks.against_t5 --data FOLDER --minutes 5 --out FOLDER [--run RUN_OF_THAT_BUDGET]

It prints the test split's scores of both, of LexRank and of the lead, and leaves t5-small's summaries in the
output folder. All of t5-small's minutes go to its steps: loading and tokenizing are free.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import ntsumm
from benchmarks.measuring import hardware, last_json_line, python_with
from ntsumm.data.readers import open_source
from ntsumm.evaluation.rouge import HEADLINE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="with train and test splits")
    parser.add_argument("--minutes", type=float, required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--run", type=Path, help="a run that was trained with this budget")
    parser.add_argument(
        "--env", type=Path, default=Path.home() / ".cache" / "ntsumm-t5", help="for transformers"
    )
    options = parser.parse_args()
    out, source = options.out.resolve(), open_source(options.data)
    out.mkdir(parents=True, exist_ok=True)
    for split in ("train", "test"):
        with (out / f"{split}.jsonl").open("w") as file:
            file.writelines(json.dumps(document._asdict()) + "\n" for document in source.read(split))
    python = python_with(options.env.absolute(), lambda: sys.executable, [["torch", "transformers"]])
    result = {"t5_speed": last_json_line([python, "benchmarks/t5.py", out, options.minutes])}
    if not (run := options.run):
        command = [
            "train",
            "fast",
            "--data",
            options.data,
            "--run",
            run := out / "run",
            "--budget",
            options.minutes,
        ]
        subprocess.run([sys.executable, "-m", "ntsumm", *map(str, command)], stdout=sys.stderr, check=True)
    systems = {"ours": {"run": run}, "t5": {"predictions": out / "t5.jsonl"}}
    for name, system in (systems | {name: {"baseline": name} for name in ("lexrank", "lead")}).items():
        scores = ntsumm.evaluate(options.data, split="test", **system)
        result[name] = [round(scores[metric], 2) for metric in HEADLINE]
    print(json.dumps(result | {"hardware": hardware()}))


if __name__ == "__main__":
    main()
