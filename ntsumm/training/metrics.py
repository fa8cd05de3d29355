"""A run's metrics, as JSONL and for TensorBoard."""

import contextlib
import json
import re
from pathlib import Path
from typing import Any

from tensorboardX import SummaryWriter

from ntsumm.storage import staged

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


class MetricsLog:
    """Opening it drops whatever was written after `step`, which the run is about to do again."""

    def __init__(self, folder: Path, step: int) -> None:
        self.path = folder / "metrics.jsonl"
        lines = self.path.read_bytes().splitlines() if self.path.exists() else []
        with staged(self.path) as draft, draft.open("wb") as file:
            for line in lines:
                with contextlib.suppress(ValueError):  # A kill can leave half a line.
                    if json.loads(line)["step"] <= step:
                        file.write(line + b"\n")
        self.board = SummaryWriter(str(folder / "tensorboard"), purge_step=step + 1)

    def write(
        self, step: int, split: str, stage: str, values: dict[str, float], samples: list[str] | None = None
    ) -> None:
        record: dict[str, Any] = {"step": step, "split": split, "stage": stage, **values}
        record |= {"samples": samples} if samples else {}
        with self.path.open("a", encoding="utf-8") as file:
            print(json.dumps(record, ensure_ascii=False), file=file)
        for name, value in values.items():
            self.board.add_scalar(f"{split}/{name}", value, step)
        for i, sample in enumerate(samples or []):
            # TensorBoard reads Markdown; indented, users' text stays text.
            self.board.add_text(f"{split}/sample_{i}", re.sub("^", "    ", sample, flags=re.MULTILINE), step)

    def close(self) -> None:
        self.board.close()
