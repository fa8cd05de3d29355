"""`evaluate`: get summaries from a run, a baseline or a file, and have them scored."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ntsumm.data.readers import Columns, Document, read_predictions
from ntsumm.data.readers.names import split_called
from ntsumm.errors import UserError
from ntsumm.evaluation.baselines import AT_LENGTH, lead, usual_words
from ntsumm.evaluation.rouge import COMBINATIONS
from ntsumm.evaluation.scores import report
from ntsumm.inference.lines import checked_length
from ntsumm.progress import counted, say
from ntsumm.runs import remote
from ntsumm.runs.bundled import SHIPPED, is_shipped
from ntsumm.runs.corpora import comma_separated, open_texts
from ntsumm.storage import Location

_LEAD = re.compile(r"lead-?([1-9]\d?)", re.IGNORECASE)


def evaluate(
    data: Location,
    run: Location | Sequence[Location] | None = None,
    *,
    baseline: str | None = None,
    predictions: Location | None = None,
    against: Location | None = None,
    split: str | None = None,
    checkpoint: str = "best",
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    references: str = "best",
    words: int | None = None,
    article_column: str | None = None,
    summary_column: str | Sequence[str] | None = None,
    id_column: str | None = None,
    encoding: str | None = None,
) -> dict[str, Any]:
    """Score one of `run`, `baseline` and `predictions` on a split of `data`, by default test.

    With none of them, that is the shipped model. `against` is a second system of any of the three kinds, for
    a paired test. `checkpoint` and `settings` are as in `load`. Of several `references`, a score is that
    against the "best" or the "mean". Articles that a run is known to have been trained on are left out.
    The baselines are "lead3" and its like, and "lead" and "lexrank". Those two have the references' median
    length, or `words`, which also sets a run's length.
    The result has `rouge1`, `rouge2`, `rougeL`, `rougeLsum` (F1 × 100), `count` and more.
    For a list of runs it has one such result for each under `runs`, and their groups by recipe under `seeds`.
    """
    runs = list(run) if isinstance(run, Sequence) and not isinstance(run, str) else None
    if runs is not None and (not runs or against is not None):
        raise UserError("give one run with --against, or one or more without it")
    if sum(system is not None for system in (run, baseline, predictions)) > 1:
        raise UserError("give one system to score: --run, --baseline or --predictions")
    if seed < 0:
        raise UserError(f"the seed must be at least 0, not {seed}")
    if references not in COMBINATIONS:
        raise UserError(f"references are combined by {' or '.join(COMBINATIONS)}, not {references!r}")
    checked_length(None, words)
    source = open_texts(data, Columns(article_column, comma_separated(summary_column), id_column, encoding))
    if split is None and source.splits:
        split = source.splits[-1]
    documents, split = list(source.read(split)), split and split_called(split)
    referenced = [i for i, document in enumerate(documents) if document.references]
    if not referenced:
        raise UserError(f"{source.name} has no article with a reference summary")
    if len(referenced) < len(documents):
        say(f"{len(documents) - len(referenced):,} articles have no reference, and are not scored")

    given: dict[str, Any] = {"run": run, "baseline": baseline, "file": predictions}
    one = next((pair for pair in given.items() if pair[1] is not None), ("run", None))
    systems = [("run", name) for name in runs] if runs else [one]
    if against is not None:
        systems.append((_kind_of(against), against))
    scored = referenced
    for name in (name for kind, name in systems if kind == "run" and name is not None):
        scored = _new_to(name, documents, scored, source.name)
    kept = [documents[i] for i in scored]

    def system(kind: str, name: Location | None) -> tuple[str, list[str]]:
        if kind == "file":
            summaries = _from_file(str(name), documents, split, encoding)
            return str(name), [summaries[i] for i in scored]
        if kind == "baseline":
            return str(name), _from_baseline(str(name), kept, words)
        return str(name or SHIPPED), _from_run(name, kept, checkpoint, settings, words)

    notes = {
        "split": split,
        "without_reference": len(documents) - len(referenced),
        "trained_on": len(referenced) - len(scored),
    }
    if runs:
        from ntsumm.evaluation.comparison import seed_groups  # Only a run needs JAX.

        reports = [report(kept, system(*each), None, seed, references, words) for each in systems]
        return {"runs": reports, "seeds": seed_groups(runs, reports)} | notes
    other = system(*systems[1]) if against is not None else None
    return report(kept, system(*systems[0]), other, seed, references, words) | notes


def _new_to(run: Location, documents: list[Document], chosen: list[int], data: str) -> list[int]:
    """Those of the `chosen` documents that the run was not trained on."""
    from ntsumm.evaluation.overlap import trained_on  # Only a run needs JAX.

    seen = trained_on(run, [documents[i].article for i in chosen])
    if len(seen) == len(chosen):
        raise UserError(f"{run} was trained on all {len(seen):,} of these articles of {data}; give others")
    if seen:
        say(f"{len(seen):,} articles are left out, since {run} was trained on them")
    return [i for place, i in enumerate(chosen) if place not in seen]


def _kind_of(system: Location) -> str:
    if _LEAD.fullmatch(str(system)) or str(system).lower() in AT_LENGTH:
        return "baseline"
    is_run = is_shipped(system) or Path(remote.fetch(system, leave=("corpus/", "checkpoints/"))).is_dir()
    return "run" if is_run else "file"


def _from_run(
    run: Location | None,
    documents: list[Document],
    checkpoint: str,
    settings: Mapping[str, Any] | None,
    words: int | None,
) -> list[str]:
    from ntsumm.inference.summarizer import load  # Only a run needs JAX.

    summaries = load(run, checkpoint, settings).stream(
        (document.article for document in documents), words=words
    )
    return list(counted(summaries, "summarizing", len(documents)))


def _from_baseline(name: str, documents: list[Document], words: int | None) -> list[str]:
    if baseline := AT_LENGTH.get(name.lower()):
        words = words or usual_words(documents)
        return [baseline(document.article, words) for document in documents]
    if not (match := _LEAD.fullmatch(name)):
        raise UserError(
            f"unknown baseline {name!r}; give lead, lexrank, or lead3 with any number of sentences"
        )
    return [lead(document.article, int(match[1])) for document in documents]


def _read_predictions(path: Location, encoding: str | None) -> list[tuple[str | None, str]]:
    """`summarize` writes UTF-8, whatever the encoding of its data."""
    if encoding:
        with contextlib.suppress(UserError):
            return list(read_predictions(path, "utf-8"))
    return list(read_predictions(path, encoding))


def _from_file(path: str, documents: list[Document], split: str | None, encoding: str | None) -> list[str]:
    """Predictions go with articles by id, or in order if they have none."""
    predictions = _read_predictions(remote.fetch(path), encoding)
    while len(predictions) > len(documents) and predictions[-1] == (None, ""):  # Blank lines at the end.
        predictions.pop()
    ids = [id_ for id_, _ in predictions]
    # The reader numbers the repeats of an id, which another program's predictions will not have done.
    known = {document.id for document in documents}
    written = [base if (base := re.sub(r"#\d+$", "", d.id)) in known else d.id for d in documents]
    if ids == written or not any(ids):
        if len(predictions) != len(documents):
            raise UserError(f"{path} has {len(predictions):,} summaries for {len(documents):,} articles")
        return [summary for _, summary in predictions]
    by_id: dict[str | None, str] = {}
    for id_, summary in predictions:
        if by_id.setdefault(id_, summary) != summary:
            raise UserError(f"{path} has two different summaries for the id {id_!r}")
    # Summaries of a whole folder have the split before an id that an earlier split has too.
    choices = [(f"{split}/{d.id}", d.id, id_) for d, id_ in zip(documents, written, strict=True)]
    if missing := [names[1] for names in choices if by_id.keys().isdisjoint(names)]:
        raise UserError(
            f"{path} has no summary for {len(missing):,} articles, the first with id {missing[0]!r}"
        )
    return [next(by_id[name] for name in names if name in by_id) for names in choices]
