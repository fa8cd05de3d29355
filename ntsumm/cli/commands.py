"""What each command adds to the Python API: its files, and what it prints."""

import collections
import itertools
import sys
from collections.abc import Iterator
from json import dumps
from pathlib import Path
from typing import Any

import ntsumm
from ntsumm.cli import process
from ntsumm.cli.output import check_output, is_summary, open_output
from ntsumm.data.corpus import Corpus
from ntsumm.data.readers import Columns, Document, Source, holds_one_document, read_text
from ntsumm.data.report import describe
from ntsumm.errors import UserError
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
    from ntsumm.training.presets import load_config

    process.set_up(load_config(options["preset"], options["settings"]).train.cpu_devices)
    outcome = ntsumm.train(**options)
    if outcome.finished:
        from ntsumm.evaluation.scores import report, table
        from ntsumm.training.validation import validation_documents

        model = ntsumm.load(outcome.run)
        documents = validation_documents(model.config, Corpus(outcome.corpus))
        summaries = model.summarize([document.article for document in documents])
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
    split: str | None,
    article_column: str | None,
    id_column: str | None,
    **model_options: Any,
) -> None:
    """One article with no `output` gives plain text; anything else gives JSONL."""
    process.set_up()
    columns = Columns(article_column, None, id_column)
    sources = [None if name == "-" else open_texts(name, columns) for name in files or ["-"]]
    if output is not None:
        check_output(output, sources, "summaries", is_summary)
    model = ntsumm.load(**model_options)
    documents = itertools.chain.from_iterable(_articles(source, split) for source in sources)
    to_read, to_label = itertools.tee(documents)
    summaries = counted(model.stream(document.article for document in to_read), "summarizing")
    if not _is_leader():
        collections.deque(zip(summaries, to_label, strict=True), maxlen=0)
        return
    if output is None and len(sources) == 1 and (sources[0] is None or holds_one_document(Path(files[0]))):
        print(*summaries)
        return
    with open_output(output) as file:
        for summary, document in zip(summaries, to_label, strict=True):
            print(dumps({"id": document.id, "summary": summary}, ensure_ascii=False), file=file)


def inspect(
    file: str,
    output: str,
    runs: list[str | None] | None,
    summary: str | None,
    id_: str | None,
    split: str | None,
    article_column: str | None,
    id_column: str | None,
    **model_options: Any,
) -> None:
    process.set_up()
    source = None if file == "-" else open_texts(file, Columns(article_column, None, id_column))
    check_output(output, [source], "a page of ntsumm inspect", page.is_first_line)
    document = next((found for found in _articles(source, split) if id_ in (None, found.id)), None)
    if document is None:
        raise UserError(f"{file} has no article with the id {id_!r}")
    given = None if summary is None else read_text(Path(remote.fetch(summary)).read_bytes(), summary).article
    traces = {}
    for run in runs or [None]:
        model, name = ntsumm.load(run, **model_options), run or SHIPPED
        traces[name] = model.trace(document.article)
        if given is not None:
            traces[f"{name}, given {summary}"] = model.trace(document.article, given)
    if _is_leader():
        with open_output(output) as opened:
            opened.write(page.document(traces))
        say(f"wrote {output}; open it in a browser")


def _articles(source: Source | None, split: str | None) -> Iterator[Document]:
    """Those of standard input, if there is no source."""
    if source is None:
        return iter([read_text(sys.stdin.buffer.read(), "stdin")])
    return source.read(split if source.splits else None, summaries=False)


def evaluate(json: bool, **options: Any) -> None:
    from ntsumm.evaluation.scores import table

    process.set_up()
    result = ntsumm.evaluate(**options)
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
