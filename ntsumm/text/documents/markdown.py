"""Markdown, through markdown-it-py."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.token import Token

from ntsumm.text.documents.plain import Decode, item, raised, unwrapped
from ntsumm.text.gaps import rejoined

_PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_FRONT_MATTER = re.compile(r"(---|\+\+\+)\n(?=\w++ ?[:=])(?:(?!\1|\.\.\.).*+\n)*+.*+")


def _inline_text(tokens: list[Token]) -> str:
    """Links keep their words. Pictures, tags and what is struck out go."""
    parts, struck, is_raised = [], 0, False
    for token in tokens:
        if token.type in ("s_open", "s_close"):
            struck += token.nesting
        elif token.type == "html_inline":
            is_raised = token.content == "<sup>" or (is_raised and token.content != "</sup>")
            parts.append(" " * token.content.startswith("<br"))
        elif token.type in ("softbreak", "hardbreak"):
            parts.append("\n")
        elif token.type in ("text", "code_inline") and not struck:
            parts.append(raised(token.content) if is_raised else token.content)
    return "".join(parts)


def paragraphs(data: bytes, name: str, decode: Decode) -> Iterator[str]:
    source = decode(data)
    if front_matter := _FRONT_MATTER.match(source):
        source = source[front_matter.end() :]
    in_table = opens_item = False
    for token in _PARSER.parse(source):
        if token.type in ("table_open", "table_close"):
            in_table = token.nesting > 0
        elif token.type in ("list_item_open", "list_item_close"):
            opens_item = token.nesting > 0
        elif token.type == "html_block":
            from ntsumm.text.documents.html import fragment_paragraphs

            yield from fragment_paragraphs(token.content)
        elif token.type == "inline" and not in_table:
            text = _inline_text(token.children or [])
            if not (opens_item and _is_contents_entry(token.children or [])):
                yield item(rejoined(text)) if opens_item else unwrapped(text)
            opens_item = False


def _is_contents_entry(tokens: list[Token]) -> bool:
    return (
        bool(tokens)
        and str(tokens[0].attrs.get("href", "")).startswith("#")
        and tokens[-1].type == "link_close"
    )
