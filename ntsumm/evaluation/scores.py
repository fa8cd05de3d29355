"""Compare summaries with references: ROUGE with intervals, the lead baseline, style, and a paired test.

Shapes: N articles, M metrics.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ntsumm.data.readers import Document
from ntsumm.evaluation.baselines import lead_baseline, lead_words, usual_words
from ntsumm.evaluation.rouge import METRICS, rouge, words
from ntsumm.evaluation.statistics import intervals, p_values

# Not the digit of a name such as "q4".
_NUMBER = re.compile(r"(?<![^\W_])\d+(?:[.,:]\d+)*")
METRIC_TITLES = ("ROUGE-1", "ROUGE-2", "ROUGE-L", "ROUGE-Lsum")
_COMBINED = {
    "best": "Each score is against the best of them; evaluate --references mean averages them.",
    "mean": "Each score is the mean over them.",
}


def rouge_scores(
    summaries: Sequence[str], documents: Sequence[Document], combine: str = "best"
) -> np.ndarray:
    """NxM: each summary's F1 × 100 against its document's "best" reference, or the "mean" over them."""
    return 100 * np.array(
        [rouge(s, d.references, combine) for s, d in zip(summaries, documents, strict=True)]
    )


def by_metric(values_M: np.ndarray) -> dict[str, Any]:
    """The M values, or M rows, under their metrics' names."""
    return dict(zip(METRICS, values_M.tolist(), strict=True))


def _ngrams(text: list[str], n: int) -> Iterator[tuple[str, ...]]:
    return zip(*(text[i:] for i in range(n)), strict=False)


def repeated_trigrams(text: list[str]) -> int:
    trigrams = list(_ngrams(text, 3))
    return len(trigrams) - len(set(trigrams))


def _mean_words(texts: Sequence[str]) -> float:
    return float(np.mean([len(words(text)) for text in texts]))


def style(summaries: Sequence[str], documents: Sequence[Document]) -> dict[str, float]:
    """Mean length in words; percent of trigrams that repeat, and of n-grams that the article lacks."""
    total, novel, repeated = np.zeros(3), np.zeros(3), 0
    for summary, document in zip(summaries, documents, strict=True):
        written, article = words(summary), words(document.article)
        for i, ngrams in enumerate(list(_ngrams(written, n)) for n in (1, 2, 3)):
            lacking = set(ngrams).difference(_ngrams(article, i + 1))
            total[i] += len(ngrams)
            novel[i] += sum(ngram in lacking for ngram in ngrams)
        repeated += repeated_trigrams(written)
    percent = 100 / np.maximum(total, 1)
    return {
        "words": float(total[0] / len(summaries)),
        "repeated_trigrams": float(repeated * percent[2]),
        **{f"novel_{n}grams": float(share) for n, share in enumerate(novel * percent, 1)},
    }


def invented_numbers(summaries: Sequence[str], documents: Sequence[Document]) -> float:
    """Percent of summaries that hold a number which their article lacks."""

    def invents(summary: str, article: str) -> bool:
        ours = set(_NUMBER.findall(summary))
        return bool(ours and ours.difference(_NUMBER.findall(article)))

    return 100 * float(np.mean([invents(s, d.article) for s, d in zip(summaries, documents, strict=True)]))


def report(
    documents: Sequence[Document],
    system: tuple[str, Sequence[str]],
    other: tuple[str, Sequence[str]] | None = None,
    seed: int = 0,
    combine: str = "best",
    length: int | None = None,
) -> dict[str, Any]:
    """Everything about a system (its name and summaries), beside the lead baselines and maybe another.

    One lead is of `length` words, by default the references' median.
    """

    def measure(name: str, summaries: Sequence[str]) -> tuple[np.ndarray, dict[str, Any]]:
        scores_NxM = rouge_scores(summaries, documents, combine)
        return scores_NxM, {
            "system": name,
            **by_metric(scores_NxM.mean(0)),
            "intervals": by_metric(intervals(scores_NxM, seed)),
            "words": _mean_words(summaries),
        }

    ours_NxM, result = measure(*system)
    result |= {"count": len(documents), **style(system[1], documents)}
    result["reference_words"] = _mean_words([document.references[0] for document in documents])
    result |= {"references": combine, "most_references": max(len(d.references) for d in documents)}
    result["lead"] = measure(*lead_baseline(documents))[1]
    length = length or usual_words(documents)
    result["lead_at_length"] = measure("lead", [lead_words(d.article, length) for d in documents])[1]
    result["invented_numbers"] = invented_numbers(system[1], documents)
    if other is not None:
        theirs_NxM, result["against"] = measure(*other)
        differences_NxM = ours_NxM - theirs_NxM
        result["against"] |= {
            "difference": by_metric(differences_NxM.mean(0)),
            "difference_intervals": by_metric(intervals(differences_NxM, seed, (-100, 100))),
            "p_values": by_metric(p_values(differences_NxM, seed)),
        }
    return result


def aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def table(result: dict[str, Any]) -> str:
    """A `report`, for people."""

    def cells(means: dict[str, Any], bounds: dict[str, Any], sign: str = "") -> list[str]:
        return ["{:{s}.2f} [{:{s}.2f}, {:{s}.2f}]".format(means[m], *bounds[m], s=sign) for m in METRICS]

    other = result.get("against")
    rows = [["", *METRIC_TITLES, "words"]]
    systems = [
        result,
        *(result[key] for key in ("lead", "lead_at_length") if result[key]["system"] != result["system"]),
    ]
    for system in [*systems, other] if other else systems:
        rows.append([system["system"], *cells(system, system["intervals"]), f"{system['words']:.1f}"])
    if other:
        rows.append(["difference", *cells(other["difference"], other["difference_intervals"], "+"), ""])
        rows.append(["p (paired)", *(f"{other['p_values'][metric]:.4f}" for metric in METRICS), ""])
    notes = [
        "{count:,} articles; F1 × 100 with 95% intervals; references have {reference_words:.1f} words.",
        "Repeated trigrams: {repeated_trigrams:.1f}%. Not in the article: {novel_1grams:.1f}% of words, "
        "{novel_2grams:.1f}% of bigrams, {novel_3grams:.1f}% of trigrams.",
        "Summaries with a number that the article lacks: {invented_numbers:.1f}%.",
    ]
    if result["most_references"] > 1:
        notes.append("Articles have up to {most_references} references. " + _COMBINED[result["references"]])
    if result.get("trained_on"):
        notes.append("Left out: {trained_on:,} articles that the run was trained on.")
    return "\n".join([*aligned(rows), "", *(note.format(**result) for note in notes)])
