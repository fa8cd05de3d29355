"""CNN/DailyMail's original form: an article, then each highlight after an `@highlight` line."""

import re
from collections.abc import Iterator
from pathlib import Path

from ntsumm.data.readers.columns import Fields
from ntsumm.data.readers.documents import Row
from ntsumm.data.readers.names import stem
from ntsumm.data.readers.streams import text_blocks, whole_text

_HIGHLIGHT_MARK = re.compile(r"^[^\S\n]*@highlight\b", re.MULTILINE)


def read_rows(path: Path, fields: Fields) -> Iterator[Row]:
    article, *highlights = _HIGHLIGHT_MARK.split(whole_text(text_blocks(path), str(path)))
    sentences = [" ".join(highlight.split()) for highlight in highlights]
    yield Row(str(path), {"id": stem(path), "article": article, "highlights": sentences})
