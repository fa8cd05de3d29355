"""Which column holds the article, the summary, the id and the split."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from ntsumm.errors import UserError


class Columns(NamedTuple):
    """What the user said of the data. None leaves it to be found. `summary` may be `a,b,c`."""

    article: str | None = None
    summary: str | None = None
    id: str | None = None
    encoding: str | None = None


class Field(NamedTuple):
    """One value to take from every row, and how to find its column."""

    role: str
    # Earlier groups win, so that `source` (often the publisher) gives way to `article`.
    # Two columns from one group are ambiguous.
    usual_names: tuple[tuple[str, ...], ...]
    remedy: str
    given_name: str | None = None
    required: bool = True
    several: bool = False


Fields = tuple[Field, ...]

ARTICLE = Field(
    "article",
    (
        ("article", "document", "text", "dialogue", "article_text", "content", "body", "story"),
        ("source", "src", "input"),
    ),
    "name it with --article-column",
)
SUMMARY = Field(
    "summary",
    (
        ("highlights", "summary", "summaries", "abstract", "abstract_text", "tldr"),
        ("target", "targets", "tgt", "reference", "references"),
    ),
    "name it with --summary-column",
    several=True,
)
ID = Field(
    "id",
    (("id",), ("article_id",), ("doc_id",), ("paper_id",)),
    "name it with --id-column",
    required=False,
)
SPLIT = Field(
    "split", (("split",), ("split_name", "data_split", "dataset_split")), "keep one", required=False
)
# Beside a column of predictions, `summary` is the reference.
PREDICTION = Field(
    "prediction",
    (("prediction", "predictions", "predicted_summary", "generated_summary", "hypothesis"), ("summary",)),
    "have exactly one column named prediction or summary",
)

_LIST_SUFFIXES = ("sentences", "alternatives")
_COLUMNS_OF_ALTERNATIVES = {"target", "targets", "tgt", "reference", "references", "summaries", "tldr"}


def document_fields(columns: Columns, summaries: bool) -> Fields:
    article = ARTICLE._replace(given_name=columns.article)
    summary = SUMMARY._replace(given_name=split_list_suffix(columns.summary)[0])
    identifier = ID._replace(given_name=columns.id, required=columns.id is not None)
    return (article, summary, identifier, SPLIT) if summaries else (article, identifier, SPLIT)


def split_list_suffix(summary_option: str | None) -> tuple[str | None, str | None]:
    """Parts `NAME:sentences` or `NAME:alternatives` into the column's name and what its lists mean."""
    name, colon, suffix = (summary_option or "").rpartition(":")
    if colon and suffix in _LIST_SUFFIXES:
        return name or None, suffix
    return summary_option, None


def lists_are_alternatives(column: str, summary_option: str | None) -> bool:
    """Whether a list in this summary column holds whole references, not the sentences of one."""
    suffix = split_list_suffix(summary_option)[1]
    return suffix == "alternatives" if suffix else _unnumbered(column) in _COLUMNS_OF_ALTERNATIVES


def holds_fields(names: Sequence[str], fields: Fields) -> bool:
    return all(
        _candidates(names, field, fields) or _several(names, field) for field in fields if field.required
    )


def match_columns(names: Sequence[str], fields: Fields, place: str) -> dict[str, list[str]]:
    """Maps each field's role to its columns among `names`. An absent optional field is left out."""
    matched = {}
    for field in fields:
        found = _candidates(names, field, fields)
        if len(found) > 1:
            remedy = field.remedy if len(set(map(_fold, found))) > 1 else "rename one"
            raise UserError(f"{place}: several columns could be the {field.role}: {_listed(found)}; {remedy}")
        if found := found or _several(names, field):
            matched[field.role] = found
        elif field.required:
            missing = f"column {field.given_name!r}" if field.given_name else f"{field.role} column"
            raise UserError(f"{place}: no {missing} among {_listed(names)}; {field.remedy}")
    return matched


def _candidates(names: Sequence[str], field: Field, fields: Fields) -> list[str]:
    if field.given_name is not None:
        exact = [name for name in names if name == field.given_name]
        return exact or [name for name in names if _fold(name) == _fold(field.given_name)]
    taken = {_fold(other.given_name) for other in fields if other.given_name}
    for group in field.usual_names:
        if found := [name for name in names if _fold(name) in group and _fold(name) not in taken]:
            return found
    return []


def _several(names: Sequence[str], field: Field) -> list[str]:
    """All the columns of `--summary-column a,b`, or else numbered ones such as `summary1`, `summary2`."""
    if not field.several:
        return []
    if field.given_name is not None:
        by_fold = {_fold(name): name for name in names}
        wanted = dict.fromkeys(map(_fold, field.given_name.split(",")))
        return [by_fold[name] for name in wanted] if wanted.keys() <= by_fold.keys() else []
    groups = ([name for name in names if _unnumbered(name) == usual] for usual in sum(field.usual_names, ()))
    return next(filter(None, groups), [])


def _unnumbered(name: str) -> str:
    return re.sub(r"_?\d+$", "", _fold(name))


def _fold(name: str) -> str:
    """Makes ` Article Text` and `article_text` the same name."""
    return "_".join(unicodedata.normalize("NFC", name).casefold().replace("-", " ").split())


def _listed(names: Sequence[str]) -> str:
    shown = ", ".join(repr(name[:40]) for name in names[:20]) or "no columns"
    return shown + (", ..." if len(names) > 20 else "")
