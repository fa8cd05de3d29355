"""Several runs in one table, with the mean and spread of those that differ only in seed."""

import collections
import statistics
from collections.abc import Sequence
from typing import Any

from ntsumm.config import TIMED, flatten
from ntsumm.evaluation.rouge import METRICS
from ntsumm.evaluation.scores import METRIC_TITLES, aligned
from ntsumm.runs.folder import Run
from ntsumm.storage import Location


def _recipe(run: Run) -> tuple:
    free = ("train.seed", *TIMED * bool(run.budget))
    settings = tuple(item for item in flatten(run.config).items() if item[0] not in free)
    return settings, run.data_digest, run.init_from, run.budget, run.own_reward


def seed_groups(runs: Sequence[Location], reports: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """The `runs`, `mean` and sample standard `deviation` of each recipe that has several seeds."""
    by_recipe: dict[tuple, dict[int, dict[str, Any]]] = collections.defaultdict(dict)
    for run, report in zip(map(Run.open, runs), reports, strict=True):
        by_recipe[_recipe(run)].setdefault(run.config.train.seed, report)
    return [
        {
            "runs": [report["system"] for report in group.values()],
            "mean": {name: statistics.mean(report[name] for report in group.values()) for name in METRICS},
            "deviation": {
                name: statistics.stdev(report[name] for report in group.values()) for name in METRICS
            },
        }
        for group in by_recipe.values()
        if len(group) > 1
    ]


def table_of_runs(result: dict[str, Any]) -> str:
    first = result["runs"][0]
    rows = [["", *METRIC_TITLES, "words"]]
    for system in (*result["runs"], first["lead"], first["lead_at_length"]):
        rows.append(
            [system["system"], *(f"{system[name]:.2f}" for name in METRICS), f"{system['words']:.1f}"]
        )
    for group in result["seeds"]:
        cells = (f"{group['mean'][name]:.2f} ± {group['deviation'][name]:.2f}" for name in METRICS)
        rows.append([f"{len(group['runs'])} seeds of {group['runs'][0]}", *cells, ""])
    spread = "; ± is the standard deviation between seeds" * bool(result["seeds"])
    return "\n".join([*aligned(rows), "", f"{first['count']:,} articles; F1 × 100{spread}."])
