"""Mail: the new message, without quoted history or signature."""

import email
import email.policy
import io
import re
from email.message import EmailMessage

from ntsumm.errors import UserError
from ntsumm.text.documents.plain import Decode

# "On Monday, Ann <ann@example.com> wrote:" in any language: it has a date or an address, and ends in a colon.
_ATTRIBUTION = re.compile(r"(?=.{0,200}(?:\d:\d\d|@|\b20\d\d\b|wrote:)).{1,300}+(?<=[:：])$")
_WROTE = re.compile(r"On .{1,300}+(?<= wrote:)$")
_RULE = re.compile(
    r"(?i)-{2,}+ ?(?:original|forwarded|ursprüngliche|message d'origine)"
    r"|_{20}|begin forwarded message"
)
_FIELD = re.compile(r"\*?[^\W\d]{1,12}(?: [^\W\d]{1,9})? ?:\*? ")
_SENDER = re.compile(r"\*?(?:From|Von|De|Da|Van|Från|Fra|Od) ?:")
_SIGNATURE = re.compile(r"-- ?$|Sent from my \w|Get Outlook for ")
_FAREWELL = re.compile(
    r"(?i)(?:(?:many |with )?thanks(?: again)?|thank you|(?:best|kind|warm|with best) (?:regards|wishes)"
    r"|regards|best|all the best|cheers|(?:yours )?(?:sincerely|faithfully)|yours(?: truly)?|cordialement"
    r"|(?:mit freundlichen|viele|beste) grüßen?|saludos)[,!.]?$"
)
_QUOTED_HTML = (
    "//blockquote[@type='cite']|//*[contains(@class, 'gmail_quote') or contains(@class, 'gmail_signature')"
    " or contains(@class, 'moz-cite-prefix') or contains(@class, 'moz-signature') or @id='Signature'"
    " or contains(@class, 'yahoo_quoted')]"
)
# A name is no longer than this, in words.
LONGEST_NAME = 5


def _body(part: EmailMessage, decode: Decode) -> str:
    payload = part.get_payload(decode=True)
    assert isinstance(payload, bytes)
    try:
        text = io.TextIOWrapper(io.BytesIO(payload), part.get_content_charset() or "unknown").read()
    except (LookupError, ValueError):  # It names no encoding, or a wrong one.
        text = decode(payload)
    if part.get_content_subtype() == "html":
        from ntsumm.text.documents.html import element_paragraphs, parse

        root = parse(text)
        for quoted in root.xpath(_QUOTED_HTML):
            quoted.tag = "pre"  # Which is not read.
        return "\n\n".join(text for _, text in element_paragraphs(root))
    if str(part.get_param("format")).lower() == "flowed":  # A space at a line's end marks a wrap (RFC 3676).
        joint = "" if str(part.get_param("delsp")).lower() == "yes" else " "
        text = re.sub(r"(?<!\n--) \n(?![>\n])", joint, text)
    return text


def _opens_history(lines: list[str], i: int) -> bool:
    """Whether an earlier message starts here with no ">" before its lines."""
    if _SENDER.match(lines[i]):
        return sum(bool(_FIELD.match(line)) for line in lines[i : i + 5]) >= 3
    return bool(_RULE.match(lines[i]) or _WROTE.match(lines[i]))


def _without_quotes(lines: list[str]) -> list[str]:
    """Answers between quoted lines stay."""
    kept: list[str] = []
    for line in lines:
        if not line.startswith(">"):
            kept.append(line)
            continue
        while kept and not kept[-1].strip():
            kept.pop()
        if kept and _ATTRIBUTION.match(kept[-1]):
            wrapped = len(kept) > 1 and kept[-2].startswith("On ") and not kept[-1].startswith("On ")
            del kept[-1 - wrapped :]
        kept.append("")
    return kept


def _is_farewell(lines: list[str], i: int) -> bool:
    """Whether a line such as "Thanks," has only a name after it, and so is not how the message opens."""
    if not _FAREWELL.match(lines[i]):
        return False
    name = next((line for line in lines[i + 1 : i + 4] if line), "")
    return len(name.split()) <= LONGEST_NAME and not name.endswith((".", "?", ":")) and any(lines[:i])


def _new_message(text: str) -> str:
    lines = _without_quotes([line.rstrip() for line in text.split("\n")])
    start = 0
    for i, line in enumerate(lines):
        history = _opens_history(lines, i)
        if history and not any(lines[start:i]):
            # Nothing was added to what is forwarded, so that is the message.
            start = next((j for j in range(i + 1, min(i + 12, len(lines))) if not lines[j]), i + 1)
        elif i >= start and (history or _SIGNATURE.match(line) or _is_farewell(lines, i)):
            return "\n".join(lines[start:i])
    return "\n".join(lines[start:])


def paragraphs(data: bytes, name: str, decode: Decode) -> list[str]:
    try:
        message = email.message_from_bytes(data.removeprefix(b"\xef\xbb\xbf"), policy=email.policy.default)
        is_mail = any(field in message for field in ("from", "to", "subject", "date", "content-type"))
        part = message.get_body(("plain", "html"))
    except (RecursionError, ValueError, IndexError, AttributeError) as error:
        raise UserError(f"{name} is damaged, or is not a mail message") from error
    if not is_mail:
        raise UserError(f"{name} is damaged, or is not a mail message: it has no From, To or Subject")
    if not isinstance(part, EmailMessage):
        raise UserError(f"{name} has no text: it is encrypted, or holds only attachments")
    return re.split(r"\n{2,}+", _new_message(_body(part, decode)))
