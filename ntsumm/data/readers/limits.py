"""How much text one document may hold."""

from ntsumm.errors import UserError

MAX_DOCUMENT_CHARS = 10_000_000

# A record as stored is longer than its article: JSON spends six characters on an escaped one,
# and there are other fields. Readers stop buffering at this size.
MAX_RECORD_SIZE = 8 * MAX_DOCUMENT_CHARS


def too_long(place: str) -> UserError:
    return UserError(
        f"{place}: the document is over the limit of {MAX_DOCUMENT_CHARS:,} characters; split or shorten it"
    )
