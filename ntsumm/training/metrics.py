"""A run's metrics, as JSONL and for TensorBoard."""

import contextlib
import json
import re
from pathlib import Path
from typing import Any

from tensorboardX import SummaryWriter

from ntsumm.storage import naming_if_full, staged

FILE = "metrics.jsonl"
# Each sum is shown as a mean over the count named here; any other, over examples.
_MEAN_OVER = {
    "loss": "steps",
    "gradient_norm": "steps",
    "nll": "tokens",
    "coverage": "target_length",
    "unknown": "target_length",
}
_COUNTS = ("steps", "examples", "tokens", "skipped")


def means(sums: dict[str, float]) -> dict[str, float]:
    return {
        name: total / max(sums[_MEAN_OVER.get(name, "examples")], 1)
        for name, total in sorted(sums.items())
        if name not in _COUNTS
    }


def read_records(folder: Path) -> list[dict[str, Any]]:
    path, records = folder / FILE, []
    for line in path.read_bytes().splitlines() if path.exists() else []:
        with contextlib.suppress(ValueError):  # A trainer, running or killed, may have left half a line.
            records.append(json.loads(line))
    return [record for record in records if isinstance(record, dict) and isinstance(record.get("step"), int)]


def _line(record: dict[str, Any]) -> str:
    return json.dumps(record, ensure_ascii=False) + "\n"


class MetricsLog:
    """Opening it drops whatever was written after `step`, which the run is about to do again, and the
    validation of a stop.
    """

    def __init__(self, folder: Path, step: int) -> None:
        self.path = folder / FILE
        kept = [
            record for record in read_records(folder) if record["step"] <= step and "at_stop" not in record
        ]
        with staged(self.path) as draft:
            draft.write_text("".join(map(_line, kept)), encoding="utf-8")
        self.board = SummaryWriter(str(folder / "tensorboard"), purge_step=step + 1)

    def write(self, step: int, split: str, stage: str, values: dict[str, float], **notes: Any) -> None:
        """`notes` are what is no number: `samples`, `search`, and `at_stop`."""
        with naming_if_full(self.path), self.path.open("a", encoding="utf-8") as file:
            file.write(_line({"step": step, "split": split, "stage": stage, **values, **notes}))
        if "at_stop" in notes:  # TensorBoard could not drop it on resuming.
            return
        for name, value in values.items():
            self.board.add_scalar(f"{split}/{name}", value, step)
        for i, sample in enumerate(notes.get("samples", [])):
            # TensorBoard reads Markdown; indented, users' text stays text.
            self.board.add_text(f"{split}/sample_{i}", re.sub("^", "    ", sample, flags=re.MULTILINE), step)

    def close(self) -> None:
        self.board.close()
