"""Mail's envelopes: mbox separators, encoded headers and MIME parts."""

import codecs
import email.errors
import email.header
import email.parser
import email.policy
import re
from collections.abc import Iterator
from email.message import Message
from typing import Any

from netvet.series import limits
from netvet.series.diff import find_diff

#: Not every writer escapes a body line that starts with `From `, so a separator also needs a time
#: of day (or nothing at all) and a header after it.
SEPARATOR = re.compile(
    rb"^From (?:[^\n]{0,200}\d:\d\d[^\n]{0,60}|\S{0,200}\r?)\n(?=>?From |[!-9;-~]{1,80}:)", re.M
)
HEADER_LINE = re.compile(rb"[!-9;-~]{1,80}:")
#: git format-patch and Patchwork leave `From ` lines as they are.
UNESCAPED = re.compile(rb"From (patchwork|[0-9a-f]{40,64}) ")


class _Policy(email.policy.Compat32):
    def header_fetch_parse(self, name: str, value: str) -> Any:
        # The standard library takes quadratic time over a header's parameters.
        return super().header_fetch_parse(name, value[:1000])


def starts_like_mail(data: bytes) -> bool:
    head = re.split(rb"\n\r?\n", data[: limits.MAX_HEADER_BYTES].lstrip(), maxsplit=1)[0]
    if SEPARATOR.match(head):
        return True
    return bool(HEADER_LINE.match(head) and re.search(rb"^(subject|from):", head, re.I | re.M))


def split_mbox(data: bytes, origin: str) -> list[bytes]:
    """Each message without its separator. Text before the first separator is one too."""
    separators = []
    for found in SEPARATOR.finditer(data):
        separators.append(found)
        limits.check_count(len(separators), origin)
    starts = [found.start() for found in separators] + [len(data)]
    messages = [data[: starts[0]]]
    for found, end in zip(separators, starts[1:], strict=True):
        message = data[found.end() : end]
        if not UNESCAPED.match(found[0]):
            message = re.sub(rb"(?m)^>(>*From )", rb"\1", message)
        messages.append(message)
    return [message.lstrip(b"\r\n") for message in messages if message.strip()]


def parse_message(raw: bytes, origin: str) -> Message:
    if raw.partition(b"\n")[0].endswith(b"\r"):
        raw = raw.replace(b"\r\n", b"\n")
    head = raw.partition(b"\n\n")[0]
    limits.check_size(len(head), f"a mail header in {origin}", limits.MAX_HEADER_BYTES)
    return email.parser.BytesParser(policy=_Policy()).parsebytes(raw)


def to_text(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeError:
        return data.decode("cp1252", errors="replace")


def header(message: Message, name: str) -> str:
    """Decoded and on one line; empty where there is none."""
    raw = next((value for key, value in message.raw_items() if key.lower() == name), "")
    data = _to_utf8(raw.encode("ascii", "surrogateescape"), _charset(message))
    return decode_words(to_text(data))


def decode_words(text: str) -> str:
    """Undoes RFC 2047's `=?utf-8?q?...?=`, and drops what could drive a terminal."""

    def decode(found: re.Match[str]) -> str:
        try:
            return "".join(
                to_text(_to_utf8(data, charset)) if isinstance(data, bytes) else data
                for data, charset in email.header.decode_header(found[0])
            )
        except (email.errors.HeaderParseError, ValueError):
            return found[0]

    word = r"=\?[\w.*-]{1,40}\?[bqBQ]\?[^?]{0,998}\?="
    text = re.sub(rf"{word}(?: ?{word}){{0,50}}", decode, " ".join(text.split()))
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text).split())


def leaves(message: Message) -> Iterator[Message]:
    """The parts that could hold a patch. A forwarded mail is one part."""
    if message.get_content_maintype() != "multipart" or not message.is_multipart():
        yield message
        return
    parts = [part for part in message.get_payload() if isinstance(part, Message)]
    if message.get_content_subtype() == "alternative":
        parts = [part for part in parts if part.get_content_type() != "text/html"][:1] or parts
    for part in parts:
        yield from leaves(part)


def content(part: Message, origin: str) -> bytes:
    """In UTF-8 where the charset is known, and with Unix line ends."""
    payload = part.get_payload(decode=True)
    data = payload if isinstance(payload, bytes) else b""
    if data.startswith(limits.GZIP_MAGIC):
        data = limits.unpack(data, f"an attachment in {origin}", limits.MAX_BYTES // 16)
    data = _to_utf8(data, _charset(part)).removeprefix(codecs.BOM_UTF8)
    if data.partition(b"\n")[0].endswith(b"\r") and data.count(b"\r\n") == data.count(b"\n"):
        data = data.replace(b"\r\n", b"\n")
    if str(part.get_param("format")).lower() == "flowed" and _is_stuffed(data):
        data = _unflow(data, delete_space=str(part.get_param("delsp")).lower() == "yes")
    return data


def _charset(part: Message) -> str | None:
    try:
        return part.get_content_charset()
    except (ValueError, TypeError):
        return None


def _to_utf8(data: bytes, charset: str | None) -> bytes:
    try:
        name = codecs.lookup(charset or "utf-8").name
        # Mailers often put their own default label on text that is UTF-8 already.
        if not name.startswith(("utf-16", "utf-32", "utf-7", "iso2022")) and _is_utf8(data):
            return data
        return data.decode(name).encode()
    except (LookupError, ValueError):
        return data


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeError:
        return False
    return True


def _is_stuffed(data: bytes) -> bool:
    """format=flowed doubles a leading space, but some mailers declare it and do nothing."""
    return not re.search(rb"^ [^ \n]", data[find_diff(data) or 0 :], re.M)


def _unflow(data: bytes, *, delete_space: bool) -> bytes:
    lines = []
    for stuffed in data.split(b"\n"):
        line = stuffed.removeprefix(b" ")
        if line.endswith(b" ") and line not in (b" ", b"-- "):
            lines.append(line[:-1] if delete_space else line)
        else:
            lines.append(line + b"\n")
    return b"".join(lines)[:-1]
