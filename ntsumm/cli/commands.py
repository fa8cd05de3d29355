"""What each command adds to the Python API: its files, and what it prints."""

import collections
import itertools
import operator
import os
import time
from collections.abc import Iterable, Iterator
from json import dumps
from typing import Any

import ntsumm
from ntsumm.cli import process
from ntsumm.cli.output import check_output, open_output, summary_writer
from ntsumm.data.corpus import Corpus
from ntsumm.data.readers import Columns, Document, Source, open_source, open_stdin
from ntsumm.data.readers.source import Skip, chained
from ntsumm.data.report import describe
from ntsumm.errors import UserError
from ntsumm.inference.lines import checked_length
from ntsumm.inspection import page
from ntsumm.progress import counted, say
from ntsumm.runs import remote
from ntsumm.runs.bundled import SHIPPED
from ntsumm.runs.corpora import open_texts

EXAMPLES_SHOWN = 4


def _is_leader() -> bool:
    """Every process of a pod computes, and one prints."""
    from ntsumm import parallel

    return parallel.is_leader()


def train(**options: Any) -> None:
    """A finished run shows its best model's scores on the validation split, and a few summaries."""
    options["started"] = time.monotonic()  # Importing JAX is part of a budget.
    from ntsumm.training.presets import load_config

    process.set_up(load_config(options["preset"], options["settings"]).train.cpu_devices)
    outcome = ntsumm.train(**{name: value for name, value in options.items() if value is not None})
    if outcome.finished:
        from ntsumm.evaluation.scores import report, table
        from ntsumm.runs.folder import Run
        from ntsumm.training.validation import validation_documents

        documents = validation_documents(Run.open(outcome.run).config, Corpus(outcome.corpus))
        summaries = outcome.summaries or ntsumm.load(outcome.run).summarize(
            [document.article for document in documents]
        )
        if not _is_leader():
            return
        for i in range(0, len(documents), -(-len(documents) // EXAMPLES_SHOWN)):
            texts = {
                "article": documents[i].article,
                "reference": documents[i].references[0],
                "summary": summaries[i],
            }
            for label, text in texts.items():
                line = " ".join(text.split())
                print(f"{label:>9}: {line[:150] + ' …' if label == 'article' and len(line) > 150 else line}")
            print()
        print("On the validation split:")
        print(table(report(documents, (str(outcome.run), summaries))))


def summarize(
    files: list[str],
    output: str | None,
    overwrite: bool,
    split: str | None,
    form: str | None,
    sentences: int | None,
    words: int | None,
    with_sources: bool,
    article_column: str | None,
    id_column: str | None,
    encoding: str | None,
    **model_options: Any,
) -> None:
    """One document with no `output` is printed as plain text, and several as JSONL."""
    if files.count("-") > 1:
        raise UserError("standard input (-) can be read only once")
    checked_length(sentences, words)
    unread: list[UserError] = []

    def skip(error: UserError) -> None:
        unread.append(error)
        say(f"ntsumm: {error}")

    columns, several = Columns(article_column, None, id_column, encoding), len(files) > 1
    sources = [
        _open(name, columns, form, skip if several or os.path.isdir(name) else None)
        for name in files or ["-"]
    ]
    is_lone = not several and sources[0].lone_id is not None
    process.set_up(brief=is_lone)
    write = summary_writer(output, with_sources)
    if output is not None:
        check_output(output, sources, overwrite)
    documents = _articles(sources, split)
    # Most mistakes in the input show here, before the wait for the model.
    if first := next(documents, None):
        model = ntsumm.load(**model_options)
        to_read, to_label = itertools.tee(itertools.chain([first], documents))
        found = model.with_sources(
            (document.article for document in to_read), sentences=sentences, words=words
        )
        rows = (
            {"id": document.id, "summary": summary} | ({"sources": places} if with_sources else {})
            for (summary, places), document in zip(counted(found, "summarizing"), to_label, strict=True)
        )
        if not _is_leader():
            collections.deque(rows, maxlen=0)
        elif output is None and is_lone and not with_sources:
            print(*(row["summary"] for row in rows))
        else:
            with open_output(output, overwrite) as file:
                write(rows, file)
    if unread:
        raise UserError(
            f"{len(unread):,} of the files could not be read" + "; the rest are summarized" * bool(first)
        )


def inspect(
    file: str,
    output: str,
    overwrite: bool,
    runs: list[str | None] | None,
    summary: str | None,
    id_: str | None,
    split: str | None,
    form: str | None,
    article_column: str | None,
    id_column: str | None,
    encoding: str | None,
    **model_options: Any,
) -> None:
    process.set_up(brief=True)
    sources = [_open(file, Columns(article_column, None, id_column, encoding), form)]
    given = None
    if summary is not None:
        sources.append(open_source(remote.fetch(summary), Columns(encoding=encoding), "txt"))
        if sources[1].lone_id is None:
            raise UserError(f"{summary} is a folder; give --summary a text file")
        given = next(sources[1].read(summaries=False)).article
    check_output(output, sources, overwrite, page.is_first_line)
    documents = sources[0].read(split, summaries=False)
    document = next((found for found in documents if id_ in (None, found.id)), None)
    if document is None:
        raise UserError(f"{file} has no article with the id {id_!r}")
    traces = {}
    for run in runs or [None]:
        model, name = ntsumm.load(run, **model_options), run or SHIPPED
        traces[name] = model.trace(document.article)
        if given is not None:
            traces[f"{name}, given {summary}"] = model.trace(document.article, given)
    if _is_leader():
        check_output(output, sources, overwrite, page.is_first_line)  # A file may have appeared since.
        with open_output(output, overwrite=True) as opened:
            opened.write(page.document(traces).encode(errors="replace"))
        say(f"wrote {output}; open it in a browser")


def _open(name: str, columns: Columns, form: str | None, skip: Skip = None) -> Source:
    return open_stdin(columns, form) if name == "-" else open_texts(name, columns, form, skip)


def _articles(sources: list[Source], split: str | None) -> Iterator[Document]:
    """With distinct ids. Documents whose files have the same name go by their paths."""
    names = collections.Counter(source.lone_id for source in sources)
    groups: list[tuple[str, Iterable[Document]]] = []
    for source in sources:
        documents = source.read(split, summaries=False)
        if (name := source.lone_id) is not None and names[name] > 1:
            documents = map(operator.methodcaller("_replace", id=source.name), documents)
        groups.append((source.name, documents))
    return chained(groups)


def evaluate(json: bool, run: list[str] | None, **options: Any) -> None:
    process.set_up()
    if run and len(run) > 1:
        from ntsumm.evaluation.comparison import table_of_runs as table
    else:
        from ntsumm.evaluation.scores import table

    result = ntsumm.evaluate(run=run[0] if run and len(run) == 1 else run, **options)
    ran_a_model = options["baseline"] is None and options["predictions"] is None
    if ran_a_model and not _is_leader():
        return
    print(
        dumps(result)
        if json
        else f"On the {result['split']} split:\n" * bool(result["split"]) + table(result)
    )


def export(**options: Any) -> None:
    ntsumm.export(**options)


def prepare(json: bool, **options: Any) -> None:
    report = ntsumm.prepare(**options)
    print(dumps(report) if json else describe(report))
