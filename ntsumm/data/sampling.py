"""A part of a training split that is too large to use."""

import itertools
from collections.abc import Callable, Iterator

from ntsumm.data.readers import Document

# The sample is spread over at most this many times its own size. Even reading on would take too long.
SPREAD = 10


def evenly_spaced(read: Callable[[], Iterator[Document]], characters: int) -> Iterator[Document | None]:
    """About so many characters of articles, with None for each one that is passed over.

    The start of a split would not do, since it is often in order of publisher or date.
    """
    count = size = 0
    for document in read():
        count, size = count + 1, size + len(document.article)
        if size >= SPREAD * characters and count > 1:
            break
    kept = min(count, max(2, count * characters // max(size, 1)))
    for place, document in enumerate(itertools.islice(read(), count)):
        yield document if place * kept % count < kept else None
