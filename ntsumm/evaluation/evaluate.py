"""`evaluate`: get summaries from a run, a baseline or a file, and have them scored."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ntsumm.data.readers import Columns, Document, read_predictions
from ntsumm.data.readers.names import split_called
from ntsumm.errors import UserError
from ntsumm.evaluation.baselines import lead
from ntsumm.evaluation.scores import report
from ntsumm.progress import counted, say
from ntsumm.runs import remote
from ntsumm.runs.bundled import SHIPPED, is_shipped
from ntsumm.runs.corpora import open_texts
from ntsumm.storage import Location

_LEAD = re.compile(r"lead-?([1-9]\d?)", re.IGNORECASE)


def evaluate(
    data: Location,
    run: Location | None = None,
    *,
    baseline: str | None = None,
    predictions: Location | None = None,
    against: Location | None = None,
    split: str | None = None,
    checkpoint: str = "best",
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    article_column: str | None = None,
    summary_column: str | None = None,
    id_column: str | None = None,
) -> dict[str, Any]:
    """Score one of `run`, `baseline` ("lead3") and `predictions` on a split of `data`, by default test.

    With none of them, that is the shipped model. `against` is a second system of any of the three kinds, for
    a paired test. `checkpoint` and `settings` are as in `load`. The result has `rouge1`, `rouge2`, `rougeL`,
    `rougeLsum` (F1 × 100), `count` and more.
    """
    if sum(system is not None for system in (run, baseline, predictions)) > 1:
        raise UserError("give one system to score: --run, --baseline or --predictions")
    if seed < 0:
        raise UserError(f"the seed must be at least 0, not {seed}")
    source = open_texts(data, Columns(article_column, summary_column, id_column))
    if not source.splits:
        split = None
    elif split is None:
        split = "validation" if source.splits[-1] == "validation" else "test"
    documents, split = list(source.read(split)), split and split_called(split)
    scored = [i for i, document in enumerate(documents) if document.references]
    if not scored:
        raise UserError(f"{source.name} has no article with a reference summary")
    if len(scored) < len(documents):
        say(f"{len(documents) - len(scored):,} articles have no reference, and are not scored")

    def system(kind: str, name: Location | None) -> tuple[str, list[str]]:
        if kind == "run":
            summaries = _from_run(name, documents, checkpoint, settings)
        else:
            summaries = (_from_baseline if kind == "baseline" else _from_file)(str(name), documents)
        return str(name or SHIPPED), [summaries[i] for i in scored]

    other = None
    if against is not None:
        against = remote.fetch(against, leave=("corpus/",))
        other = system(_kind_of(against), against)
    given = {"run": run, "baseline": baseline, "file": predictions}
    kind = next((kind for kind, name in given.items() if name is not None), "run")
    ours = system(kind, given[kind])
    result = report([documents[i] for i in scored], ours, other, seed)
    return result | {"split": split, "without_reference": len(documents) - len(scored)}


def _kind_of(system: Location) -> str:
    if _LEAD.fullmatch(str(system)):
        return "baseline"
    return "run" if is_shipped(system) or Path(system).is_dir() else "file"


def _from_run(
    run: Location | None, documents: list[Document], checkpoint: str, settings: Mapping[str, Any] | None
) -> list[str]:
    from ntsumm.inference.summarizer import load  # Only a run needs JAX.

    summaries = load(run, checkpoint, settings).stream(document.article for document in documents)
    return list(counted(summaries, "summarizing", len(documents)))


def _from_baseline(name: str, documents: list[Document]) -> list[str]:
    if not (match := _LEAD.fullmatch(name)):
        raise UserError(f"unknown baseline {name!r}; give lead3, or lead with another number of sentences")
    return [lead(document.article, int(match[1])) for document in documents]


def _from_file(path: str, documents: list[Document]) -> list[str]:
    """Predictions go with articles by id, or in order if they have none."""
    predictions = list(read_predictions(remote.fetch(path)))
    while len(predictions) > len(documents) and predictions[-1] == (None, ""):  # Blank lines at the end.
        predictions.pop()
    ids = [id_ for id_, _ in predictions]
    if ids == [document.id for document in documents] or not any(ids):
        if len(predictions) != len(documents):
            raise UserError(f"{path} has {len(predictions):,} summaries for {len(documents):,} articles")
        return [summary for _, summary in predictions]
    by_id: dict[str | None, str] = {}
    for id_, summary in predictions:
        if by_id.setdefault(id_, summary) != summary:
            raise UserError(f"{path} has two different summaries for the id {id_!r}")
    if missing := [document.id for document in documents if document.id not in by_id]:
        raise UserError(
            f"{path} has no summary for {len(missing):,} articles, the first with id {missing[0]!r}"
        )
    return [by_id[document.id] for document in documents]
