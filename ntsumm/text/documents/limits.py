"""How large a document may be. Past these, reading it would take minutes or gigabytes."""

from ntsumm.errors import UserError

MIB = 2**20
# PDF, DOCX and mail may be mostly pictures, which are not read.
MAX_BYTES = {
    "text": 50 * MIB,
    "markdown": 10 * MIB,
    "html": 10 * MIB,
    "pdf": 200 * MIB,
    "docx": 100 * MIB,
    "eml": 50 * MIB,
}
MAX_UNPACKED_BYTES = 200 * MIB
MAX_PAGES = 5000


def check_size(size: int, format: str, name: str) -> None:
    """Refuse a file by its size in bytes, which a caller can know without reading it."""
    if size > MAX_BYTES[format]:
        raise UserError(
            f"{name} is too large: it has {size / MIB:,.1f} MiB, "
            f"and the limit for {format} is {MAX_BYTES[format] // MIB} MiB"
        )
