"""Which encoding a text is in, or a refusal where its bytes do not say."""

import re

import chardet

from ntsumm.errors import UserError
from ntsumm.progress import say

_WESTERN = "cp1252"
# chardet names others, such as Mac Roman and DOS's, with confidence for text that is in Windows-1252.
_TRUSTED = re.compile(r"cp(125.|874|932|949)|iso8859-[27]|(gb|big5|euc|shift_jis|koi8).*")
# chardet weighs only the first 16 KB, and ASCII far from any other byte tells it nothing.
_FAR_ASCII = re.compile(rb"(?<=[\0-\x7f]{32})[\0-\x7f]{32}(?=[\0-\x7f]{32})")
_WESTERN_IN_UTF8 = re.compile(rb"[\xc2\xc3][\x80-\xbf]|\xe2\x80")


def encoding_of(block: bytes, name: str, line: int) -> str:
    """From the first block that is not all ASCII, which starts on `line` of the text called `name`."""
    guess = chardet.detect(_FAR_ASCII.sub(b"", block), compat_names=False, prefer_superset=True)
    found = guess["encoding"]
    if found and found.startswith(("utf-8", "utf-16", "utf-32")):
        return found
    # UTF-8 that is damaged or mixed fails by line when it is decoded. Any other reading would garble it all.
    if 2 * _high_bytes(block.decode(errors="ignore").encode()) > _high_bytes(block):
        return "utf-8"
    if found is None:
        raise UserError(f"{name}: not text in a known encoding; save it as UTF-8")
    if block.decode(found, "replace") == block.decode(_WESTERN, "replace"):
        if _WESTERN_IN_UTF8.search(block):
            return "utf-8"
        found = _WESTERN
    elif guess["confidence"] < chardet.MINIMUM_THRESHOLD or not _TRUSTED.fullmatch(found):
        line += next(i for i, text in enumerate(block.split(b"\n")) if not text.isascii())
        raise UserError(
            f"{name}, line {line}: not UTF-8, and it could be {_WESTERN}, {found} or another encoding; "
            'save it as UTF-8 (in Excel, "CSV UTF-8")'
        )
    say(f"{name} is not UTF-8; reading it as {found}")
    return found


def _high_bytes(data: bytes) -> int:
    return len(data.translate(None, bytes(range(128))))
