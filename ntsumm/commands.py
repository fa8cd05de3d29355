"""What each command adds to the Python API: its files, and what it prints."""

import collections
import contextlib
import itertools
import os
import sys
from collections.abc import Iterator
from json import dumps, loads
from pathlib import Path
from typing import IO, Any

import ntsumm
from ntsumm import remote
from ntsumm.data.corpus import Corpus, describe, open_texts
from ntsumm.data.sources import Columns, holds_one_document, read_text
from ntsumm.errors import UserError
from ntsumm.progress import counted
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
        if remote.is_remote(output):
            raise UserError("--output must be a local file")
        _check_output(Path(output), [path for source in sources if source for path in source.files()])
    model = ntsumm.load(**model_options)
    documents = itertools.chain.from_iterable(
        source.read(split if source.splits else None, summaries=False)
        if source
        else [read_text(sys.stdin.buffer.read(), "stdin")]
        for source in sources
    )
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


def _check_output(output: Path, inputs: list[Path]) -> None:
    """Only earlier output may be replaced: a slip of the keyboard must not cost the user a corpus."""
    if not output.is_file() or output.stat().st_size == 0:
        if output.is_dir():
            raise UserError(f"the output {output} is a folder; give a file")
        return
    if any(output.samefile(path) for path in inputs):
        raise UserError(f"the output {output} is also an input; give another file")
    with output.open("rb") as file:
        first_line = file.readline(1 << 20)
    with contextlib.suppress(ValueError, TypeError):
        if list(loads(first_line)) == ["id", "summary"]:
            return
    raise UserError(f"the output {output} already holds something other than summaries; give another file")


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
    if options["run"] is not None and not _is_leader():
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
