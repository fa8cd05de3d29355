"""What a prepared corpus holds, and how it fits a model's lengths and vocabulary."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ntsumm.config import Config
from ntsumm.data.corpus import Corpus
from ntsumm.text.vocabulary import Vocabulary


def report_on(corpus: Corpus, config: Config, vocabulary: Vocabulary) -> dict[str, Any]:
    """What was kept, and how the pairs fit a model's lengths and vocabulary."""
    unknown = corpus.numbering(vocabulary) >= len(vocabulary)
    report = {key: corpus.manifest[key] for key in ("pairs", "dropped", "overlap", "validation_carved")}
    for name, lengths, limit, side in (
        ("articles", corpus.article_lengths, config.data.source_length, 0),
        ("summaries", corpus.summary_lengths, config.data.target_length * config.data.parts, 1),
    ):
        held_out = corpus.read(2 * corpus.validation + side)
        report[name] = {
            "median_tokens": int(np.median(lengths[corpus.train])),
            "most_tokens": int(lengths[corpus.train].max()),
            "limit": limit,
            "truncated": float((lengths[corpus.train] > limit).mean()),
            "unknown": float(np.concatenate([unknown[text] for text in held_out]).mean()),
        }
    return report | {"vocabulary": len(vocabulary), "skimmed": bool(config.model.skimmer)}


def listed(counts: Mapping[str, int]) -> str:
    """`1,200 train, 60 validation`, or `none`."""
    return ", ".join(f"{count:,} {what}" for what, count in counts.items()) or "none"


def describe(report: dict[str, Any]) -> str:
    """A corpus's report, for people."""
    carved = " (validation carved out of train)" if report["validation_carved"] else ""
    lines = [
        f"pairs kept: {listed(report['pairs'])}{carved}",
        f"dropped: {listed(report['dropped'])}",
        f"overlap: {listed(report['overlap'])}",
    ]
    for name in ("articles", "summaries"):
        cut = "skimmed to passages of" if name == "articles" and report["skimmed"] else "truncated at"
        lines.append(
            "{name}: median {median_tokens:,} tokens, longest {most_tokens:,}; {truncated:.1%} {cut} "
            "{limit}; {unknown:.1%} unknown words in validation".format(name=name, cut=cut, **report[name])
        )
    return "\n".join([*lines, f"vocabulary: {report['vocabulary']:,} words"])
