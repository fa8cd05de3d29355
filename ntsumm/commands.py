"""What each command adds to the Python API: its files, and what it prints."""

import collections
import contextlib
import itertools
import os
import sys
from collections.abc import Callable, Iterator
from json import dumps, loads
from pathlib import Path
from typing import IO, Any

import ntsumm
from ntsumm import page, remote
from ntsumm.bundled import SHIPPED
from ntsumm.data.corpus import Corpus, open_texts
from ntsumm.data.report import describe
from ntsumm.data.sources import Columns, Document, Source, holds_one_document, read_text
from ntsumm.errors import UserError
from ntsumm.progress import counted, say
from ntsumm.storage import staged

EXAMPLES_SHOWN = 4


def _cache_compilations() -> None:
    """Never in a run folder, since a compiled program is code. JAX reads these variables on import."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "ntsumm")
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.1")


def _is_leader() -> bool:
    """Every process of a pod computes, and one prints."""
    from ntsumm import parallel

    return parallel.is_leader()


def train(**options: Any) -> None:
    """A finished run shows its best model's scores on the validation split, and a few summaries."""
    _cache_compilations()
    outcome = ntsumm.train(**options)
    if outcome.finished:
        from ntsumm import evaluation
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
        print(evaluation.table(evaluation.report(documents, (str(outcome.run), summaries))))


def summarize(
    files: list[str],
    output: str | None,
    split: str | None,
    article_column: str | None,
    id_column: str | None,
    **model_options: Any,
) -> None:
    """One article with no `output` gives plain text; anything else gives JSONL."""
    _cache_compilations()
    columns = Columns(article_column, None, id_column)
    sources = [None if name == "-" else open_texts(name, columns) for name in files or ["-"]]
    if output is not None:
        _check_output(output, sources, "summaries", _is_summary)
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
    with _opened(output) as file:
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
    _cache_compilations()
    source = None if file == "-" else open_texts(file, Columns(article_column, None, id_column))
    _check_output(output, [source], "a page of ntsumm inspect", page.is_first_line)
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
        with _opened(output) as opened:
            opened.write(page.document(traces))
        say(f"wrote {output}; open it in a browser")


def _articles(source: Source | None, split: str | None) -> Iterator[Document]:
    """Those of standard input, if there is no source."""
    if source is None:
        return iter([read_text(sys.stdin.buffer.read(), "stdin")])
    return source.read(split if source.splits else None, summaries=False)


def _check_output(
    name: str, sources: list[Source | None], kind: str, is_first_line: Callable[[bytes], bool]
) -> None:
    """Only earlier output may be replaced: a slip of the keyboard must not cost the user a corpus."""
    if remote.is_remote(name):
        raise UserError("--output must be a local file")
    output = Path(name)
    if not output.is_file() or output.stat().st_size == 0:
        if output.is_dir():
            raise UserError(f"the output {output} is a folder; give a file")
        return
    if any(output.samefile(path) for source in sources if source for path in source.files()):
        raise UserError(f"the output {output} is also an input; give another file")
    with output.open("rb") as file:
        if not is_first_line(file.readline(1 << 20)):
            raise UserError(
                f"the output {output} already holds something other than {kind}; give another file"
            )


def _is_summary(line: bytes) -> bool:
    with contextlib.suppress(ValueError, TypeError):
        return list(loads(line)) == ["id", "summary"]
    return False


@contextlib.contextmanager
def _opened(output: str | None) -> Iterator[IO[str]]:
    if output is None or Path(output).is_char_device() or Path(output).is_fifo():
        with (
            contextlib.nullcontext(sys.stdout)
            if output is None
            else open(output, "w", encoding="utf-8") as file
        ):
            yield file
    else:
        with staged(Path(output).resolve()) as draft, draft.open("w", encoding="utf-8") as file:
            yield file


def evaluate(json: bool, **options: Any) -> None:
    from ntsumm.evaluation import table

    _cache_compilations()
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
